"""The `math` verifier: numbers, expressions, structures of them, and short answers in words."""

import re
from functools import lru_cache

from passband.recipe.verifying import Verifying
from passband.types import Content, Prompt, Verdict, question_of
from passband.verifiers.answers.final import FinalAnswers, read
from passband.verifiers.answers.marks import find_marks
from passband.verifiers.answers.sentences import Shape
from passband.verifiers.base import UNFINISHED
from passband.verifiers.choice import options
from passband.verifiers.choice.verifier import ChoiceVerifier
from passband.verifiers.golds import alternatives, best_verdict
from passband.verifiers.math import phrases
from passband.verifiers.math.notation.compare import ASKS_FOR_SEVERAL, equivalent
from passband.verifiers.math.notation.named_values import name_and_value
from passband.verifiers.math.notation.parsing import MAX_LENGTH, parse
from passband.verifiers.math.notation.tree import symbols, walk
from passband.verifiers.math.work import shortfall
from passband.verifiers.reasoning import after_reasoning

MAX_GOLD_WORDS = 8
"""A gold with more English words is prose, which rules cannot compare. Set by judgement."""
PROSE = "the gold is prose, which only a reader could judge: use --verifier judge"
_MAX_COMPETING_ANSWERS = 3
_NUMBER = re.compile(r"-?[0-9]{1,200}(?:\.[0-9]{1,200})?")
_ENGLISH = re.compile(r"(?<![\\\w])[^\W\d_]{2,}")
_POINTER = re.compile(r"\W*(?:see|refer to|answers? (?:may|will) vary|proof|proved|proven)\b", re.IGNORECASE)


class MathVerifier:
    def __init__(self, settings: Verifying) -> None:
        self.answer_format = settings.answer_format
        self.thinking = settings.thinking
        self.choice = ChoiceVerifier(settings)

    def check(self, response: str, prompt: Prompt) -> Verdict:
        if '"' not in prompt.gold:
            return self._check(response, prompt.gold, prompt.prompt)
        return best_verdict(lambda gold: self._check(response, gold, prompt.prompt), _golds(prompt))

    def _check(self, response: str, gold: str, question: Content) -> Verdict:
        gold = _final(gold)
        shape = shape_of(gold)
        if shape is None:
            return self.choice.check(response, Prompt("", question, gold))
        text = after_reasoning(response, required=self.thinking)
        if text is None:
            return UNFINISHED
        if self.answer_format == "any" and len(text) < len(gold) + 9 and text.strip() == gold.strip() != "":
            return Verdict("solved", gold.strip(), "the response is the gold itself")
        if not isinstance(question, str):
            question = question_of(question)
        if gold[:1].isupper() and options.letters_in(gold, question):
            shape = "words"
        reading = read(text, shape, question, self.answer_format)
        if not reading.answers:
            return Verdict("no_answer", None, reading.why)
        if shape == "number" and reading.why != "marked" and question and _counts_things(gold):
            reading = reading._replace(
                answers=tuple(phrases.with_noun(each, text, question) for each in reading.answers)
            )
        if reading.answers == (gold,) and gold:
            return Verdict("solved", gold, f"the {reading.why} answer is the gold")
        if _differ_plainly(reading.answers, gold, question):
            return Verdict("wrong", reading.answers[0], f"the {reading.why} answer differs from the gold")
        decide = (
            _decide_cached if len(question) + sum(map(len, reading.answers)) + len(gold) < 4000 else _decide
        )
        return decide(reading, gold, question)

    def objection(self, prompt: Prompt) -> str | None:
        objections = [self._objection(_final(gold).strip(), prompt.prompt) for gold in _golds(prompt)]
        return objections[0] if all(objections) else None

    def _objection(self, gold: str, question: Content) -> str | None:
        if _NUMBER.fullmatch(gold):
            return None
        if len(gold) > MAX_LENGTH:
            return f"the gold is longer than {MAX_LENGTH} characters"
        if parse(gold).kind == "text" and (not any(map(str.isalnum, gold)) or _POINTER.match(gold)):
            return "the gold states no answer"
        if _is_prose(gold):
            return PROSE
        response = {"tags": "<answer>{}</answer>", "hashes": "#### {}"}.get(
            self.answer_format, "\\boxed{{{}}}"
        )
        verdict = self._check("</think>" + response.format(" ".join(gold.split())), gold, question)
        return None if verdict else f"the gold fails its own verifier: {verdict.reason}"


def needs_reader(prompt: Prompt) -> bool:
    """Whether the gold is prose, in each of its alternatives."""
    return prompt.gold.count(" ") >= MAX_GOLD_WORDS and all(
        _is_prose(_final(gold)) for gold in _golds(prompt)
    )


def _is_prose(gold: str) -> bool:
    return len(_ENGLISH.findall(gold[:MAX_LENGTH])) > MAX_GOLD_WORDS and parse(gold).kind == "text"


