"""Finding the sentence in which a response gives its answer."""

import re
from typing import NamedTuple

REACH = 1500
"""Characters at the end of a response in which its conclusion is sought."""

CORRECTION = re.compile(
    r"\b(?:wait|mistake|miscalculat\w+|error|incorrect|wrong|oops|actually|correction|corrected|reconsider\w*|"
    r"recalculat\w+|re-?evaluat\w+|scratch that|on second thought|i mean|not (?:right|correct))\b"
)
RETRACTION = re.compile(
    r"\b(?:that|this|which|it|answer)(?:'s|’s| is| was| seems| looks| can't be| cannot be) "
    r"(?:wrong|incorrect|not (?:right|correct|the answer))|^\W*is (?:wrong|incorrect|not (?:right|correct|the answer))"
    r"|\bi (?:made a mistake|was wrong|(?:do not|don't) know|give up)|\bcannot be determined"
)
_BREAK = re.compile(
    r"\n\s*|(?<=[.?!。])(?!(?<=[\d)]!)\s[^A-Z])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bM[r]s\.)(?<!\bMs\.)(?:\*\*)?\s+(?=[^a-z\s=])"
)
_DISPLAY = re.compile(r"\\\[.{0,400}?\\\]|\$\$.{0,400}?\$\$|\\begin\{\w?matrix\}.{0,400}?\\end", re.DOTALL)
_STATEMENT = re.compile(
    r"[*_]{0,2}(?: to (?:the|this|your) \w+| here| choice)?(?:\s*[:=：]|(?P<verb> (?:is|are|(?:should|must|would|will|could|might|may)(?: also)? be))\b[*_]{0,2}:?"
    r"|[*_ ]*\n)(?:\*\*(?=\s))?\s*"
)
_ANY_ANSWER = re.compile(r"(?:(?:[Ee]ach|every|per|an?) (?:correct |right )?|(?:[Ii]ncorrect|[Ww]rong) )$")
_SHORT_LABEL = re.compile(r"(?:^|\n)(?:A|Ans|Result|Final result):[ \t]*([^\n]{1,200})\s*$")
_NOT_A_CONCLUSION = re.compile(
    r"\W*(?:let|suppose|assume|try|first|next|to (?:find|solve|check|verify)|we (?:need|want|must|are given|know)|"
    r"i (?:need|will|'ll)|hmm|wait|step \d|check|find|compute|calculate|determine|evaluate|simplify|solve|what|how)\b"
)
_DANGLING = re.compile(
    r"(?:[-+=/×,:;({\\^]|(?<!\*)\*|\b(?:and|or|but|the|an?|of|to|is|are|so|then|that|which|with|for|by|we|if|let|me|has|"
    r"have|plus|minus|times|because|now|wait))$"
)
_CONCLUDES = re.compile(r"\W*(?:therefore|thus|hence|so|in conclusion|finally)\b")


class Statement(NamedTuple):
    """What follows "the answer is" or "Answer:"."""

    start: int
    end: int
    text: str
    direct: bool
    """After "the answer is" the value must come at once. After a label a whole sentence may follow."""


def split_sentences(text: str) -> list[str]:
    if "\n" in text:
        if "\\" in text or "$$" in text:
            text = _DISPLAY.sub(lambda display: " ".join(display[0].split()), text)
        # A line that ends in a colon or a verb runs on into the next.
        text = re.sub(r"(?:(?<=:)|(?<= is)|(?<= are)|(?<= or)|(?<=:\*\*))[ \t]*\n\s*|\n\s*(?==)", " ", text)
    return [sentence for part in _BREAK.split(text) if (sentence := part.strip())]


def statements(text: str, limit: int = 6) -> list[Statement]:
    """The last few, in order of position."""
    found: list[Statement] = []
    at = len(text)
    for _ in range(4 * limit):
        at = max(text.rfind("nswer", 0, at), text.rfind("NSWER", 0, at))
        if at < 0 or len(found) == limit:
            break
        if _ANY_ANSWER.search(text, max(0, at - 20), max(0, at - 1)):
            continue
        if match := _STATEMENT.match(text, at + 5 + text.startswith("s", at + 5), at + 200):
            line = text[match.end() : match.end() + 600]
            if sentences := split_sentences(line):
                end = (
                    match.end()
                    + line.find(tail := sentences[0].split()[-1], len(sentences[0]) - len(tail))
                    + len(tail)
                )
                found.append(Statement(at - 1, max(end, match.end()), sentences[0], bool(match["verb"])))
    if ":" in text[-210:] and (label := _SHORT_LABEL.search(text, max(0, len(text) - 220))):
        found.insert(0, Statement(label.start(), label.end(), label[1], False))
    return found[::-1]


def is_cut_off(text: str) -> bool:
    """Whether the text stops in the middle of a sentence or a formula."""
    end = text[-300:].rstrip()
    line = end.rpartition("\n")[2]
    return (
        bool(_DANGLING.search(line[-12:]))
        or line.count("{") > line.count("}")
        or line.count("\\(") > line.count("\\)")
    )


def is_open_ended(text: str) -> bool:
    """Whether the text ends with no full stop and no closing mark."""
    return text.rstrip()[-1:].isalnum() or is_cut_off(text)


def concludes(sentence: str) -> bool:
    return bool(_CONCLUDES.match(sentence.lower()))


def may_conclude(sentence: str, prompt: str) -> bool:
    """A question, a plan, or a sentence copied from the prompt gives no answer."""
    if sentence.rstrip("* ").endswith("?") or _NOT_A_CONCLUSION.match(sentence.lower()):
        return False
    return not (sentence.count(" ") > 2 and sentence.rstrip(".") in prompt)
