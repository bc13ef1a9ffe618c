"""The guesses that a response offers together with its last answer. An answer that was merely replaced is none."""

import re

from passband.verifiers.answers import prose
from passband.verifiers.answers.marks import Mark
from passband.verifiers.answers.sentences import Shape, stated_values

_PERHAPS = r"maybe|perhaps|alternatively|possibly|(?:could|may|might) (?:also )?be"
HEDGE = re.compile(
    rf"\b(?:{_PERHAPS}|might|otherwise|can also be|another (?:answer|possib\w+))\b|(?:^|[.,;(] ?)\W*or\b|\bor\W*$"
)
_SAYS_NOTHING = re.compile(r"(?:\\[a-z]+|\b(?:the|answer|is|it|and|[a-z])\b|\n\d+[.)]|[\W_])*+")
_MOVES_ON = re.compile(r"[.!?]\s|[\n=]|\b(?:answer|therefore|thus|so|hence|final\w*|total)\b")
_OFFER = re.compile(
    rf"(?P<words>[a-z ]{{0,30}}?)\W{{0,12}}\b(?:or|{_PERHAPS})\b"
    rf"(?:\W|{_PERHAPS}|\b(?:it|is|s|the|answer|even)\b)*+"
)
_VALUE = r"(?<![\w.])(-?\d[\d.,/]{0,30}(?<=\d)|[A-J]\b)"
_ALSO = re.compile(
    rf"{_VALUE}[$*)\\]* (?:is also (?:possible|correct|right)|otherwise\b(?!,? \w))|\bguess(?::| is) \$?{_VALUE}"
    rf"|^[^.\n]*\bif\b[^.\n]*(?:,|;| and| but| or) \$?{_VALUE}\$? if\b"
)
_HINT = re.compile(r"or\b(?<![a-z]or)|maybe|perhaps|alternatively|possibly| be\b|also|otherwise|guess| if ")
_EITHER = re.compile(r"(?<![^ $(])(-?[\d.,/]*\d)(?:\$|\\\))?,? or (?:(?:maybe|perhaps) )?(?:\$|\\\()? ?$")
_VALUES = re.compile(r"^\W*\d+[.)] |-?[\d.,/]+")


def listed_with(text: str, answers: list[Mark], *, parts: bool = False) -> list[str]:
    """The explicit answers before the last, latest first, as far back as they form a list.

    They do within one clause, and if nothing is said between them, or "or", "maybe" or a condition for each. The
    `parts` of one answer do until a correction.
    """
    listed = []
    for earlier, later in zip(answers[-2::-1], answers[:0:-1], strict=True):
        gap = text[earlier.end : later.start][-3000:].lower()
        lead = "".join(prose.split_sentences(gap[-200:].replace(". ", ".\n"))[-1:])
        before = text[max(0, earlier.start - 80) : earlier.start].lower().rpartition(". ")[2]
        hedged = HEDGE.search(lead) or ("if " in lead[:4] and before.startswith("if "))
        goes_on = prose.CORRECTION.search(gap) or (not parts and _MOVES_ON.search(gap))
        if goes_on and not hedged and not _SAYS_NOTHING.fullmatch(gap):
            break
        listed += [earlier.text] if earlier.text else []
    return listed


def offered_before(lead: str, shape: Shape) -> list[str]:
    r"""The 8 of `8 or \boxed{6}`."""
    return [either[1]] if shape != "words" and (either := _EITHER.search(lead)) else []


def also_right(text: str) -> list[str]:
    """The 6 of "though 6 is also possible", "and 6 otherwise" or "second guess: 6"."""
    return ["".join(groups) for groups in _ALSO.findall(text[:200])] if _HINT.search(text) else []


def offered_after(tail: str, shape: Shape) -> list[str]:
    """The 6 of "or maybe 6" or "It could also be 6", just after an answer."""
    if not _HINT.search(tail[:200].lower()):
        return []
    others = also_right(tail)
    for place, sentence in enumerate(prose.split_sentences(tail[:400].lstrip(prose.CLOSING))[:2]):
        if (offer := _OFFER.match(sentence.lower())) and (place == 0 or len(offer["words"]) < 12):
            rest = sentence[offer.end() - (sentence[offer.end() - 1] in "-\\") :]
            if shape == "words":
                others += [rest] * (not offer["words"])
            elif not rest[:2].isalpha():
                values = stated_values(rest, shape, "")
                # "120 minutes, or 2 hours" gives the same amount again.
                others += [each for each in values if not (offer["words"] and each[-2:].isalpha())]
    return others


def repeats_guess(earlier: str, last: str) -> bool:
    """Whether the last sentence begins with "Or", or is the one before with another number."""
    if (hedge := HEDGE.search(last[:20].lower())) and hedge.start() < 4:
        return True
    if abs(len(earlier) - len(last)) > 12 and " " in last.lstrip("-*• "):
        return False
    frame, last_frame = (_VALUES.sub("", sentence).strip("-*• ") for sentence in (earlier, last))
    return "=" not in last_frame and (frame == last_frame or (not last_frame and frame.endswith(":")))