def _differ_plainly(answers: tuple[str, ...], gold: str, question: str) -> bool:
    """Most wrong answers are one whole number against another, which needs no parsing."""
    both = answers[0] + gold
    return (
        len(answers) == 1
        and both.isascii()
        and both.isdigit()
        and answers[0].lstrip("0") != gold.lstrip("0")
        and "sig" not in question
        and "s.f" not in question
    )


def _golds(prompt: Prompt) -> tuple[str, ...]:
    """The gold's alternatives. Where the question asks for all of several values or options, they are its parts."""
    golds = alternatives(prompt.gold)
    if len(golds) == 1:
        return golds
    together, question = ", ".join(golds), question_of(prompt.prompt)
    are_parts = options.letters_in(together, question) or (
        ASKS_FOR_SEVERAL.search(question)
        and all(shape_of(gold) == "number" for gold in golds)
        and not equivalent(golds[0], golds[1])
        and not equivalent(golds[1], golds[0])
    )
    return (together,) if are_parts else (*golds, together)


def _final(gold: str) -> str:
    """A gold may be a whole worked solution, as GSM8K's and MATH's are, with one marked answer."""
    if ("####" in gold or "\\boxed" in gold) and len(_ENGLISH.findall(gold[:500])) > 2:
        marked = {mark.text for mark in find_marks(gold, "any")}
        return (len(marked) == 1 and marked.pop()) or gold
    return gold


def _counts_things(gold: str) -> bool:
    """Only then does it matter which noun follows the number in a sentence."""
    return not gold[-1].isdigit() and (node := parse(gold)).kind == "unit" and node.value.sort == "count"


def shape_of(gold: str) -> Shape | None:
    """None for an option's letter."""
    return "number" if _NUMBER.fullmatch(gold) else _shape_of(gold[: MAX_LENGTH + 1])


@lru_cache(maxsize=4096)
def _shape_of(gold: str) -> Shape | None:
    if options.letter_of(gold) in options.USUAL_LETTERS:
        return None
    node = parse(options.letter_and_value(gold)[1])
    if node.kind == "text" or (node.kind == "list" and all(item.kind == "text" for item in node.args)):
        return "formula" if re.search(r"[-+=^<>(]", node.value) else "words"
    if node.kind == "set" and not node.args:
        return "words"
    if node.kind in ("list", "set", "bracket") or any(part.kind == "pm" for part in walk(node)):
        return "several"
    value = name_and_value(node)[1]
    constant = not symbols(value) and value.kind not in ("union", "matrix", "domain")
    return (
        "number"
        if constant and any(part.kind == "num" or part.value == "π" for part in walk(value))
        else "formula"
    )


def _decide(reading: FinalAnswers, gold: str, question: str) -> Verdict:
    answers = list(dict.fromkeys(reading.answers))
    first = answers[0]
    letter, gold = options.letter_and_value(gold)

    def matches(answer: str) -> bool:
        if equivalent(answer, gold, question):
            return True
        if letter and (chosen := options.letter_of(answer)):
            return chosen == letter
        if (several := options.letters_in(gold, question)) and several == options.letters_in(
            answer, question
        ):
            return True
        if " " in gold and len(answer) < 100 and phrases.sums_up(answer, gold):
            return True
        if len(answer) < 100 and phrases.same_but_for_noun(answer, gold, question):
            return True
        if reading.sentence:
            return phrases.asserts(answer[:1000], gold, question)
        value = options.value_chosen(answer, question)
        return value is not None and equivalent(value, gold, question)

    if len(answers) == 1:
        solved = matches(first)
    else:
        # Earlier answers come later in the list, except within one sentence.
        parts = ", ".join(answers[::-1] if reading.why == "marked" else answers)
        if shape_of(gold) == "several" and equivalent(parts, gold, question):
            return Verdict("solved", parts, f"the {reading.why} answers together equal the gold")
        few = len(answers) <= _MAX_COMPETING_ANSWERS
        outcomes = [matches(answer) for answer in answers] if few else [False]
        if not all(outcomes) and not (
            few and all(equivalent(other, first) or equivalent(first, other) for other in answers[1:])
        ):
            return Verdict("wrong", parts[:MAX_LENGTH], "the response gives several different answers")
        solved = any(outcomes)
    if solved and question and all(faults := [shortfall(answer, gold, question) for answer in answers]):
        return Verdict("wrong", first, faults[0] or "")
    if solved:
        return Verdict("solved", first, f"the {reading.why} answer equals the gold")
    reason = PROSE if _is_prose(gold) else f"the {reading.why} answer differs from the gold"
    return Verdict("wrong", first[:MAX_LENGTH], reason)


_decide_cached = lru_cache(maxsize=4096)(_decide)
