"""The runs of maths in a sentence, each ranked by how firmly the words around it assert it."""

import re
from typing import NamedTuple

from passband.verifiers.math.notation.spelled import SCALES
from passband.verifiers.math.notation.tokens import FUNCTIONS, SHORT_WORDS
from passband.verifiers.math.notation.units import UNIT_WORDS

BOLD = "\ue000"
"""Stands where bold text began."""

MENTIONED, PLAIN, ASSERTED = 0, 2, 3
_EMPHASIS, _SUBORDINATION, _SUPERSEDED, _DENIED = 3, -4, -10, -20
"""Ranks, and what moves them. They were set by hand, with the benchmark's verdict sets in view."""


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


_MATHS = FUNCTIONS - {"min", "max", "sec", "floor"} | _words(
    "pi infinity inf mod degrees degree percent pm am"
)
_ADVERBS = _words(
    "about approximately around roughly nearly exactly just only indeed simply still now actually"
)
_STATING = _words(
    "is are be was were equals equal get gets gives obtain yields totals becomes namely equal_to equivalent_to "
    "comes_to at_least total_of sum_of maximum_of minimum_of average_of"
)
_CONTEXT = _words(
    "of for in on at with from by to into over per than the these those all his her their its each every among "
    "between within across using and step day case"
)
_SUBORDINATE = _words(
    "since because if when whenever after before given where while assuming as until once giving"
)
_CONSEQUENT = _words("so therefore thus hence meaning")
_DOUBT = _words("either maybe perhaps possibly might alternatively probably guess guesses")
_DENIAL = _words(
    "not isn't cannot can't never no neither nor doesn't don't wasn't aren't won't didn't nicht pas não niet"
)
_BOUNDS = _words(
    "under above below exceeds unlike except half twice more_than less_than greater_than fewer_than other_than "
    "up_to instead_of rather_than root_of half_of multiple_of divisible_by answer_is_at_least answer_is_at_most"
)
_SPOILERS = _words("squared cubed factorial plus minus")
_UNITS = UNIT_WORDS - {"in", "per"} | set(SCALES)
TELLING_WORDS = (
    _MATHS | _DENIAL | _SPOILERS | _UNITS | {phrase.split()[0] for phrase in _BOUNDS} | {"or", "per"}
)
"""The words that can change what a sentence with a single number states."""

_WORD = re.compile(
    r"(?<![\\\w{^])([A-Za-zÀ-ÖØ-öø-ÿ]{2,}(?:['’][a-z]+)?(?![\w}(])|[aAI](?= [a-z]{2})|[A-Za-z](?=-(?!sqrt)[a-z]{4}))"
)
_DESCRIBES = re.compile(r"\d(?:st|nd|rd|th|-)$")
_OPERATOR = re.compile(r" (?:[-–*]|x(?= \d)|\\times|\\cdot) ")
_UNIT_POWER = re.compile(r"[²³]|\s*\^\{?-?\d\}?|/[smh]\b(?:²|\^2)?")


class MathSpan(NamedTuple):
    text: str
    rank: int
    joined: bool
    """Whether only `and`, `or` or `to` stands between this and the span before."""
    operated: bool = False
    """Whether a sign of arithmetic stands between this and the span before."""


def find_spans(text: str, has_value: re.Pattern[str], *, formulas: bool) -> tuple[list[MathSpan], bool]:
    """The spans, and whether the sentence leaves the choice among them open. `formulas` keeps `1, AB` in one span."""
    pieces = _pieces(text, formulas)
    spans: list[MathSpan] = []
    before: list[str] = []
    subordinate = doubtful = False
    place, opener, premises = 0, "", 0
    while place < len(pieces):
        piece = pieces[place]
        if place % 2:
            before.append(piece)
            doubtful = doubtful or piece in _DOUBT or (piece == "or" and bool(spans) and len(before) < 4)
            subordinate = piece in _SUBORDINATE or (subordinate and piece not in _CONSEQUENT)
            # In "the distance after 2 hours is 20", the main clause goes on at "is".
            opener = piece if piece in _SUBORDINATE else opener
            subordinate = subordinate and not (piece in ("is", "was") and opener in ("after", "before", "as"))
            if piece in _CONSEQUENT and not doubtful:
                spans = [span._replace(rank=span.rank + _SUPERSEDED) for span in spans]
                premises = len(spans)
        elif piece != " ":
            if has_value.search(piece):
                if subordinate and not formulas and has_value.search(piece.partition(", ")[2]):
                    clause, _, piece = piece.partition(", ")
                    _add(spans, clause, _trimmed(clause), before, _SUBORDINATION)
                    before, subordinate = [], False
                value, place = _with_unit(_trimmed(piece), pieces, place)
                _add(spans, piece, value, before, _SUBORDINATION * subordinate)
                before = []
            elif ":" in piece:
                before.append(":")
            subordinate = subordinate and not piece.rstrip().endswith((",", ";"))
        place += 1
    return (spans[premises:] or spans) if doubtful else spans, doubtful


