"""Sentences, and the cues that tell a conclusion from a plan, a draft or a correction.

The patterns for cues expect lower case.
"""

import re
from typing import NamedTuple

CLOSING = " \n.$\\)]*}"
"""What may close the formula and the sentence around an answer."""

_GIVES_UP = (
    r"\bi (?:(?:do not|don't) know|give up|(?:cannot|can't|am not able to) (?:determine|solve|answer))"
)
_FALSE = r"(?:wrong|incorrect|not (?:right|correct|the answer))"
CORRECTION = re.compile(
    r"\b(?:wait|mistake|miscalculat\w+|error|oops|actually|correction|corrected|reconsider\w*|recalculat\w+|"
    rf"re-?evaluat\w+|scratch that|on second thought|i mean|{_FALSE})\b"
)
_RETRACTION = re.compile(
    rf"\b(?:that|this|which|it|answer)(?:'s|’s| is| was| seems| looks| can't be| cannot be) {_FALSE}"
    rf"|^[^a-z]*is {_FALSE}|\bi (?:made a mistake|was (?:wrong|mistaken))|{_GIVES_UP}"
    r"|\bcannot be determined|\bnot enough information"
    r"|\bthat(?:'s| is| was) (?:not it|a mistake|an error)(?:[.,!]|$)|\bon second thought,? no\b"
    r"|(?:(?:^\W*|\b(?:but|however|wait|hmm|no),? )(?:that|this|it)|\bwhich) can(?:no|')t be (?:right|correct|true)\b"
    r"|(?:\b(?:but|however),? |^\W*)(?:that|this)(?: (?:does not|doesn't) work|(?:'s| is) (?:impossible|absurd)"
    r"| (?:is|gives|leads to) a contradiction)(?! (?:to|for|with|in|using)\b)"
    r"|\bi (?:take (?:that|this|it) back|retract|withdraw)|\bjust kidding"
    r"|(?:^\W*|, )(?:never ?mind|(?:scratch|ignore|disregard|forget) (?:that|this)(?: answer)?)(?:[,.!:;]|$)"
)
_TURNS_BACK = re.compile(
    r"\b(?:wait|oops|reconsider|scratch that|on second thought|i made (?:a mistake|an error))\b"
    r"|(?:^|[.\n])\W*(?:actually|correction)\b"
)
_BUT = ("but", "however", "no", "hmm", "wait", "oh", "actually", "sorry", "i ", "that", "just", "on second")
_RETRACTION_HINT = re.compile(
    "wrong|incorrect|not |n't |mistake|give up|impossible|absurd|contradiction|back|retract|withdraw|kidding|mind"
    "|error|thought|scratch|ignore|disregard|forget"
)
_STOP = re.compile(
    r"([.?!。])(?=[\s*])(?!(?<=[\d)]!)\s[^A-Z])(?:(?<!\b[A-Z]\.)|(?<=option [A-Z]\.))"
    r"(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\bMs\.)"
    r"(?:\*\*)?\s+(?=[^a-z\s=])"
)
_RUNS_ON = (":", ":**", " is", " are", " or")
_DISPLAY = re.compile(r"\\\[.{0,400}?\\\]|\$\$.{0,400}?\$\$|\\begin\{\w?matrix\}.{0,400}?\\end", re.DOTALL)
_STATEMENT = re.compile(
    r"s?[*_]{0,2}(?: to (?:the|this|your) \w+| here| choice)?(?:\s*[:=：]|[*_ ]*\n|"
    r"(?P<verb> (?:is|are|(?:should|must|would|will|could|might|may)(?: also)? be))\b[*_]{0,2}:?)"
    r"(?:\*\*(?=\s))?\s*"
)
_ANY_ANSWER = re.compile(r"(?:\b(?:[Ee]ach|every|per|an?) (?:correct |right )?|(?:[Ii]ncorrect|[Ww]rong) )$")
_SHORT_LABELS = ("A", "Ans", "ANS", "Result", "Final result")
_OPENS_WORK = re.compile(
    r"\W*(?:let|suppose|assume|try|first|we (?:want|are given)|i (?:need|will|'ll)|hmm|wait|check|find|compute|"
    r"determine|evaluate|solve|what|how|"
    r"(to (?:find|solve|get)|next|step \d+|calculate|simplify|we (?:need|must|know)))\b"
)
_RESULT = re.compile(r"(?:=| is| get) [^a-z]*\d")
_LINKING = (
    "and or but the a an of to is are so then that which with for by we if let me has have plus minus times"
)
_DANGLING_WORDS = frozenset({*_LINKING.split(), "because", "now", "wait"})
_DANGLING_SIGNS = (*"+=/×,:;({\\^", " -", " *")
_CONCLUDES = re.compile(r"\W*(?:therefore|thus|hence|so|in conclusion|finally)\b")


