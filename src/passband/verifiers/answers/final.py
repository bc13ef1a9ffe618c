"""Which answer a response stands by when it ends.

1. Only the last explicit answer counts: a mark, or a statement such as "the answer is".
2. Guesses that are offered together with it count too, and several different ones are a hedge.
3. Without an explicit answer, it is the value that the response singles out, or else concludes with.
"""

import re
from typing import NamedTuple

from passband.recipe.verifying import AnswerFormat
from passband.verifiers.answers import asides, hedges, prose
from passband.verifiers.answers.marks import Mark, between_marks, find_marks
from passband.verifiers.answers.operands import is_operand
from passband.verifiers.answers.sentences import Shape, stated_values
from passband.verifiers.math.notation.chinese import in_english, is_chinese
from passband.verifiers.math.notation.requests import asks_for_share

_MAX_TRANSLATED_CHARACTERS = 100_000
_DENIED = re.compile(r"n(?:(?<![a-z]n)ot|'t)(?: be| equal to)?[ $\\(\[*]*$|\\neq? ?$|≠ ?$")
_STILL_THINKING = re.compile(r"\b(?:let me|let's|hmm|double-check|but)\b")
_HYPOTHETICAL = re.compile(r"\b(?:if|whether|suppose|assume)\b[^.,\n]*$")
_PROSE = re.compile(r"(?:^|\s)[A-Za-z]{2,} (?:[A-Za-z]{2,}\b|\W?\d)")
_MORE_WORK = re.compile(r"(?!\W*(?:explanation|note|check|verif|reason|this is|to (?:check|verify)))\D*\d")
_TO_THE_READER = re.compile(
    r"(?:would|do) you|you(?:'d| would)? (?:like|want|need more|have any)"
    r"|let me know|feel free|i can also|happy to|^(?:want|shall|should i|need|any)\b"
)
_IN_BRACKETS = re.compile(r"\((?!or |maybe|perhaps|actually|wait)[a-z]+ [a-z]+ [^()]*\)\.?")
_BOLD_VALUE = re.compile(r"\*\*(?!step|\d+[.)] )[^*\n]{0,40}\d[^*\n:]{0,30}\*\*(?!:)", re.IGNORECASE)
_BARE_VALUE = re.compile(r"[*$\\( ]*-?\d[\d.,/]*(?:\\?%| [a-z]+){0,2}[*$\\). ]*")
_LONG_WORD = re.compile(r"(?!many|much|what|does|have|will|that|there)\b[a-z]{4,}")
_CONSEQUENCE = re.compile(r"\b(?:therefore|thus|hence|so|in conclusion|finally)\b")
_CONFIRMS = re.compile(r"\W*(?:yes\b|.*\b(?:checks out|confirm|(?<!not )correct\b|s right\b))")
_SECOND_THOUGHT = re.compile(
    r"\W*(?:(?:wait|actually|no|sorry|oops|correction)\b\W*)+"
    r"|\W*(?:but|however),? (?=it should be|it(?: is|'s) (?:really|actually)|the (?:correct|real|actual) \w+ is)"
)
_NO_VALUE_FOLLOWS = re.compile(
    r"(?:consistent|correct|right|the same|in|an? (?!total)\w{3}|valid|reasonable|as|supposed|expected|given|"
    r"based|rounded|expressed|to|not (?:an?|unique|correct)|wrong|incorrect)\b"
)
_SECOND_THOUGHT_HINT = re.compile(r"wait|actually|no\b|sorry|oops|correction|but|however")
_NEW_CONCLUSION = re.compile(
    r"\b(?:so|thus|hence|therefore|hmm+)\W+it(?:['’]s| is| (?:must|should) be) "
    r"[$*\\(]*(-?\d[\d.,/]*(?<=\d))[$*\\).!\s]*$"
)
"""A last clause whose only subject is "it" speaks of the answer."""
_SUMMARY = re.compile(r"[#* ]*(?:tl;? ?dr|in short|in brief|bottom line)\b[*:,—– \n]+", re.IGNORECASE)
_OUT_OF = re.compile(r"(?<![\d.,/])(\d+)(?: |\\text\{)+out of(?: every)?[ }]+(\d+)(?![.,]?\d)")
_APPROXIMATE = re.compile(r"^(?:approx|about|roughly)|≈")
_SEVERAL = re.compile(r",|\\pm|±|\b(?:and|or)\b")
_TEXT = re.compile(r"\\text\w{0,2}\{([^{}]*)\}")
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


