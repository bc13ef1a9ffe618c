"""Which answers a response stands by when it ends. One is an answer; several different ones are a hedge."""

import re
from typing import NamedTuple

from passband.recipe.verifying import AnswerFormat
from passband.verifiers import prose
from passband.verifiers.marks import Mark, find_marks
from passband.verifiers.sentences import Shape, stated_values

_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|alternatively|possibly|might|otherwise|(?:could|may|can) (?:also )?be|another "
    r"(?:answer|possib\w+))\b|(?:^|[.,;(] ?)\W*or\b|\bor\W*$"
)
_MOVES_ON = re.compile(r"=|\b(?:answer|therefore|thus|so|hence|final\w*|total|step)\b")
_ALTERNATIVE = re.compile(
    r"([a-z ]{0,30}?)\W*\b(?:or|maybe|perhaps|alternatively|possibly|(?:could|might|may) (?:also )?be)\b(?! (?:approx|about|equivalently|roughly))"
)
_DENIED = re.compile(r"(?:\bnot|n't)(?: be| equal to)?[ $\\(\[*]*$|(?:\\neq?|≠) ?$")
_STARTS_WITH_VALUE = re.compile(
    r"(?!(?:consistent|correct|right|the same|in|an? (?!total)\w{3}|valid|reasonable|as|supposed|expected|given|"
    r"based|rounded|expressed|to|not (?:an?|unique|correct)|wrong|incorrect)\b)"
)
_ALSO = re.compile(
    r"^\W*(?:or|maybe|perhaps|alternatively|possibly|otherwise)\b|\b(?:could|might|may|can) also\b|^it (?:could|might|may) be"
)
_CLOSING = " \n.$\\)]*}"


class Reading(NamedTuple):
    answers: tuple[str, ...] = ()
    """The last one stated comes first."""
    why: str = ""
    """Where the answer was found, or why there is none."""
    sentence: bool = False
    """Whether the answers are whole sentences, which still have to be searched for a word."""


def read(text: str, shape: Shape, prompt: str, answer_format: AnswerFormat = "any") -> Reading:
    """`text` is the response after its reasoning."""
    if marks := find_marks(text, answer_format):
        return _marked(text, marks, shape, prompt)
    if answer_format != "any":
        return Reading(why=f"no answer in the required format ({answer_format})")
    if len(prompt) > 20 and prompt in text:
        text = text.rpartition(prompt)[2]
    return read_prose(text.strip(), shape, prompt)


def _marked(text: str, marks: list[Mark], shape: Shape, prompt: str) -> Reading:
    last = marks[-1]
    if last.text is None:
        return Reading(why="the last answer is never closed")
    lead = text[max(0, last.start - 20) : last.start]
    if (
        ("n" in lead or "≠" in lead)
        and ("not" in lead or "n't" in lead or "\\ne" in lead or "≠" in lead)
        and _DENIED.search(lead)
    ):
        return Reading(why="the response denies its marked answer")
    answers = [last.text]
    if len(marks) > 1:
        answers += _standing(text, marks)
    tail = text[last.end :]
    if tail.strip(_CLOSING):
        opening = tail[:300].lower()
        if prose.RETRACTION.search(opening) or (
            prose.CORRECTION.search(opening) and prose.is_open_ended(tail)
        ):
            return Reading(why="the response goes back on its marked answer")
        if shape != "words":
            answers += _afterthoughts(tail, shape, prompt)
        elif (other := _ALTERNATIVE.match(opening.lstrip(_CLOSING))) and not other[1]:
            answers.append(prose.split_sentences(tail.lstrip(_CLOSING)[:300])[0])
    if last.declared and shape != "words" and _is_prose(last.text):
        inner = read_prose(last.text, shape, prompt)
        return (
            inner._replace(answers=(*inner.answers, *answers[1:]))
            if inner.answers
            else Reading(tuple(answers), "marked")
        )
    return Reading(tuple(answers), "marked", shape == "words" and last.declared)


def _is_prose(text: str) -> bool:
    return " " in text and bool(re.search(r"(?:^|\s)[A-Za-z]{2,} (?:[A-Za-z]{2,}\b|.*\d)", text))


def _standing(text: str, marks: list[Mark]) -> list[str]:
    """The earlier marks that the response neither corrects nor works on from."""
    rivals = []
    for earlier, later in zip(marks[-2::-1], marks[:0:-1], strict=True):
        if earlier.text in (marks[-1].text, None):
            continue
        gap = text[earlier.end : later.start][-3000:].lower()
        if not _HEDGE.search((prose.split_sentences(gap[-200:]) or [""])[-1]):
            lead = text[max(0, earlier.start - 40) : earlier.start].lower()
            declared = earlier.declared or "answer" in lead.rpartition(". ")[2]
            if prose.CORRECTION.search(gap) or (not declared and _MOVES_ON.search(gap)):
                break
        rivals.append(earlier.text or "")
    return rivals


