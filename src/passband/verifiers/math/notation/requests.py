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


@lru_cache(maxsize=1024)
def units_asked(question: str) -> tuple[Unit, ...]:
    """From the last sentence that asks, and those after it. "How many rolls" asks for a count."""
    sentences = _SENTENCE_END.split(question[-_READ_CHARACTERS:].lower())
    start = next((i for i in reversed(range(len(sentences))) if _ASKS.search(sentences[i])), 0)
    units = []
    for counts, phrase in _UNIT_FOLLOWS.findall(" ".join(sentences[start:])):
        words = phrase.replace("/", " per ").split()
        length = next(
            (i for i, word in enumerate(words) if word not in UNIT_WORDS or word == "in"), len(words)
        )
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

    A unit of another dimension passes if the question speaks of it, as "how many can he earn" may of dollars.
    """
    if not given.powers or not (asked := units_asked(question)):
        return False
    dimension = given.powers[0][0]
    if alike := [unit for unit in asked if unit.powers and unit.powers[0][0] == dimension]:
        return all(conversion(given._replace(scale=""), unit) not in (1, None) for unit in alike)
    lower = question[-_READ_CHARACTERS:].lower()
    if all(unit.powers for unit in asked) and "how many" in lower:
        return True
    spoken = {
        UNITS[word][0]
        for word in _WORD.findall(lower.replace("$", " usd "))
        if word in UNITS and word != "in"
    }
    return dimension not in spoken
