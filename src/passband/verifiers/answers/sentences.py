"""Reading the value that one sentence of prose states."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from passband.verifiers.answers.operands import is_operand
from passband.verifiers.answers.spans import BOLD, MENTIONED, TELLING_WORDS, MathSpan, find_spans
from passband.verifiers.math.notation.spelled import SMALL, in_digits

Shape: TypeAlias = Literal["number", "formula", "several", "words"]
"""What kind of answer the gold is. This is all that reading may know of it."""

_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
_WORDS = r"(?:[A-Za-z]{3,},? |(?:[Ii][nst]|[Hh]e|[Ss]o|[Ww]e|of|to|on|at|be|a) )*"
_ONE_NUMBER = re.compile(rf"{_WORDS}(\$?{_NUMBER})(?: {_WORDS}[a-z]{{3,}})?\.?")
_TELLING = TELLING_WORDS | {*SMALL, "negative", "out", "power"}

_TEXT = re.compile(r"\\(?:text(?:bf|it|rm)?|mbox|mathrm)\s*\{([^{}]*)\}")
_NOISE = re.compile(
    r"<<[^<>]*>>|\\(?<!\\\\)[()\[\]]|,(?<=\d,)\\! *(?=\d)|\\(?:q?quad|(?:black)?square)|`|\.(?<=[AaPp]\.)(?=[Mm]\b)"
    "|[✅✓✔□∎\\ufe0f\\U0001f300-\\U0001faff]"
)
_SPACE = re.compile(r"(?<!\\)\\(?:[;: ]|,(?!\d{3}))")
_DOLLAR = re.compile(r"(?<!\\)\$")
_CLOSING_DOLLAR = re.compile(r"(?<!\\)\$(?!\.?\d)")
_ASIDE = re.compile(r"(?<=\s)\((?=[^()]*[a-z]{3})(?![^()]*(?:\\|sqrt|\b(?:or|maybe|not)\b))[^()]*\)")
_RESTATED = re.compile(r"(?<=[\d}%]) +\((?:[≈=~] ?|\\approx ?)?(?:\d*\.\d+ ?\\?%?|\d+ ?\\?%)\)")
_BELOW_ZERO = re.compile(r"(?<![\d.-])(\d[\d.]{0,20})(?: degrees?| ?°[CF]?)? below zero")
_ARROW = re.compile(r"⇒|⟹|→|=>|\\(?:Rightarrow|implies)")
_CHINESE = re.compile("[一-鿿]+")
_JOY = re.compile(r"[a-z] \$?[\d,.]{2,}!$")
_BOLD = re.compile(r"(?<![\w)])\*\*(?=\S)(.+?)\*\*")
_REASON = re.compile(r" (?:because|since) (?!.* so )")
_WORDED_SIGN = re.compile(r"(^|[a-z:] )(?:[Nn]egative|(?<=is )minus) (?=\d)")
_OUT_OF = re.compile(r"( is \d+) out of (?=\d+\W*$)")
_OPERATORS = {"times": " * ", "multiplied by": " * ", "divided by": " / ", "to the power of": "^"}
_WORDED_OPERATOR = re.compile(rf"(?<=[\d!)]) (?:raised )?({'|'.join(_OPERATORS)}) (?=\d|\\?pi\b|π|√|\\?sqrt)")
_ORDINAL_POWER = re.compile(r"(?<=\d) (?:raised )?to the (\d+)(?:st|nd|rd|th) power")
_NAMED_PAIR = re.compile(r"\b(?:sum|total|average|maximum|minimum)(?= of \S+ and \S+ (?:is|equals)\b)")
_AND_A_HALF = re.compile(r"(?<=\d) and a half")
_LONE_ONE = re.compile(r"(?<!-)\b[Oo]ne (?!hundred|thousand|million|half|third|quarter|fourth|fifth|and a)")

_HAS_NUMBER = re.compile(r"[\dπ∞¼-¾∅]|\\(?:pi|infty|emptyset)|\bpi\b")
_HAS_SYMBOL = re.compile(r"[^\W_]")
_EQUALS = re.compile(r"=(?<![<>!]=)")
_UNSOLVED = re.compile(r"(?<![\\a-zA-Z])\d[a-z]\b|\b[a-z] ?[-+^²]")
_NUMBERS = re.compile(_NUMBER)
_BARE_NUMBER = re.compile(rf"\\?\$?({_NUMBER})(?:\\?%| [a-z ]+)?")


def stated_values(sentence: str, shape: Shape, prompt: str) -> tuple[str, ...]:
    """One value if the sentence states one; several if it leaves the choice open; none if it states none."""
    # Most sentences hold one number among harmless words, and need none of what follows.
    if (simple := _ONE_NUMBER.fullmatch(sentence)) and _TELLING.isdisjoint(
        sentence.lower().replace(",", "").rstrip(".").split()
    ):
        return (_unless_operand(simple[1], sentence, prompt),)
    plain = _without_dressing(sentence)
    has_value, formulas = _HAS_NUMBER if shape == "number" else _HAS_SYMBOL, shape != "number"
    spans, doubtful = find_spans(plain, has_value, formulas=formulas)
    if (doubtful or all(span.rank <= MENTIONED for span in spans)) and (spelled := in_digits(plain)) != plain:
        # "One" is more often a pronoun or an article than the answer.
        if not doubtful and _HAS_NUMBER.search(others := in_digits(_LONE_ONE.sub("the ", plain))):
            spelled = others
        spans, doubtful = find_spans(spelled, has_value, formulas=formulas)
        spans = [span for span in spans if doubtful or span.rank > MENTIONED or span.text[0] in plain]
        plain = spelled
    if len(spans) > 1 and not doubtful:
        spans = _firmest(spans, _numbers_in(prompt[-2000:]))
    values = dict.fromkeys(_result(span.text, shape, plain) for span in spans)
    return tuple(_unless_operand(value, plain, prompt) for value in values)


def _unless_operand(value: str, sentence: str, prompt: str) -> str:
    # The sign or the word for percent belongs to the value, and also to "12% of x".
    start, length = sentence.rfind(value), len(value.removesuffix("percent").rstrip("\\% "))
    return f"not {value}" if start >= 0 and is_operand(sentence, start, start + length, prompt) else value


def _without_dressing(sentence: str) -> str:
    # "She has 14!" is joy. "5!" and "$14!$" are factorials.
    if sentence.endswith("!") and _JOY.search(sentence):
        sentence = sentence[:-1]
    text = _NOISE.sub("", _TEXT.sub(r" \1 ", sentence) if "\\" in sentence else sentence)
    if "\\" in text:
        text = _SPACE.sub(" ", text)
    if text.startswith("| ") and text.endswith(" |"):
        text = text[2:-2].replace(" | ", ": ")  # a table's row
    if "$" in text and _CLOSING_DOLLAR.search(text):
        text = _DOLLAR.sub("", text)
    if "**" in text:
        text = _BOLD.sub(rf" {BOLD}\1 ", text).replace("** ", " ").removesuffix("**")
    if "(" in text:
        text = _RESTATED.sub("", text)
    if "below zero" in text:
        text = _BELOW_ZERO.sub(r"-\1", text)
    if "(" in text and _HAS_NUMBER.search(outside := _ASIDE.sub("", text)):
        text = outside
    if (reason := _REASON.search(text)) and _HAS_NUMBER.search(text, 0, reason.start()):
        text = text[: reason.start()]
    if "egative" in text or "minus" in text or "half" in text or "out of" in text:
        text = _AND_A_HALF.sub(" 1/2", _WORDED_SIGN.sub(r"\1-", _OUT_OF.sub(r"\1/", text)))
    if " and " in text and " of " in text and (" is " in text or "equals" in text):
        text = _NAMED_PAIR.sub("value", text)  # "A sum of 5" states 5, and "the sum of 5 and 7 is" does not.
    if "times" in text or "power" in text or "ed by" in text:
        text = _WORDED_OPERATOR.sub(lambda words: _OPERATORS[words[1]], _ORDINAL_POWER.sub(r"^\1", text))
    return _ARROW.sub(" so ", text if text.isascii() else _CHINESE.sub(" the ", text))


def _firmest(spans: list[MathSpan], given: frozenset[str]) -> list[MathSpan]:
    """The spans of highest rank, and those listed with them. A number that the prompt gave ranks lower."""
    ranks = [
        span.rank - 2 * bool((bare := _BARE_NUMBER.fullmatch(span.text)) and bare[1] in given)
        for span in spans
    ]
    best = max(ranks)
    chosen = [rank == best for rank in ranks]
    for place in (*range(1, len(spans)), *range(len(spans) - 1, 0, -1)):
        if spans[place].joined:
            chosen[place] = chosen[place - 1] = chosen[place] or chosen[place - 1]
    return [span for span, keep in zip(spans, chosen, strict=True) if keep]


@lru_cache(maxsize=256)
def _numbers_in(prompt: str) -> frozenset[str]:
    return frozenset(_NUMBERS.findall(in_digits(prompt)))


def _result(value: str, shape: Shape, sentence: str) -> str:
    """The end of a calculation. `2x = 10` stays whole and does not state 10, unless something "is 2x = 10"."""
    sides = _EQUALS.split(value)
    if len(sides) == 1 or (shape == "several" and "," in value):
        return value
    unsolved = shape != "number" or (_UNSOLVED.search(sides[0]) and f" is {value}" not in sentence)
    return value if len(sides) == 2 and sides[0].strip() and unsolved else sides[-1].strip()
