"""Units of measure, and the other words that may follow a number."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from passband.verifiers.math.notation.spelled import SCALES
from passband.verifiers.math.notation.tree import Unreadable

# Sizes are in the first unit of each dimension. Plurals in -s are added below.
_TABLE = {
    "length": "m meter metre=1; km kilometer kilometre=1000; cm centimeter centimetre=0.01; dm decimeter=0.1; "
    "mm millimeter millimetre=0.001; micrometer=1e-6; nm nanometer=1e-9; angstrom=1e-10; "
    " in inch inches=0.0254; ft foot feet=0.3048; "
    "yd yard=0.9144; mi mile=1609.344",
    "mass": "g gram=1; kg kilogram=1000; mg milligram=0.001; lb pound=453.59237; oz ounce=28.349523125; "
    "tonne=1e6; ton=907184.74",
    "time": "s sec second=1; ms millisecond=0.001; min minute=60; h hr hour=3600; day=86400; week=604800",
    "calendar": "month=1; yr year=12; decade=120",
    "volume": "l liter litre=1; ml milliliter millilitre=0.001; gal gallon=3.785411784; qt quart=0.946352946; "
    "pint=0.473176473; cup=0.2365882365",
    "dollars": "dollar usd=1; cent=0.01",
    "euros": "euro eur=1",
    "energy": "j joule=1; kj kilojoule=1000; cal calorie=4.184; kcal=4184; ev=1.602176634e-19; "
    "kev=1.602176634e-16; mev=1.602176634e-13",
    "force": "n newton=1; kn=1000",
    "power": "w watt=1; kw kilowatt=1000",
    "pressure": "pa pascal=1; kpa=1000; atm=101325",
    "frequency": "hz hertz=1; khz=1000; mhz=1e6; ghz=1e9",
    "voltage": "v volt=1; mv=0.001; kv=1000",
    "amount": "mol mole=1",
    "kelvin": "k kelvin=1",
    "celsius": "celsius=1",
    "fahrenheit": "fahrenheit=1",
    "angle": "rad radian=1",
}
UNITS = {
    spelling: (dimension, size)
    for dimension, entries in _TABLE.items()
    for names, _, size in (entry.partition("=") for entry in entries.split("; "))
    for name in names.split()
    for spelling in ((name, name + "s") if len(name) > 2 or name in ("lb", "hr", "kg", "yr") else (name,))
}
ABBREVIATIONS = {"mph": ["mile", "per", "hour"], "kph": ["km", "per", "hour"], "kmph": ["km", "per", "hour"]}
_POWERS = {"square": 2, "sq": 2, "cubic": 3, "cu": 3}
_POWERS_AFTER = {"squared": "2", "cubed": "3"}
UNIT_WORDS = frozenset({*UNITS, *ABBREVIATIONS, *_POWERS, *_POWERS_AFTER, "per"})

# These change or weaken the number before them, so they are never a harmless noun.
_QUALIFYING = (
    "or not no never maybe perhaps possibly probably wrong incorrect false unless if otherwise except but plus "
    "minus squared cubed factorial root half halved halves doubled twice thirds fourths fifths tenths "
    "hundredths thousandths over divided multiplied negative above below least most etc repeating something "
    "and multiples multiple tens power pi"
)
_QUALIFIERS = frozenset(_QUALIFYING.split())
_MODIFIERS = frozenset({"power", "root", "half", "multiple", "negative", "wrong", "incorrect", "false"})
"""The qualifiers that may also begin a noun, as in `power drills`."""
_EMPTY = frozenset({"unit", "of", "the", "a", "in", "total", "old", "each", "per", *_POWERS})
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_PLURALS = {"people": "person", "children": "kid", "child": "kid", "men": "man", "women": "woman"}
_PLURAL = re.compile(rf"[a-z]{{2,}}[^\Wisu]s|[a-z]*fish|sheep|deer|{'|'.join(_PLURALS)}")
_ENDING = re.compile("(?:ie|y|ve|fe?|e)$")
_NAMES_NOTHING = _EMPTY | {
    "pieces",
    "piece",
    "items",
    "things",
    "objects",
    "units",
    "more",
    "left",
    "and",
    "for",
}
_NOT_COUNTED = frozenset({"units", "degrees", "percent", "percentage"})


class Unit(NamedTuple):
    """What follows a number: `km per hour`, `apples`."""

    powers: tuple[tuple[str, int], ...] = ()
    """Each dimension and its power, in the order written."""
    sizes: tuple[Fraction, ...] = ()
    nouns: frozenset[str] = frozenset()
    """Stems of the words that are no known unit."""
    scale: str = ""
    """A word such as `million`."""
    sort: str = ""
    """What the number is, where the words show it: a `count` of things, a `measure`, or a `place` in an order."""
    names: frozenset[str] = frozenset()
    """Stems of the words that say of what, units and asides too."""


def read_unit(words: Sequence[str], *, aside: bool = False) -> Unit:
    """`words` are lower case, with `/` as `per` and an exponent as its digits. An aside's nouns are only `names`."""
    words = [part for word in words for part in ABBREVIATIONS.get(word, [word])]
    ordinal = bool(words) and words[0] in _ORDINAL_ENDINGS
    words = words[ordinal:]
    scale = words.pop(0).removesuffix("s") if words and words[0].removesuffix("s") in SCALES else ""
    powers: list[tuple[str, int]] = []
    sizes: list[Fraction] = []
    power, position = 1, 0
    while position < len(words):
        word, after = words[position], words[position + 1] if position + 1 < len(words) else ""
        if word in _POWERS:
            power *= _POWERS[word]
        elif word == "per":
            power = -1
        elif word in UNITS and (word != "in" or not after.isalpha() or after in UNIT_WORDS):
            if (exponent := _POWERS_AFTER.get(after, after)).lstrip("-").isdecimal():
                power, position = power * int(exponent), position + 1
            if abs(power) > 9:
                raise Unreadable
            powers.append((UNITS[word][0], power))
            sizes.append(Fraction(UNITS[word][1]) ** power)
            power = -1 if power < 0 else 1
        else:
            break
        position += 1
    rest = words[position:]
    compound = (
        len(rest) > 1 and rest[0] in _MODIFIERS and rest[1] not in ("of", *UNITS) and is_plural(rest[-1])
    )
    if len(words) > 10 or (not _QUALIFIERS.isdisjoint(rest[compound:]) and rest != ["units", "squared"]):
        raise Unreadable
    nouns = {word.removesuffix("s").removesuffix("e") for word in rest if word.isalpha()} - _EMPTY
    names = stems(words)
    counts = any(map(is_plural, rest)) and _NOT_COUNTED.isdisjoint(rest)
    measures = any(power > 0 for _, power in powers)
    sort = "place" if ordinal else "measure" if measures else "count" if counts else ""
    return Unit(tuple(powers), tuple(sizes), frozenset(() if aside else nouns), scale, sort, names)