def _afterthoughts(tail: str, shape: Shape, prompt: str) -> list[str]:
    """Other answers that follow the one given: "or maybe 6", "Actually, the answer is 6"."""
    others: list[str] = []
    for place, sentence in enumerate(prose.split_sentences(tail.lstrip(_CLOSING)[:400])[:3]):
        lower = sentence.lower()
        if offer := _ALTERNATIVE.match(lower):
            # After a unit, as in "120 minutes, or 2 hours", the same amount may be said again.
            values = stated_values(sentence[offer.end() :], shape, "")
            if not (place == 0 and offer[1] and values and re.search("[a-z]{2}$", values[0])):
                others += values if place == 0 or len(offer[1]) < 12 else ()
        elif re.match(r"\W*(?:wait|actually|no|sorry|oops|correction)\b", lower) and prose.may_conclude(
            lower.partition(" ")[2], ""
        ):
            others += stated_values(sentence, shape, prompt)
    if "nswer" in tail:
        for statement in prose.statements(tail, 2):
            if not statement.text[:1].isalpha() or statement.direct:
                others += _stated(statement, shape, prompt)
    return others


def _stated(statement: prose.Statement, shape: Shape, prompt: str) -> tuple[str, ...]:
    if statement.direct and not _STARTS_WITH_VALUE.match(statement.text):
        return ()
    if shape == "words":
        return (statement.text,)
    if not statement.direct and " " in statement.text and not prose.may_conclude(statement.text, prompt):
        return ()
    return stated_values("answer is " * statement.direct + statement.text, shape, prompt)


def read_prose(text: str, shape: Shape, prompt: str) -> Reading:
    if prose.is_cut_off(text) and " " in text:
        return Reading(why="the response stops in mid-sentence")
    stated = [(each, values) for each in prose.statements(text) if (values := _stated(each, shape, prompt))]
    if stated:
        last, answers = stated[-1]
        tail = text[last.end :]
        lead = text[max(0, last.start - 30) : last.start].lower().rpartition(". ")[2]
        reopened = prose.CORRECTION.search(tail[: prose.REACH].lower()) or re.search(
            r"\b(?:if|whether|suppose|assume)\b", lead
        )
        if not reopened and not last.text.endswith("?"):
            marks = [Mark(each.start, each.end, values[0], True) for each, values in stated]
            if shape != "words":
                answers += (
                    *_standing(text, marks),
                    *_afterthoughts(tail, shape, prompt),
                    *_later(tail, shape, prompt),
                )
            else:
                answers += tuple(_standing(text, marks))
            return Reading(answers, "stated", shape == "words")
        text = tail.strip()
    return _concluded(text, shape, prompt)


def _later(tail: str, shape: Shape, prompt: str) -> tuple[str, ...]:
    """A long stretch of work after "the answer is" shows that it was a draft, and then its end counts too."""
    if len(tail) < 300:
        return ()
    last = prose.split_sentences(tail[-400:])[-1:]
    return stated_values(last[0], shape, prompt) if last and prose.concludes(last[0]) else ()


def _concluded(text: str, shape: Shape, prompt: str) -> Reading:
    sentences = prose.split_sentences(text[-500:])[len(text) > 500 :] or prose.split_sentences(
        text[-prose.REACH :]
    )
    if shape == "words":
        kept = [each for each in sentences if prose.may_conclude(each, prompt)]
        opening = re.match(r"\W*(?:yes|no)\b[,.!*]", text, re.IGNORECASE)
        if (
            not kept
            or prose.RETRACTION.search(sentences[-1].lower())
            or (len(sentences) > 1 and _HEDGE.search(kept[-1].lower()))
        ):
            return Reading(why="no final answer")
        listed = [each for each in kept[-6:-1] if " " not in each] if " " not in kept[-1] else []
        if opening and not re.match(r"\W*(?:\w+, )?(?:yes|no)\b", kept[-1], re.IGNORECASE):
            return Reading((opening[0].strip(",.!* "),), "opening", True)
        return Reading((kept[-1], *listed), "concluding", True)
    # A few closing words may follow the conclusion, but no more work.
    for back, sentence in enumerate(sentences[:-4:-1], 1):
        lower = sentence.lower()
        if prose.RETRACTION.search(lower):
            break
        if not prose.may_conclude(sentence, prompt):
            if not re.search(r"\byou\b|\blet me know\b", lower) or re.search(r"\d|\b(?:how|what)\b", lower):
                break
        elif values := stated_values(sentence, shape, prompt):
            if (
                len(text) > 500
                and back == 1
                and prose.is_open_ended(sentence)
                and re.search(r"[a-z]{3} \S+ \S+ \S+ [a-z]+$", sentence)
                and not prose.concludes(sentence)
            ):
                break
            return Reading(values + _alongside(sentences[:-back], sentence, shape, prompt), "concluding")
        elif prose.CORRECTION.search(lower):
            break
    return Reading(why="no final answer")


def _alongside(earlier: list[str], last: str, shape: Shape, prompt: str) -> tuple[str, ...]:
    """Guesses that come just before the last: "It may be 5. Or 6.", or one bare value after another."""
    if not earlier:
        return ()
    frames = [
        re.sub(r"^\W*\d+[.)] |-?[\d.,/]+", "", sentence).strip("-*• ") for sentence in (earlier[-1], last)
    ]
    same_frame = (frames[0] == frames[1] or not frames[1] and frames[0].endswith(":")) and "=" not in frames[
        1
    ]
    if same_frame or _ALSO.search(last.lower()):
        return stated_values(earlier[-1], shape, prompt)
    return ()
