"""The other answers that a response leaves standing beside its last one."""

import re

from passband.verifiers.answers import prose
from passband.verifiers.answers.marks import Mark
from passband.verifiers.answers.sentences import Shape, stated_values

CLOSING = " \n.$\\)]*}"
"""What may close the formula and the sentence around a marked answer."""

_PERHAPS = r"maybe|perhaps|alternatively|possibly"
HEDGE = re.compile(
    rf"\b(?:{_PERHAPS}|might|otherwise|(?:could|may|can) (?:also )?be|another (?:answer|possib\w+))\b"
    r"|(?:^|[.,;(] ?)\W*or\b|\bor\W*$"
)
_MOVES_ON = re.compile(r"=|\b(?:answer|therefore|thus|so|hence|final\w*|total|step)\b")
_OFFER = re.compile(
    rf"(?P<words>[a-z ]{{0,30}}?)\W{{0,12}}\b(?:or|{_PERHAPS}|(?:could|might|may) (?:also )?be)\b"
    r"(?!,? (?:approx|about|equivalently|roughly))"
)
_SOON_A_VALUE = re.compile(rf"(?:\W|{_PERHAPS}|it|is|'s|could|might|be|also|the|answer|even)*(?![a-z]{{2}})")
_SECOND_THOUGHT = re.compile(r"\W*(?:wait|actually|no|sorry|oops|correction)\b\W*")
_AFTERTHOUGHT_HINT = re.compile(
    rf"or\b(?<![a-z]or)|{_PERHAPS}| be\b|wait|actually|no\b|sorry|oops|correction"
)
_ALSO = re.compile(rf"\W*(?:or|{_PERHAPS}|otherwise|it (?:could|might|may|can) (?:also|be))\b")
_VALUE = r"(?<![\w.])(-?\d[\d.,/]{0,30}(?<=\d)|[A-J]\b)"
_ALSO_RIGHT = re.compile(
    rf"{_VALUE}[$*)\\]* (?:(?:is|would be) also (?:possible|correct|right|acceptable)|otherwise\b(?!,? \w))"
    rf"|\bguess(?::| is) \$?{_VALUE}"
    rf"|^[^.\n]*\bif\b[^.\n]*(?:,|;| and| but| or) \$?{_VALUE}\$? if\b"
    r"|\b(?:[Bb]ut|[Hh]owever),? (?:the (?:correct|real|actual|right|true) (?:value|result|total|number) is"
    rf"|it should be|it(?: is|'s) (?:really|actually)|(?:really|actually),? it(?: is|'s)) \$?{_VALUE}"
)
_ALSO_RIGHT_HINT = re.compile("also|otherwise|guess| if |ut |owever")
_EITHER = re.compile(r"(?<![^ $(])(-?[\d.,/]*\d)(?:\$|\\\))?,? or (?:(?:maybe|perhaps) )?(?:\$|\\\()? ?$")
_VALUES = re.compile(r"^\W*\d+[.)] |-?[\d.,/]+")
_ENDS_IN_UNIT = re.compile("[a-z]{2}$")
_NO_VALUE_FOLLOWS = re.compile(
    r"(?:consistent|correct|right|the same|in|an? (?!total)\w{3}|valid|reasonable|as|supposed|expected|given|"
    r"based|rounded|expressed|to|not (?:an?|unique|correct)|wrong|incorrect)\b"
)


def standing(text: str, marks: list[Mark]) -> list[str]:
    """The earlier answers that the response neither corrects nor works on from, latest first."""
    rivals = []
    for earlier, later in zip(marks[-2::-1], marks[:0:-1], strict=True):
        if earlier.text is None or earlier.text == marks[-1].text:
            continue
        gap = text[earlier.end : later.start][-3000:].lower()
        if not any(map(HEDGE.search, prose.split_sentences(gap[-200:])[-1:])):
            lead = text[max(0, earlier.start - 40) : earlier.start].lower()
            declared = earlier.declared or "answer" in lead.rpartition(". ")[2]
            if prose.CORRECTION.search(gap) or (not declared and _MOVES_ON.search(gap)):
                break
        rivals.append(earlier.text)
    return rivals


def offered_before(lead: str, shape: Shape) -> list[str]:
    r"""The 8 of `8 or \boxed{6}`."""
    return [either[1]] if shape != "words" and (either := _EITHER.search(lead)) else []


def also_right(text: str) -> list[str]:
    """The 13 of "though 13 is also possible", "and 13 otherwise", "second guess: 13" or "but it should be 13"."""
    text = text[:200]
    return ["".join(groups) for groups in _ALSO_RIGHT.findall(text)] if _ALSO_RIGHT_HINT.search(text) else []


def afterthoughts(tail: str, shape: Shape, prompt: str) -> list[str]:
    """The answers in what follows the one given: "or maybe 6", "Actually, the answer is 6"."""
    others = also_right(tail)
    opening = tail[:400].lstrip(CLOSING)
    sentences = prose.split_sentences(opening)[:3] if _AFTERTHOUGHT_HINT.search(opening.lower()) else []
    for place, sentence in enumerate(sentences):
        lower = sentence.lower()
        if offer := _OFFER.match(lower):
            if shape == "words":
                others += [sentence[offer.end() :]] * (not offer["words"])
            elif _SOON_A_VALUE.match(lower, offer.end()) and (place == 0 or len(offer["words"]) < 12):
                values = stated_values(sentence[offer.end() :], shape, "")
                # "120 minutes, or 2 hours" gives the same amount again.
                if not (place == 0 and offer["words"] and all(map(_ENDS_IN_UNIT.search, values))):
                    others += values
        elif (turn := _SECOND_THOUGHT.match(lower)) and prose.may_conclude(lower[turn.end() :], ""):
            restated = (sentence,) if " is " in lower else ()
            others += restated if shape == "words" else stated_values(sentence, shape, prompt)
    if "nswer" in tail:
        for statement in prose.statements(tail, 2):
            if (statement.direct or statement.text.count(" ") < 4) and not tail.startswith(
                "answer would", statement.start
            ):
                others += values_of(statement, shape, prompt)
    return others


def values_of(statement: prose.Statement, shape: Shape, prompt: str) -> tuple[str, ...]:
    text = statement.text
    if statement.direct and _NO_VALUE_FOLLOWS.match(text):
        return ()
    if shape == "words":
        return (text,)
    if not statement.direct and " " in text and not prose.may_conclude(text, prompt):
        return ()
    return stated_values("answer is " * statement.direct + text, shape, prompt)


def guesses_before(earlier: str, last: str, shape: Shape, prompt: str) -> tuple[str, ...]:
    """The sentence before the last offers a guess too if the last begins with "Or", or just swaps its number."""
    if not _ALSO.match(last.lower()):
        if abs(len(earlier) - len(last)) > 12 and " " in last.lstrip("-*• "):
            return ()
        frame, last_frame = (_VALUES.sub("", sentence).strip("-*• ") for sentence in (earlier, last))
        if "=" in last_frame or (
            frame != last_frame and (last_frame or not frame.rstrip("-*• ").endswith(":"))
        ):
            return ()
    return stated_values(earlier, shape, prompt)