def is_plural(word: str) -> bool:
    return bool(_PLURAL.fullmatch(word))


def stems(words: Iterable[str]) -> frozenset[str]:
    """The same for a noun and its plural."""
    return frozenset(
        _ENDING.sub("", _PLURALS.get(word, word).removesuffix("s"))
        for word in words
        if len(word) > 2 and word not in _NAMES_NOTHING
    )


def conversion(source: Unit, target: Unit) -> Fraction | None:
    """What turns a number of `source` into a number of `target`; None if they measure different things."""
    if not (source.nouns <= target.nouns or target.nouns <= source.nouns):
        return None
    factor = Fraction(SCALES.get(source.scale, 1), SCALES.get(target.scale, 1))
    if not source.powers or not target.powers:
        return factor
    # "$5" answers as well as "$5 per hour" does: a rate that only one side spells out is left aside.
    rates = all(any(power < 0 for _, power in unit.powers) for unit in (source, target))
    dimensions = []
    for unit, direction in ((source, 1), (target, -1)):
        kept = [
            (power, size)
            for power, size in zip(unit.powers, unit.sizes, strict=True)
            if rates or power[1] > 0
        ]
        dimensions.append(sorted(power for power, _ in kept))
        for _, size in kept:
            factor *= size**direction
    return factor if dimensions[0] == dimensions[1] else None