def _pieces(text: str, formulas: bool) -> list[str]:
    """Maths at the even places, and an English word at each odd one."""
    first, *rest = _WORD.split(text)
    pieces = [first]
    for word, gap in zip(rest[::2], rest[1::2], strict=True):
        variables = len(word) == 2 and (formulas or word.islower()) and word.lower() not in SHORT_WORDS
        if word in _MATHS or (variables and word not in _UNITS):
            pieces[-1] += word + gap
        else:
            pieces += (word.lower(), gap)
    return pieces


def _add(spans: list[MathSpan], piece: str, value: str, before: list[str], penalty: int) -> None:
    if not value:
        return
    operated = bool(_OPERATOR.match(piece))
    if value[0] in "=≈+×/÷" or (operated and "=" in value):
        # "3 bags * 5 pears = 15" is one calculation.
        while spans and spans.pop().operated:
            pass
        operated = False
    endings = {" ".join(before[-count:]) for count in (1, 2, 4)}
    if not _BOUNDS.isdisjoint(endings) or (not _DENIAL.isdisjoint(before[-2:]) and "is" not in endings):
        spans.append(MathSpan(f"not {value}", _DENIED, False))
        return
    rank = _rank(piece, value, before) + penalty
    if spans and "to" in before[:-1] and rank == PLAIN:
        rank = MENTIONED  # "8 packs to last 30 days"
    joined = bool(spans) and len(before) < 3 and ("and" in endings or "or" in endings or before == ["to"])
    spans.append(MathSpan(value, rank, joined and (before != ["to"] or spans[-1].rank > MENTIONED), operated))


def _rank(piece: str, value: str, before: list[str]) -> int:
    if _DESCRIBES.search(value):
        return MENTIONED - 2
    earlier, word = ("", "", *(word for word in before[-4:] if word not in _ADVERBS))[-2:]
    if word in _STATING or f"{earlier} {word}" in _STATING or word == ":" or piece.lstrip().startswith(":"):
        rank = ASSERTED
    elif "=" in value or "≈" in value:
        rank = MENTIONED if word in ("at", "for", "with", "of") and value[0] not in "=≈" else ASSERTED
    else:
        rank = MENTIONED if word in _CONTEXT and "," not in piece[:2] else PLAIN
    return rank + _EMPHASIS * (BOLD in piece)


def _trimmed(piece: str) -> str:
    text = piece.replace(BOLD, "").strip().lstrip(",:;•*#' ").rstrip(",:;.*'\" ").strip()
    if text.count("(") + text.count("[") == text.count(")") + text.count("]"):
        return text
    if text.endswith("(") or text.startswith(")"):
        return text.rstrip("(, ").removeprefix(")")
    return text.strip("()")


def _with_unit(value: str, pieces: list[str], place: int) -> tuple[str, int]:
    """The value with the unit that follows it, and the place of that unit's last piece."""
    if pieces[place].rstrip().endswith((",", ".", ";", ":", "(", "-")):
        return value, place
    while place + 2 < len(pieces):
        word, gap = pieces[place + 1], pieces[place + 2]
        following = pieces[place + 3] if place + 3 < len(pieces) else ""
        if word in _SPOILERS or (word == "or" and following in ("more", "less", "fewer", "so")):
            return f"{value} {word}", place
        if (word not in _UNITS and not (word == "per" and following in _UNITS)) or (
            word == "second" and following
        ):
            break
        value += f" {word}"
        if power := _UNIT_POWER.match(gap):
            value += power[0]
            gap = pieces[place + 2] = gap[power.end() :]
        if following in _UNITS and (gap.strip() == "/" or gap.strip().isdigit()):
            value += gap.rstrip()
        elif gap.strip():
            break
        place += 2
    return value, place
