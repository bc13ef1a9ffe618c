"""Whether a value is only an operand of what its sentence states: the 12 of "12 less than x"."""

import re

_ANSWER_IS = re.compile(r"nswer(?: is:?|:)[ $*\\(\[]*$")
_OPERATOR_BEFORE = re.compile(
    r"(?:nswer(?: is:?|:) (?:[^.,;=:\n]{0,30}(?:\b(?:of|by|than|plus|minus|times|twice|[b-z] and)|[+/^{]|\\cdot)"
    r"|[$\\(\[ ]*\w{0,2} ?-(?! ))|\b(?:plus|minus)|^[b-z] \w+ by)[ $*\\(\[]*$"
)
_OPERATOR_AFTER = re.compile(
    r"(?:[ $*]|\\[)\]])*(?:(?:(?P<compares>(?:more|less|fewer|greater) than"
    r"|times(?= the| [b-z]\b)|\\?% of(?= [b-z]\b))"
    r"|(?:divided|multiplied) by|to the power of|plus|minus) (?P<operand>\W{0,3}[b-z]\b|\d[\d.,]*+(?! [a-z]))?"
    r"|(?P<always>or (?:more|less|fewer)\b|squared|cubed|remainder \d"
    r"|(?:and an? (?:quarter|third)|hundredths|tenths)\W*$))"
    r"|(?P<sign> ?(?:[-+/] ?(?:\d[\d.]*+(?! [a-z])|\\|[b-z]\b)|\\(?:times|cdot|pi|sqrt)\b|\^\{?\d|[xyznk]\b))"
)
_ASKS_TO_COMPARE = re.compile(
    r"\b(?:than|difference|exceeds?|how (?:many|much) (?:times|more|less|\w+er\b)|percent)|%"
)


def is_operand(text: str, start: int, end: int, prompt: str, *, marked: bool = False) -> bool:
    """The value is `text[start:end]`. "12 more than x" is a whole answer only to a question that compares.

    A mark singles its value out of the sentence, unless that sentence says that the answer is something else.
    """
    lead = text[max(0, start - 60) : start]
    is_stated = "nswer" in lead
    if (is_stated or (not marked and lead.endswith(("us ", "by ")))) and _OPERATOR_BEFORE.search(lead):
        return True
    if (marked and not is_stated) or not (after := _OPERATOR_AFTER.match(text, end)):
        return False
    if after["compares"] and _ASKS_TO_COMPARE.search(prompt[-200:].rstrip(" .?").rpartition(". ")[2].lower()):
        return False
    return bool(after["always"] or after["operand"] or _ANSWER_IS.search(lead))
