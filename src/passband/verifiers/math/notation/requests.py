"""What a question says about its answer's unit and precision."""

import re
from functools import lru_cache
from typing import NamedTuple

from passband.verifiers.math.notation.spelled import in_digits
from passband.verifiers.math.notation.tree import Unreadable
from passband.verifiers.math.notation.units import UNIT_WORDS, UNITS, Unit, conversion, is_plural, read_unit

_READ_CHARACTERS = 2000
_WORD = re.compile("[a-z]+")
_ASKS = re.compile(r"\b(?:how|what|find|compute|calculate|determine|convert)\b")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_UNIT_FOLLOWS = re.compile(
    r"\b(?:(how many|the number of)(?: (?:more|fewer|less|total|whole|full|extra|additional))?|in|to|into|nearest|give)"
    r"(?= ((?:[a-z]+[ /]?){1,4}))"
)
_MARKUP = re.compile(r"\\(?:text|mathrm|mbox)|\\[(),]|[{}$]")
_EXPONENT = re.compile(r"(?<=[a-z]) ?(?:(\^2|²)|\^3|³)")
_SHARE = re.compile(r"\b(?:probabilit|chance|likel|fraction|proportion|ratio\b|percent|share\b)")
_PLACES = {"tenth": 1, "hundredth": 2, "cent": 2, "thousandth": 3, "ten-thousandth": 4}
_PLACES |= dict.fromkeys(("whole", "integer", "dollar", "degree", "percent", *UNITS.keys() - {"cent"}), 0)
_PRECISION = re.compile(
    r"\bnearest ([a-z-]+)|\b(\d{1,2})[ -](?:(sig(?:nificant|\.? ?fig)|s\.f\.)"
    r"|decimal|d\.?p\b|(?:places|digits) (?:after|of dec))"
)
_CHINESE_PLACES = re.compile(r"保留([一两二三四\d])位(小数|有效)")
_ROUGHLY = re.compile(r"\b(?:approximately (?:what|how)|(?:about|roughly) how|estimate|approximate)\b")


class Precision(NamedTuple):
    digits: int
    significant: bool = False
    """Whether the digits are significant figures, or decimal places."""


@lru_cache(maxsize=1024)
def precision_asked(question: str) -> Precision | None:
    lower = question[-_READ_CHARACTERS:].lower().replace("$", "")
    if chinese := _CHINESE_PLACES.search(lower):
        return Precision(
            int(chinese[1].translate(str.maketrans("一两二三四", "12234"))), chinese[2] == "有效"
        )
    if not any(word in lower for word in ("nearest", "sig", "decimal", "s.f", "d.p", " dp")):
        return None
    for nearest, digits, significant in reversed(_PRECISION.findall(in_digits(lower))):
        if digits or nearest in _PLACES:
            return Precision(int(digits) if digits else _PLACES[nearest], bool(significant))
    return None


def asks_for_estimate(question: str) -> bool:
    return bool(_ROUGHLY.search(question[-_READ_CHARACTERS:].lower()))


def _request(question: str) -> str:
    """The last sentence that asks, and those after it, in lower case."""
    sentences = _SENTENCE_END.split(question[-_READ_CHARACTERS:].lower())
    start = next((i for i in reversed(range(len(sentences))) if _ASKS.search(sentences[i])), 0)
    return " ".join(sentences[start:])


def asks_for_share(question: str) -> bool | None:
    """True for a part of a whole, such as a probability. False for a count, and None if the question shows neither."""
    request = _request(question)
    return False if "how many" in request else bool(_SHARE.search(request)) or None


@lru_cache(maxsize=1024)
def units_asked(question: str) -> tuple[Unit, ...]:
    """Those that the request names. "How many rolls" asks for a count."""
    request = " ".join(_MARKUP.sub("", _request(question)).split())
    request = _EXPONENT.sub(lambda power: " squared" if power[1] else " cubed", request)
    units = []
    for counts, phrase in _UNIT_FOLLOWS.findall(request):
        words = phrase.replace("/", " per ").split()
        length = next(
            (i for i, word in enumerate(words) if word not in UNIT_WORDS or word == "in"), len(words)
        )
        if not counts and length == 1 < len(words) and len(words[0]) > 3 and words[0][-1] not in "st":
            continue  # "In second grade" and "in yard work" name no unit.
        if (
            length
            and len(words[0]) > 1
            and (
                not counts
                or length == len(words)
                or not is_plural(words[length])
                or is_plural(words[length - 1])
            )
        ):
            try:
                units.append(read_unit(words[:length]))
            except Unreadable:
                continue
        elif counts == "how many" and "percent" not in phrase and "degree" not in phrase:
            units.append(Unit(sort="count"))
    return tuple(unit for unit in units if unit.powers or unit.sort)


def contradicts(given: Unit, question: str) -> bool:
    """Whether the answer is in none of the units that the question asks for: hours for minutes, kilograms for rolls.

    Where the question leaves room, a unit of another dimension passes if the question speaks of it, as "how many can
    he earn" may of dollars.
    """
    if not given.powers or not (asked := units_asked(question)):
        return False
    dimension, power = given.powers[0]
    lower = question[-_READ_CHARACTERS:].lower()
    is_simple = power > 0 and all(other < 0 for _, other in given.powers[1:])
    if alike := [unit for unit in asked if unit.powers and unit.powers[0][0] == dimension]:
        # "The area, in metres" is loose talk for square metres.
        powers = {unit.powers[0][1] for unit in alike}
        is_implied = powers == {1} and {2: "area", 3: "volume"}.get(power, "\0") in lower
        if is_simple and power not in powers and not is_implied:
            return True
        return all(conversion(given._replace(scale=""), unit) not in (1, None) for unit in alike)
    is_volume = {("length", 3), ("volume", 1)} <= {unit.powers[0] for unit in (given, *asked) if unit.powers}
    leaves_room = is_volume or not is_simple or "how much" in lower
    if all(unit.powers for unit in asked) and ("how many" in lower or not leaves_room):
        return True
    spoken = {
        UNITS[word][0]
        for word in _WORD.findall(lower.replace("$", " usd "))
        if word in UNITS and word != "in"
    }
    return dimension not in spoken
