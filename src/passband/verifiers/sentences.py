"""Reading the value that one sentence of prose states, without looking at the gold's value."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from passband.verifiers.notation.spelled import SCALES, in_digits
from passband.verifiers.notation.tokens import FUNCTIONS, SHORT_WORDS
from passband.verifiers.notation.units import UNIT_WORDS

Shape: TypeAlias = Literal["number", "formula", "several", "words"]
"""What kind of answer the gold is. This is all that reading may know of it."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MATHS_WORDS = FUNCTIONS - {"min", "max", "sec", "floor"} | _words(
    "pi infinity inf mod degrees degree percent pm am"
)
_APPROXIMATE = _words(
    "about approximately around roughly nearly exactly just only indeed simply still now actually"
)
_STATING = _words("is are be was were equals equal get gets gives obtain yields totals becomes namely")
_TOTALS = _words("total sum maximum minimum average")
_CONTEXT = _words(
    "of for in on at with from by to into over per than the these those all his her their its each every among "
    "between within across using and step day case"
)
_SUBORDINATE = _words(
    "since because if when whenever after before given where while assuming as until once giving"
)
_CONSEQUENT = _words("so therefore thus hence meaning")
_DOUBT = _words("or either maybe perhaps possibly might alternatively probably guess guesses")
_DENIAL = _words("not isn't cannot can't never no neither nor doesn't don't wasn't aren't won't didn't")
_BOUNDS = _words("under above below exceeds unlike except half twice")
_SPOILERS = _words("squared cubed factorial plus minus")
_JOINTS = _words("and or")
_UNITS = UNIT_WORDS - {"in", "second", "per"} | set(SCALES)

_TEXT = re.compile(r"\\(?:text(?:bf|it|rm)?|mbox|mathrm)\s*\{([^{}]*)\}")
_NOISE = re.compile(
    r"<<[^<>]*>>|(?<!\\)\\[()\[\]]|(?<!\\)\$(?![\d.]+(?![^$]*\$(?!\d)))|\\q?quad|`|(?<=[AaPp])\.(?=[Mm]\b)"
)
_ASIDE = re.compile(r"(?<=\s)\((?=[^()]*[a-z]{3})(?![^()]*(?:\\|sqrt|\b(?:or|maybe|not)\b))[^()]*\)")
_WORD = re.compile(r"(?<![\\\w{^])(?<!_)([A-Za-z]{2,}(?:['’][a-z]+)?(?![\w}(])|[aAI](?= [a-z]{2}))")
_ARROW = re.compile(r"⇒|⟹|→|=>|\\(?:Rightarrow|implies)")
_BOLD = re.compile(r"(?<![\w)])\*\*(?=\S)(.+?)\*\*")
_HAS_NUMBER = re.compile(r"[\dπ∞¼-¾∅]|\\(?:pi|infty|emptyset)|\bpi\b")
_HAS_SYMBOL = re.compile(r"[^\W_]")
_DESCRIBES = re.compile(r"\d(?:st|nd|rd|th|-)$")
_EQUALS = re.compile(r"(?<![<>!])=")
_LONE_ONE = re.compile(r"(?<!-)\b[Oo]ne (?!hundred|thousand|million|half|third|quarter|fourth|fifth|and a)")
_REASON = re.compile(r"(?<=[^,]{3}),? (?:because|since) ")
_NUMBERS = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_PLAIN = re.compile(r"\\?\$?(\d+(?:,\d{3})*(?:\.\d+)?)(?:\\?%| [a-z ]+)?")


class _Span(NamedTuple):
    """A run of maths between words."""

    text: str
    rank: int
    """Higher where the sentence asserts the value, lower where it only mentions it."""
    joined: bool
    """Whether only `and` or `or` stands between this and the span before."""


