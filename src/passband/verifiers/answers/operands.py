"""Whether a value is only an operand of what its sentence states: the 12 of "12 less than x"."""

import re

_FUNCTIONS = (
    "reciprocal|inverse|opposite|negative|square|cube|root|log|logarithm|factorial|sine|cosine|tangent|power|"
    "factor|divisor|multiple|half|thirds?|quarters?|fourths?|fifths?|tenths?"
)
_PAIRED = "sum|product|difference|quotient|ratio|average|mean"
_ARITHMETIC = (
    r"(?:divided|multiplied|increased|decreased) by|(?:raised )?to the power of|subtracted from|added to|choose|"
    r"modulo|plus|minus"
)
_COMPARATIVE = r"(?:more|less|fewer|greater|larger|smaller|bigger|higher|lower) than|short of|times(?= the\b)"
# These are plain English too, as in "12 times a week" or "12% of the class", unless an operand follows.
_EVERYDAY = r"times|over|less|(?:\\?%|percent) of"
_VARIABLE = r"(?:\$|\\\( ?)?\b[b-z]\b(?!['’.]\w)(?:\$| ?\\\))?"
_OPERAND = rf"(?:{_VARIABLE}|twice|half|\d[\d.,]*+(?! [a-z]))"
_OPEN = r"(?:[ $*]|\\[(\[])*$"
_CLOSE = r"(?:[ $*]|\\[)\]])*"

_AFTER_OPERATOR = re.compile(
    rf"(?:\b(?:plus|minus|is (?:double|triple|thrice))|\b(?:{_PAIRED}) of {_VARIABLE} (?:and|to)"
    rf"|^{_VARIABLE} (?:(?:divided|multiplied) by|to the power of|times|over)"
    # "It is x divided by 12" states a quotient. "It must be divided by 12" and "x increased by 12" state 12.
    rf"|(?:\b(?:is|equals|get):?|:) (?:(?:{_VARIABLE}|the [a-z ]+|\S*\d\S*) (?:raised )?(?:{_ARITHMETIC})"
    rf"|{_VARIABLE} (?:{_EVERYDAY}))){_OPEN}"
)
_NUMBER_IS = re.compile(rf"(?:^|\b(?:[Ss]o|[Tt]herefore|[Tt]hus|[Hh]ence),? )[\d.,]+ is{_OPEN}")
_ANSWER_IS = re.compile(rf"nswer(?: is:?|:){_OPEN}")
_ANSWER_IS_MADE_OF = re.compile(
    rf"nswer is:? (?:(?:\w+ ){{0,2}}(?:{_FUNCTIONS}) of|(?:more|less|greater|fewer) than|twice"
    r"|(?:\$|\\[(\[])? ?(?:\w{0,2} ?(?:[+/^]|\\times|\\cdot)|\w{1,2} ?-|\\d?frac\{(?:\w+\}\{)?|\\sqrt\{)\{?"
    rf"|(?:\$|\\[(\[])? ?-(?! )){_OPEN}"
)
_PAIR_OPENS = re.compile(rf"\b(?:{_PAIRED}) of{_OPEN}")
_BEFORE_OPERATOR = re.compile(
    rf"{_CLOSE}(?:(?:(?P<compares>{_COMPARATIVE})|{_ARITHMETIC}) (?P<operand>{_OPERAND})?"
    rf"|(?P<relates>{_EVERYDAY}) {_OPERAND}"
    rf"|(?P<always>out of {_VARIABLE}|root of"
    r"|(?:doubled|tripled|halved|(?P<parts>thirds|fourths|fifths|tenths|hundredths))\W*$|(?:point|remainder) \d"
    r"|and (?:an?|one|two|three)[ -](?:thirds?|quarters?|fourths?|fifths?)\b)"
    rf"|(?P<pair>(?:and|to) {_VARIABLE})|or (?:more|less|fewer)\b|squared|cubed)"
    r"| ?(?:[-+/] ?(?:\d[\d.]*+(?! [a-z])|\\|[b-z]\b)|\\(?:times|cdot|pi|sqrt)\b|\^\{?\d|[xyznk]\b)"
)
_ASKS_TO_COMPARE = re.compile(
    r"\b(?:than|difference|exceeds?|how (?:many|much) (?:times|more|less|\w+er\b)|percent)|%"
)

_LEADING_WORDS = frozenset(
    {"of", "by", "and", "to", "than", "times", "over", "plus", "minus", "choose", "modulo"}
)
_LEADING_WORDS |= {"double", "triple", "thrice", "twice", "less", "from"}


def is_operand(text: str, start: int, end: int, prompt: str, *, marked: bool = False) -> bool:
    """The value is `text[start:end]`. "12 more than x" is a whole answer only to a question that compares.

    A mark singles its value out of the sentence, unless that sentence says that the answer is something else.
    """
    lead = text[max(0, start - 60) : start]
    if marked and "nswer" not in lead:
        return False
    last = lead.rstrip(" \n$*\\([").rpartition(" ")[2]
    if (last in _LEADING_WORDS or last.endswith(("+", "-", "/", "^", "{", "times", "cdot"))) and (
        _AFTER_OPERATOR.search(lead) or _ANSWER_IS_MADE_OF.search(lead)
    ):
        return True
    if not (after := _BEFORE_OPERATOR.match(text, end)):
        return False
    if after["pair"]:
        return bool(_PAIR_OPENS.search(lead))
    if after["parts"] and after["parts"] in prompt:
        return False
    if (after["compares"] or after["relates"]) and (
        _NUMBER_IS.search(lead) or _ASKS_TO_COMPARE.search(_last_sentence(prompt))
    ):
        return False
    return bool(after["always"] or after["relates"] or after["operand"] or _ANSWER_IS.search(lead))


def _last_sentence(prompt: str) -> str:
    return prompt[-200:].rstrip(" .?").rpartition(". ")[2].lower()