class Statement(NamedTuple):
    """What follows "the answer is" or "Answer:"."""

    start: int
    end: int
    text: str
    direct: bool
    """After "the answer is" the value must come at once. After a label a whole sentence may follow."""


def split_sentences(text: str) -> list[str]:
    if "\n" in text and ("\\" in text or "$$" in text):
        text = _DISPLAY.sub(lambda display: " ".join(display[0].split()), text)
    sentences: list[str] = []
    for line in _STOP.sub(lambda stop: stop[1] + "\n", text).split("\n"):
        if not (line := line.strip()):
            continue
        if sentences and (sentences[-1].endswith(_RUNS_ON) or line[0] == "="):
            sentences[-1] += " " + line
        else:
            sentences.append(line)
    return sentences


def last_sentences(text: str, reach: int) -> list[str]:
    """The whole sentences in the last `reach` characters; if there are not two, those in the last 1,500."""
    if len(text) <= reach:
        return split_sentences(text)
    start = len(text) - reach
    # A displayed formula that the cut falls in would lose its opening.
    if (
        "\\" in text[start:]
        and text.find("\\]", start) > 0
        and (opening := text.rfind("\\[", -1500, start)) >= 0
    ):
        start = opening if text.find("\\]", opening) >= start else start
    whole = split_sentences(text[start:])[1:]
    return whole if len(whole) > 1 else split_sentences(text[-1500:])


def statements(text: str, limit: int = 6) -> list[Statement]:
    """The last few, in order of position."""
    found: list[Statement] = []
    label, colon, value = text[-200:].rpartition("\n")[2].partition(":")
    if colon and label in _SHORT_LABELS and value.strip():
        found.append(Statement(len(text) - len(label + colon + value), len(text), value.strip(), False))
    word, at = "NSWER" if text.find("NSWER", -300) >= 0 else "nswer", len(text)
    for _ in range(4 * limit):
        if (at := text.rfind(word, 0, at)) < 0 or len(found) == limit:
            break
        match = _STATEMENT.match(text, at + len(word), at + 200)
        if not match or _ANY_ANSWER.search(text, max(0, at - 20), max(0, at - 1)):
            continue
        rest = text[match.end() : match.end() + 600]
        if sentences := split_sentences(rest):
            last_word = sentences[0].split()[-1]
            end = max(0, rest.find(last_word, len(sentences[0]) - len(last_word))) + len(last_word)
            found.append(Statement(at - 1, match.end() + end, sentences[0], bool(match["verb"])))
    return found[::-1]


def is_cut_off(text: str) -> bool:
    """Whether the text stops in the middle of a sentence or a formula."""
    line = text[-300:].rstrip().rpartition("\n")[2]
    return (
        line.endswith(_DANGLING_SIGNS)
        or (" " in line and line.rpartition(" ")[2] in _DANGLING_WORDS)
        or ("\\" in line and (line.count("{") > line.count("}") or line.count("\\(") > line.count("\\)")))
    )


def is_open_ended(text: str) -> bool:
    """Whether the text ends with no full stop and no closing mark."""
    return text.rstrip()[-1:].isalnum() or is_cut_off(text)


def retracts(lower: str) -> bool:
    return bool(_RETRACTION_HINT.search(lower) and _RETRACTION.search(lower))


def gives_up(lower: str) -> bool:
    return bool(re.search(_GIVES_UP, lower))


def takes_back(tail: str) -> bool:
    """Whether what follows an answer disowns it. A later "which is wrong" is about something else."""
    lower = tail[:300].lower()
    if not _RETRACTION_HINT.search(lower):
        return False
    sentences = [sentence.lower() for sentence in split_sentences(tail[:300].lstrip(CLOSING))]
    return any(retracts(each) for place, each in enumerate(sentences) if place == 0 or each.startswith(_BUT))


def reopens(tail: str) -> bool:
    """Whether what follows an answer shows that it was a draft."""
    return bool(_TURNS_BACK.search(tail[:1500].lower())) or takes_back(tail)


def concludes(sentence: str) -> bool:
    return bool(_CONCLUDES.match(sentence.lower()))


def may_conclude(sentence: str, prompt: str) -> bool:
    """A question, a plan, or a sentence copied from the prompt gives no answer. A step that has a result may."""
    lower = sentence.lower()
    if lower.rstrip("* ").endswith("?"):
        return False
    if (plan := _OPENS_WORK.match(lower)) and not (plan[1] and _RESULT.search(lower)):
        return False
    return not (sentence.count(" ") > 2 and sentence.rstrip(".") in prompt)