def stated_values(sentence: str, shape: Shape, prompt: str) -> tuple[str, ...]:
    """One value if the sentence states one; several if it leaves the choice open; none if it states none."""
    plain = _NOISE.sub("", _TEXT.sub(r" \1 ", sentence) if "\\" in sentence else sentence)
    if "**" in plain:
        plain = _BOLD.sub(" \ue000\\1 ", plain).replace("** ", " ").removesuffix("**")
    if "(" in plain and _HAS_NUMBER.search(outside := _ASIDE.sub("", plain)):
        plain = outside
    if (
        (reason := _REASON.search(plain))
        and _HAS_NUMBER.search(plain, 0, reason.start())
        and " so " not in plain
    ):
        plain = plain[: reason.start()]
    plain = _ARROW.sub(" so ", plain)
    spans, doubtful = _spans(plain, shape)
    if (doubtful or all(span.rank < 1 for span in spans)) and (spelled := in_digits(plain)) != plain:
        # "One" is more often a pronoun or an article than the answer.
        if not doubtful and _HAS_NUMBER.search(others := in_digits(_LONE_ONE.sub("the ", plain))):
            spelled = others
        spans, doubtful = _spans(spelled, shape)
        spans = [span for span in spans if doubtful or span.rank > 0 or span.text[:1] in plain]
    if len(spans) > 1 and not doubtful:
        given = _numbers_in(prompt)
        ranks = [
            span.rank - 2 * bool((bare := _PLAIN.fullmatch(span.text)) and bare[1] in given) for span in spans
        ]
        best = max(ranks)
        chosen = [rank == best for rank in ranks]
        for order in (range(1, len(spans)), range(len(spans) - 1, 0, -1)):
            for i in order:
                if spans[i].joined:
                    chosen[i] = chosen[i - 1] = chosen[i] or chosen[i - 1]
        spans = [span for span, keep in zip(spans, chosen, strict=True) if keep]
    return tuple(dict.fromkeys(_result(span.text, shape) for span in spans))


@lru_cache(maxsize=256)
def _numbers_in(prompt: str) -> frozenset[str]:
    return frozenset(_NUMBERS.findall(in_digits(prompt[-2000:])))


def _pieces(text: str) -> list[str]:
    """Maths at the even places, and an English word at each odd one."""
    pieces = [""]
    for place, piece in enumerate(_WORD.split(text)):
        if (
            place % 2
            and (len(piece) != 2 or piece.lower() in SHORT_WORDS or piece in _UNITS)
            and piece not in _MATHS_WORDS
        ):
            pieces += [piece.lower(), ""]
        else:
            pieces[-1] += piece
    return pieces


def _spans(text: str, shape: Shape) -> tuple[list[_Span], bool]:
    pieces = _pieces(text)
    has_value = _HAS_NUMBER if shape == "number" else _HAS_SYMBOL
    spans: list[_Span] = []
    before: list[str] = []
    subordinate = doubtful = False
    place = 0
    while place < len(pieces):
        piece = pieces[place]
        if place % 2:
            before.append(piece)
            doubtful = doubtful or (piece in _DOUBT and (piece != "or" or (bool(spans) and len(before) < 4)))
            subordinate = piece in _SUBORDINATE or (subordinate and piece not in _CONSEQUENT)
            if piece in _CONSEQUENT and not doubtful:
                spans = [span._replace(rank=span.rank - 10) for span in spans]
        elif piece != " ":
            if has_value.search(piece):
                for clause in piece.split(", ", 1) if subordinate and shape == "number" else (piece,):
                    value = _trimmed(clause)
                    last = piece.endswith(clause)
                    if value[:1] in "=≈+×*/÷" and spans and value:
                        # "3 apples + 5 pears = 8" is one calculation.
                        spans.pop()
                    rank = _rank(clause, value, before) - 4 * subordinate
                    if last and not clause.rstrip().endswith((",", ".", ";", ":")):
                        value, place = _with_unit(value, pieces, place)
                    if has_value.search(value):
                        joined = (
                            bool(spans)
                            and len(before) < 3
                            and bool(before)
                            and (before[-1] in _JOINTS or before == ["to"] * (spans[-1].rank > 1))
                        )
                        if (
                            before[-1:] == ["is"]
                            and ":" not in text
                            and shape == "number"
                            and value.count("=") == 1
                        ):
                            value = value.partition("=")[2].strip()
                        if _is_denied(before):
                            value, rank = f"not {value}", -20
                        spans.append(_Span(value, rank, joined and not value.startswith("not")))
                    before, subordinate = [], subordinate and last
            elif ":" in piece:
                before.append("is")
            subordinate = subordinate and not piece.rstrip().endswith((",", ";"))
        place += 1
    return spans, doubtful