def read(
    text: str, shape: Shape, prompt: str, answer_format: AnswerFormat = "any", *, verbatim: bool = False
) -> FinalAnswers:
    """`text` is the response after its reasoning. A `verbatim` answer may be any text, so no passage is left out."""
    if is_chinese(text):
        text, prompt = between_marks(text[-_MAX_TRANSLATED_CHARACTERS:], in_english), in_english(prompt)
    if len(text) >= len(prompt) > 20 and prompt in text:
        before, _, after = text.rpartition(prompt)
        text = after if after.strip() else before.replace(prompt, "")
    if not verbatim:
        text = asides.without_unmeant(asides.before_new_question(text, prompt), prompt)
        text = asides.before_other_case(text)
        if "out of" in text[-300:]:
            text = text[:-400] + _with_shares(text[-400:], prompt)
    if marks := find_marks(text, answer_format):
        reading, tail = _marked(text, marks, shape, prompt), text[marks[-1].end :]
        if len(tail) < 5 or not (later := _replacement(tail, shape, prompt, reading)):
            return reading
        # An answer outside the required format earns nothing, but it can contradict.
        both = reading.answers and reading.answers + later.answers
        return later if answer_format == "any" else reading._replace(answers=both)
    if answer_format != "any":
        return FinalAnswers(why=f"no answer in the required format ({answer_format})")
    return _unmarked(text.strip(), shape, prompt)


def _with_shares(text: str, prompt: str) -> str:
    """ "3 out of 8" is 3/8 or 3, as the question asks. Alone or in a box it is 3/8 unless a count was asked for."""
    share = asks_for_share(prompt)

    def value(found: re.Match[str]) -> str:
        if found[0] in prompt:
            return found[0]
        is_alone = text[: found.start()].endswith("{") or found[0] == text.strip(" .*\n")
        if share or (share is None and is_alone):
            return f"{found[1]}/{found[2]}"
        return found[0] if share is None else found[1]

    return _OUT_OF.sub(value, text)


def _marked(text: str, marks: list[Mark], shape: Shape, prompt: str) -> FinalAnswers:
    start, end, answer, declared = marks[-1]
    if answer is None:
        return FinalAnswers(why="the last answer is never closed")
    if _DENIED.search(text, start - 20, start):
        return FinalAnswers(why="the response denies its marked answer")
    if not declared and is_operand(text, start, end, prompt, marked=True):
        return FinalAnswers(why="the marked value is only part of the stated answer")
    others = []
    if len(marks) > 1:
        others = hedges.listed_with(text, marks, parts=shape == "several" and not _SEVERAL.search(answer))
    if " or " in (lead := text[max(0, start - 60) : start]):
        others += hedges.offered_before(lead, shape)
    if rest := (tail := text[end:]).strip(prose.CLOSING):
        if rest[0] == "?":
            return FinalAnswers(why="the marked answer is put as a question")
        if prose.takes_back(tail):
            return FinalAnswers(why="the response goes back on its marked answer")
        # A trainer gives no finish reason, and a template may have opened the reasoning without a tag.
        if (
            len(tail) > 15
            and prose.is_open_ended(tail)
            and (prose.reopens(tail) or _STILL_THINKING.search(tail[:300].lower()))
        ):
            return FinalAnswers(why="the response stops while it reconsiders its marked answer")
        others += hedges.offered_after(tail, shape)
    is_text = answer.startswith("\\text") or (answer[:2].isalpha() and answer.count(" ") > 3)
    declared = declared or (shape != "words" and is_text and answer.count(" ") > 2)
    if declared and shape != "words" and ("**" in answer or _PROSE.search(answer)):
        inner = _unmarked(_TEXT.sub(r"\1", answer), shape, prompt).answers
        if inner and (shape == "number" or marks[-1].declared or " is " in answer):
            return FinalAnswers((*inner, *others), "marked")
    return FinalAnswers(
        (answer, *others),
        "marked",
        shape == "words" and (declared or bool(others or _YES_OR_NO.match(answer.removeprefix("\\text")))),
    )


