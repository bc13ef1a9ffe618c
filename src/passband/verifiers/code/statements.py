"""What a problem's statement, in English, says about how answers are judged."""

import re
import unicodedata
from functools import lru_cache

from passband.verifiers.code.comparing import Leniency

_MAX_STATEMENT = 50_000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n\s*\n|\n(?=[a-z]+:|[-*#])")
_MARKUP = re.compile(r"</?sup>|\\[,;! ]|[$`{}*]")
_GIVE = r"(?:print|output|return)"
_GIVEN = r"(?:printed|output|outputted|returned)"
_DENIED = re.compile(r"(?:\bnot|n't|\bnever|\bcannot|\bwithout) (?:\w+ ){0,3}$")

_ABOUT_ERROR = re.compile(
    r"\b(?:errors?|tolerance|precision|accura\w+)\b"
    r"|\b(?:answers?|outputs?|results?)\b.{0,120}\b(?:within|differ\w*|accepted|correct)\b"
)
_SMALL_NUMBER = re.compile(r"(?<![\d.])(?:(?:10 ?\^? ?\(? ?|1(?:\.0)?e)- ?(\d\d?)|(0\.0+[15]))(?!\d)")
_PLACES = re.compile(
    r"\b(?:at least|(?:accurate|correct) (?:up )?to) (\d\d?) (?:correct )?(?:decimal|digits after|places after)"
)
_ANY_CASE = re.compile(
    rf"\b(?:{_GIVE}|{_GIVEN})\b.{{0,80}}\bin (?:any|arbitrary|either) (?:letter )?(?:case|register)\b"
    r"|\b(?:output|answer|checker|judge) is case.insensitive"
    r"|\bcase of (?:the |each |your )?(?:output|answer|letters? in the (?:output|answer)) does(?: not|n't) matter"
)
_FREE_ORDER = r"in (?:any|an arbitrary|arbitrary) order\b"
_ANY_ORDER = re.compile(
    # "Print the minimum cost to visit them in any order" is about the task, and not about the output.
    rf"\b{_GIVE}\b(?:(?!\b(?:if|whether|minim\w+|maxim\w+|number of|how many)\b).){{0,160}}{_FREE_ORDER}"
    rf"|\b(?:{_GIVEN}|(?:answers?|output|results?) (?:can|may) be(?: given| listed)?) {_FREE_ORDER}"
    r"|\border (?:of|in) (?:\w+ ){0,4}(?:output|answer|result)\w* (?:\w+ ){0,5}does(?: not|n't) matter"
    rf"|\b{_GIVE}\b.{{0,160}}\border does(?: not|n't) matter"
)
_ANY_ANSWER = re.compile(
    rf"\b{_GIVE} any(?: (?:one|of|such|valid|possible|correct|suitable|optimal|solution|answer)\b|[.,)]|$)"
    rf"|\b(?:multiple|several|many|more than one)\b.{{0,160}}\b(?:{_GIVE}|find|choose) any\b(?! order)"
    r"|\bany (?:of them|one|(?:\w+ ){0,2}(?:answer|solution|output)) (?:will be|is|would be) "
    r"(?:accepted|acceptable|considered correct)"
)
_INTERACTIVE = re.compile(
    r"\bthis is an interactive (?:problem|task)|\b(?:problem|task) is interactive"
    r"|^[-# ]{0,9}interaction(?: protocol)?[-: ]{0,9}$",
    re.IGNORECASE | re.MULTILINE,
)
_DRAWING = re.compile(r"\b(?:pyramid|cent(?:e?red)|aligned|justified|indent\w*|leading spaces|ascii art)\b")
_SEVERAL_CASES = re.compile(r"\b(?:each|every) (?:test|query|data ?set)|\bnumber of (?:test|queries)")
_RETURNS_LIST = re.compile(
    r"-> ?(?:typing\.)?list\b|:rtype: list|\breturns? (?:\w+ ){0,3}(?:list|array) (?:of|with|containing)\b"
    r"|\breturns? (?:\w+ ){0,5}(?:a|an) (?:\w+ )?(?:list|array)\b"
)


@lru_cache(maxsize=256)
def _sentences(question: str) -> list[str]:
    text = unicodedata.normalize("NFKC", question[:_MAX_STATEMENT]).lower().replace("−", "-")
    return [" ".join(part.split()) for part in _SENTENCE_END.split(_MARKUP.sub("", text))]


def _says(pattern: re.Pattern[str], question: str) -> str | None:
    """The words that state this, unless they are denied."""
    for sentence in _sentences(question):
        if (found := pattern.search(sentence)) and not _DENIED.search(sentence[: found.start()][-60:]):
            return found[0]
    return None


@lru_cache(maxsize=256)
def leniency_of(question: str) -> Leniency:
    tolerance, relative = None, False
    for sentence in _sentences(question):
        if _ABOUT_ERROR.search(sentence) and (number := _SMALL_NUMBER.search(sentence)):
            stated = 10.0 ** -int(number[1]) if number[1] else float(number[2])
        elif places := _PLACES.search(sentence):
            stated = 10.0 ** -int(places[1])
        else:
            continue
        if stated < 1:
            tolerance, relative = min(stated, tolerance or 1), relative or "relative" in sentence
    flags = (_ANY_CASE, _ANY_ORDER, _SEVERAL_CASES, _DRAWING)
    return Leniency(tolerance, relative, *(bool(_says(pattern, question)) for pattern in flags))


def is_interactive(question: str) -> bool:
    return bool(_INTERACTIVE.search(_MARKUP.sub("", question[:_MAX_STATEMENT])))


def allows_any_answer(question: str) -> str | None:
    """The words with which the statement allows more than one answer."""
    return _says(_ANY_ANSWER, question)


def asks_for_a_list(question: str) -> bool:
    return bool(_says(_RETURNS_LIST, question))
