"""Which answers a response stands by when it ends. One is an answer; several different ones are a hedge."""

import re
from typing import NamedTuple

from passband.recipe.verifying import AnswerFormat
from passband.verifiers.answers import competing, prose
from passband.verifiers.answers.digressions import before_new_question, without_unmeant
from passband.verifiers.answers.marks import Mark, between_marks, find_marks
from passband.verifiers.answers.operands import is_operand
from passband.verifiers.answers.sentences import Shape, stated_values
from passband.verifiers.math.notation.chinese import in_english, is_chinese

_MAX_TRANSLATED_CHARACTERS = 100_000
_DENIED = re.compile(r"n(?:(?<![a-z]n)ot|'t)(?: be| equal to)?[ $\\(\[*]*$|\\neq? ?$|≠ ?$")
_STILL_THINKING = re.compile(r"\b(?:let me|let's|hmm|double-check|but)\b")
_HYPOTHETICAL = re.compile(r"\b(?:if|whether|suppose|assume)\b[^.,\n]*$")
_PROSE = re.compile(r"(?:^|\s)[A-Za-z]{2,} (?:[A-Za-z]{2,}\b|\W?\d)")
_MORE_WORK = re.compile(r"(?!\W*(?:explanation|note|check|verif|reason|this is|to (?:check|verify)))\D*\d")
_PLEASANTRY = re.compile(r"(?!.*(?:\d|\bhow\b|\bwhat\b)).*\b(?:you|let me know)\b")
_TRAILS_OFF = re.compile(r"[a-z]{3} \S+ \S+ \S+ [a-z]+$")
_JSON_FIELD = re.compile(r'"(?:final_)?answer": ?("[^"]+"|[-\d.]+)')
_YES_OR_NO = re.compile(r"\W{0,9}(?:\w{1,12}, )?(yes|no)\b(?: *[,.!*\n]|$)", re.IGNORECASE)


class FinalAnswers(NamedTuple):
    answers: tuple[str, ...] = ()
    why: str = ""
    """How the answers were given (marked, stated, opening or concluding), or why there is none."""
    sentence: bool = False
    """Whether the answers may be whole sentences, which still have to be searched for a word."""


NOTHING = FinalAnswers(why="no final answer")
_WITHDRAWN = FinalAnswers(why="the response goes back on its marked answer")


def read(
    text: str, shape: Shape, prompt: str, answer_format: AnswerFormat = "any", *, verbatim: bool = False
) -> FinalAnswers:
    """`text` is the response after its reasoning. A `verbatim` answer may be any text, so no passage is left out."""
    if is_chinese(text):
        text, prompt = between_marks(text[-_MAX_TRANSLATED_CHARACTERS:], in_english), in_english(prompt)
    if not verbatim:
        text = without_unmeant(before_new_question(text, prompt), prompt)
    if marks := find_marks(text, answer_format):
        reading = _marked(text, marks, shape, prompt)
        if reading is _WITHDRAWN and answer_format == "any":
            corrected = _unmarked(text[marks[-1].end :].strip(), shape, prompt)
            return corrected if corrected.why == "stated" else reading
        return reading
    if answer_format != "any":
        return FinalAnswers(why=f"no answer in the required format ({answer_format})")
    if len(prompt) > 20 and prompt in text:
        text = text.rpartition(prompt)[2]
    return _unmarked(text.strip(), shape, prompt)


def _marked(text: str, marks: list[Mark], shape: Shape, prompt: str) -> FinalAnswers:
    start, end, answer, declared = marks[-1]
    if answer is None:
        return FinalAnswers(why="the last answer is never closed")
    if _DENIED.search(text, start - 20, start):
        return FinalAnswers(why="the response denies its marked answer")
    if not declared and is_operand(text, start, end, prompt, marked=True):
        return FinalAnswers(why="the marked value is only part of the stated answer")
    others = competing.standing(text, marks) if len(marks) > 1 else []
    if " or " in (lead := text[max(0, start - 60) : start]):
        others += competing.offered_before(lead, shape)
    if rest := (tail := text[end:]).strip(competing.CLOSING):
        if rest[0] == "?":
            return FinalAnswers(why="the marked answer is put as a question")
        if prose.takes_back(tail):
            return _WITHDRAWN
        # A trainer gives no finish reason, and a template may have opened the reasoning without a tag.
        if (
            len(tail) > 15
            and prose.is_open_ended(tail)
            and (prose.reopens(tail) or _STILL_THINKING.search(tail[:300].lower()))
        ):
            return FinalAnswers(why="the response stops while it reconsiders its marked answer")
        others += competing.afterthoughts(tail, shape, prompt)
    declared = declared or (shape == "number" and answer.startswith("\\text") and answer.count(" ") > 2)
    if (
        declared
        and shape != "words"
        and _PROSE.search(answer)
        and (inner := _unmarked(answer, shape, prompt).answers)
    ):
        return FinalAnswers((*inner, *others), "marked")
    return FinalAnswers(
        (answer, *others),
        "marked",
        shape == "words" and (declared or bool(others or _YES_OR_NO.match(answer.removeprefix("\\text")))),
    )