def _replacement(tail: str, shape: Shape, prompt: str, marked: FinalAnswers) -> FinalAnswers | None:
    """The answer that replaces a marked one in the `tail` that follows it."""
    for statement, _ in _statements(tail, shape, prompt)[-1:] if "nswer" in tail or "NSWER" in tail else ():
        lead = tail[max(0, statement.start - 40) : statement.end - len(statement.text)].lower()
        is_brief = statement.text.count(" ") < 7 or (statement.direct and shape != "words")
        if is_brief and "would" not in lead and not _APPROXIMATE.search(statement.text):
            later = _unmarked(tail.strip(), shape, prompt).answers
            kept = marked.answers if hedges.HEDGE.search(lead.rpartition(". ")[2]) else ()
            return FinalAnswers(later + kept, "stated", shape == "words") if later else None
    return _second_thought(tail, shape, prompt)


def _second_thought(tail: str, shape: Shape, prompt: str) -> FinalAnswers | None:
    """ "No, it is 6", just after an answer, or "so it is 6" at the very end."""
    if shape == "number" and (conclusion := _NEW_CONCLUSION.search(tail[-60:].lower())):
        return FinalAnswers((conclusion[1],), "stated")
    opening = tail[:400].lstrip(prose.CLOSING)
    for sentence in (
        prose.split_sentences(opening)[:3] if _SECOND_THOUGHT_HINT.search(opening.lower()) else ()
    ):
        if (turn := _SECOND_THOUGHT.match(sentence.lower())) and prose.may_conclude(
            sentence[turn.end() :], ""
        ):
            later = (
                (sentence,) * (" is " in sentence)
                if shape == "words"
                else stated_values(sentence, shape, prompt)
            )
            if later:
                return FinalAnswers(later, "stated", shape == "words")
    return None


def _statements(text: str, shape: Shape, prompt: str) -> list[tuple[prose.Statement, tuple[str, ...]]]:
    """Those that give values, each with its values."""
    found: list[tuple[prose.Statement, tuple[str, ...]]] = []
    for each in prose.statements(text):
        if each.direct and _NO_VALUE_FOLLOWS.match(each.text):
            continue
        if shape == "words":
            found.append((each, (each.text,)))
        elif each.direct or " " not in each.text or prose.may_conclude(each.text, prompt):
            found.append((each, stated_values("answer is " * each.direct + each.text, shape, prompt)))
    return [pair for pair in found if pair[1]]


def _unmarked(text: str, shape: Shape, prompt: str) -> FinalAnswers:
    if prose.is_cut_off(text):
        return FinalAnswers(why="the response stops in mid-sentence")
    if text.endswith(("}", "```")) and (fields := _JSON_FIELD.findall(text[-5000:].replace("\\\\", "\\"))):
        return FinalAnswers(tuple(field.strip('"') for field in reversed(fields)), "stated", shape == "words")
    if summary := _SUMMARY.match(text):
        text = f"Final answer: {text[summary.end() :]}"
    if stated := _statements(text, shape, prompt):
        last, answers = stated[-1]
        tail = text[last.end :]
        lead = text[max(0, last.start - 30) : last.start].lower()
        after_but = last.text.partition(" but ")[2]
        if after_but and "would" in text[last.start : last.start + 15]:  # It would be, so it is not.
            return _in_prose(f"{after_but}{tail}".strip(), shape, prompt) if shape != "words" else NOTHING
        is_draft = (
            last.text.endswith("?")
            or _HYPOTHETICAL.search(lead)
            or (
                tail
                and prose.reopens(tail)
                and not _CONFIRMS.match(prose.last_sentences(tail, 200)[-1].lower())
            )
        )
        if not (is_draft or prose.takes_back(after_but) or _opens_solution(last, lead, tail)):
            if len(stated) > 1:
                marks = [Mark(each.start, each.end, values[0]) for each, values in stated]
                answers += tuple(hedges.listed_with(text, marks))
            answers += (*hedges.also_right(last.text), *(hedges.offered_after(tail, shape) if tail else ()))
            reading = FinalAnswers(answers, "stated", shape == "words")
            return _second_thought(tail, shape, prompt) or reading if tail else reading
        text = tail.strip()
    if shape == "words":
        return _concluding_words(text, prompt)
    if (before := asides.before_remarks(text)) is not text and (
        reading := _in_prose(before, shape, prompt)
    ).answers:
        return reading
    return _in_prose(text, shape, prompt)