def _is_denied(before: list[str]) -> bool:
    if not before:
        return False
    if not _DENIAL.isdisjoint(before[-2:]) and "is" not in before[-1:] or before[-1] in _BOUNDS:
        return True
    compared = before[-2:] in (
        ["more", "than"],
        ["less", "than"],
        ["greater", "than"],
        ["fewer", "than"],
        ["other", "than"],
        ["up", "to"],
    )
    return (
        compared
        or before[-4:] in (["answer", "is", "at", "least"], ["answer", "is", "at", "most"])
        or before[-2:] in (["root", "of"], ["half", "of"], ["multiple", "of"])
    )


def _rank(piece: str, value: str, before: list[str]) -> int:
    if _DESCRIBES.search(value):
        return -2
    words = [word for word in before[-4:] if word not in _APPROXIMATE]
    word, earlier = ("", "", *words)[-1], ("", "", *words)[-2]
    bold = 3 * ("\ue000" in piece)
    if (
        word in _STATING
        or piece.lstrip().startswith(":")
        or (earlier, word) in (("equal", "to"), ("equivalent", "to"), ("comes", "to"), ("at", "least"))
        or (word == "of" and earlier in _TOTALS)
    ):
        return 3 + bold
    if "=" in value or "≈" in value:
        return (3 if word not in ("at", "for", "with", "of") or value[0] in "=≈" else 0) + bold
    return (0 if word in _CONTEXT and "," not in piece[:2] else 2) + bold


def _trimmed(piece: str) -> str:
    text = (
        piece.replace("\ue000", "").strip().lstrip(",:;•*#>' ").rstrip(",:;.*'\" ").removeprefix("- ").strip()
    )
    if text.endswith("!") and text[:-1].replace(",", "").isdigit() and len(text) > 2:
        text = text[:-1]
    if text.count("(") + text.count("[") != text.count(")") + text.count("]"):
        text = (
            text.rstrip("(, ").removeprefix(")")
            if text.endswith("(") or text.startswith(")")
            else text.strip("()")
        )
    return text


def _with_unit(value: str, pieces: list[str], place: int) -> tuple[str, int]:
    """The value with the unit that follows it, and the place of that unit's last piece."""
    if value.endswith("-") or pieces[place].rstrip().endswith("("):
        return value, place
    while place + 2 < len(pieces):
        word, gap = pieces[place + 1], pieces[place + 2]
        following = pieces[place + 3] if place + 3 < len(pieces) else ""
        if word in _SPOILERS or (word == "or" and following in ("more", "less", "fewer", "so")):
            return f"{value} {word}", place
        if (
            word not in _UNITS
            and not (word == "per" and following in _UNITS)
            and (word, following) != ("second", "")
        ):
            break
        value += f" {word}"
        if power := re.match(r"[²³]|\s*\^\{?-?\d\}?|/[smh]\b(?:²|\^2)?", gap):
            value += power[0]
            gap = pieces[place + 2] = gap[power.end() :]
        if gap.strip() == "/" and following in _UNITS:
            value += " per"
        elif gap.strip().isdigit() and following in _UNITS:
            value += gap.rstrip()
        elif gap.strip():
            break
        place += 2
    return value, place


def _result(value: str, shape: Shape) -> str:
    """The end of a calculation. A lone equation stays whole, since `2x = 10` does not state 10."""
    sides = _EQUALS.split(value)
    if len(sides) == 1 or (shape == "several" and "," in value):
        return value
    if (
        len(sides) == 2
        and sides[0].strip()
        and (shape != "number" or re.search(r"(?<![\\a-zA-Z])\d[a-z]\b|\b[a-z] ?[-+^²] ?\d?", sides[0]))
    ):
        return value
    return sides[-1].strip()