def _unmarked(text: str, shape: Shape, prompt: str) -> FinalAnswers:
    if prose.is_cut_off(text):
        return FinalAnswers(why="the response stops in mid-sentence")
    if text.endswith(("}", "```")) and (fields := _JSON_FIELD.findall(text[-5000:].replace("\\\\", "\\"))):
        return FinalAnswers(tuple(field.strip('"') for field in reversed(fields)), "stated", shape == "words")
    stated = [
        (each, values)
        for each in prose.statements(text)
        if (values := competing.values_of(each, shape, prompt))
    ]
    if stated:
        last, answers = stated.pop()
        tail = text[last.end :]
        lead = text[max(0, last.start - 30) : last.start].lower()
        is_draft = last.text.endswith("?") or _HYPOTHETICAL.search(lead) or prose.reopens(tail)
        is_draft = is_draft or prose.takes_back(last.text.partition(" but ")[2])
        if not is_draft and not _opens_solution(last, lead, tail):
            # An earlier "Answer:" that opens a worked solution has given no answer yet.
            marks = [
                Mark(each.start, each.end, values[0], True)
                for each, values in stated
                if (each.direct or each.text.count(" ") < 4) and not values[0].startswith("not ")
            ]
            others = (
                competing.standing(text, [*marks, Mark(last.start, last.end, answers[0])]) if marks else []
            )
            others += competing.also_right(last.text)
            if tail:
                others += [
                    *competing.afterthoughts(tail, shape, prompt),
                    *_later_conclusion(tail, shape, prompt),
                ]
            return FinalAnswers((*answers, *others), "stated", shape == "words")
        text = tail.strip()
    return _concluding_words(text, prompt) if shape == "words" else _concluding_value(text, shape, prompt)


def _opens_solution(label: prose.Statement, lead: str, tail: str) -> bool:
    """In the style of worked examples, "Answer:" is followed by the whole solution, and the answer comes last."""
    is_sentence = not label.direct and label.text.count(" ") > 1 and not lead.rstrip().endswith("final")
    return is_sentence and bool(_MORE_WORK.match(tail[:600].lower()))


def _later_conclusion(tail: str, shape: Shape, prompt: str) -> tuple[str, ...]:
    """Much work after "the answer is" shows that it was a draft, and then the end of that work counts too."""
    if len(tail) < 300 or shape == "words":
        return ()
    last = prose.last_sentences(tail, 400)[-1:]
    return stated_values(last[0], shape, prompt) if last and prose.concludes(last[0]) else ()


def _concluding_words(text: str, prompt: str) -> FinalAnswers:
    sentences = prose.last_sentences(text, 500)
    kept = [each for each in sentences if prose.may_conclude(each, prompt)]
    if (
        not kept
        or prose.retracts(sentences[-1].lower())
        or (len(kept) > 1 and competing.HEDGE.search(kept[-1].lower()))
    ):
        return NOTHING
    if (opening := _YES_OR_NO.match(text)) and len(kept) > 1 and not _YES_OR_NO.match(kept[-1]):
        return FinalAnswers((opening[1],), "opening", True)
    one_word_guesses = [each for each in kept[-6:-1] if " " not in each and " " not in kept[-1]]
    return FinalAnswers((kept[-1], *one_word_guesses), "concluding", True)


def _concluding_value(text: str, shape: Shape, prompt: str) -> FinalAnswers:
    sentences = prose.last_sentences(text, 200)
    if (
        len(text) > 500
        and text[-1].isalpha()
        and _TRAILS_OFF.search(text[-60:])
        and not prose.concludes(sentences[-1])
    ):
        return FinalAnswers(why="the response stops in mid-sentence")
    # A few closing words may follow the conclusion, but no more work.
    for back in range(1, 4):
        if back == 2:
            sentences = prose.last_sentences(text, 700)
        if back > len(sentences) or prose.retracts(lower := (sentence := sentences[-back]).lower()):
            break
        if not prose.may_conclude(sentence, prompt):
            if not _PLEASANTRY.match(lower):
                break
        elif values := stated_values(sentence, shape, prompt):
            if back < len(sentences):
                values += competing.guesses_before(sentences[-back - 1], sentence, shape, prompt)
            return FinalAnswers(values, "concluding")
        elif prose.CORRECTION.search(lower):
            break
    return NOTHING