def _opens_solution(label: prose.Statement, lead: str, tail: str) -> bool:
    """In the style of worked examples, "Answer:" is followed by the whole solution, and the answer comes last."""
    is_sentence = not label.direct and label.text.count(" ") > 1 and not lead.rstrip().endswith("final")
    return is_sentence and bool(_MORE_WORK.match(tail[:600].lower()))


def _is_postscript(lower: str) -> bool:
    """An offer to the reader, or a sentence in brackets."""
    return bool(_TO_THE_READER.search(lower) or _IN_BRACKETS.fullmatch(lower)) and not prose.concludes(lower)


def _concluding_words(text: str, prompt: str) -> FinalAnswers:
    sentences = prose.last_sentences(text, 500)
    kept = [each for each in sentences if prose.may_conclude(each, prompt)]
    kept = [each for each in kept if not _is_postscript(each.lower())] or kept
    if (
        not kept
        or prose.retracts(sentences[-1].lower())
        or (len(kept) > 1 and hedges.HEDGE.search(kept[-1].lower()))
    ):
        return NOTHING
    if (opening := _YES_OR_NO.match(text)) and len(kept) > 1 and not _YES_OR_NO.match(kept[-1]):
        return FinalAnswers((opening[1],), "opening", True)
    one_word_guesses = [each for each in kept[-6:-1] if " " not in each and " " not in kept[-1]]
    return FinalAnswers((kept[-1], *one_word_guesses), "concluding", True)


def _in_prose(text: str, shape: Shape, prompt: str) -> FinalAnswers:
    sentences = prose.last_sentences(text, 200)
    concludes = bool(sentences and _CONSEQUENCE.search(sentences[-1].lower()))
    if len(text) > 500 and text[-1].isalpha() and _TRAILS_OFF.search(text[-60:]) and not concludes:
        return FinalAnswers(why="the response stops in mid-sentence")
    closing = _concluding_value(text, sentences, shape, prompt)
    if len(sentences) < 2 or (concludes and closing.answers):
        return closing
    return _opening_value(text, sentences[-1], shape, prompt) or closing


def _opening_value(text: str, last: str, shape: Shape, prompt: str) -> FinalAnswers | None:
    """The answer may come first: alone on its line, as the only bold value, or briefly in the question's own words."""
    first, second, *_ = (*prose.split_sentences(text[:400]), "", "")
    if (
        "=" in first
        or prose.CORRECTION.search(first)
        or not prose.may_conclude(first, prompt)
        or hedges.repeats_guess(first, second)
    ):
        return None
    asked = set(_LONG_WORD.findall(prompt[-200:].rstrip(" .?").rpartition(". ")[2].lower()))
    ours, theirs = (len(asked.intersection(_LONG_WORD.findall(each.lower()))) for each in (first, last))
    is_bold = _BOLD_VALUE.search(first) and len(_BOLD_VALUE.findall(text[:4000])) == 1
    if not (singled_out := _BARE_VALUE.fullmatch(first) or is_bold) and (
        ours < theirs + 2 or first.count(" ") > 7
    ):
        return None
    values, rest = stated_values(first, shape, prompt), text[len(first) :]
    if not values or (not singled_out and values[0].split()[0] in prompt) or prose.reopens(rest):
        return None
    return FinalAnswers((*values, *hedges.offered_after(rest, shape)), "opening")


def _concluding_value(text: str, sentences: list[str], shape: Shape, prompt: str) -> FinalAnswers:
    # A few closing words may follow the conclusion, but no more work.
    for back in range(1, 5):
        if back == 2:
            sentences = prose.last_sentences(text, 700)
        if back > len(sentences) or prose.retracts(lower := (sentence := sentences[-back]).lower()):
            break
        if back < len(sentences) and _is_postscript(lower):
            continue
        if not prose.may_conclude(sentence, prompt):
            break
        if values := stated_values(sentence, shape, prompt):
            earlier = sentences[-back - 1] if back < len(sentences) else ""
            if "I " in earlier and prose.gives_up(earlier.lower()):
                break
            if earlier and hedges.repeats_guess(earlier, sentence):
                values += stated_values(earlier, shape, prompt)
            return FinalAnswers(values, "concluding")
        if prose.CORRECTION.search(lower):
            break
    return NOTHING
