"""Whether a sentence gives a word or a name as its answer, and does not just mention it."""

import re

from passband.verifiers.math.notation.units import is_plural, stems

_WORD = re.compile(r"[^\W_]+")
_COMMAND = re.compile(r"\\[a-zA-Z]+|['’]s\b")
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_PREAMBLE = re.compile(
    r"^\W*(?:[\w ]{1,30}:\**|(?:Since|Comparing|After|Based on|Because|As|Looking) [^,]*,) "
)
_POINT = re.compile(
    r"(Yes|No), .*|(?!(?:It|There|He|She|They|This|That|We|One)\b)([A-Z][a-z]+) "
    r"(?:will|wins|can|has)\b(?!.*\b(?:not|no)\b).*"
    r"|The .* (?:is|are) (?:an? )?([a-z]+)"
)
_ASKED_NOUN = re.compile(r"\b(?:which|(?:type|kind|shape) of(?: the)?) (?!not\b)([a-z]{3,})")
_ONLY_WORDS = re.compile(r"(?:\\text|[A-Za-z{} .$])+")
_OPENERS = frozenset({"therefore", "thus", "so", "hence", "the", "a", "an", "finally", "then", "answer"})
_CONNECTIVES = frozenset(
    {"or", "and", "nor", "than", "not", "never", "neither", "either", "maybe", "t", "perhaps"}
)
_CLAUSES = frozenset(
    {"when", "after", "because", "since", "with", "at", "as", "for", "by", "in", "which", "than"}
)
_NOT_NOUNS = (
    "is|are|was|were|has|have|will|in|on|at|to|from|per|each|left|after|before|now|so|that|if|but|by|as|for|with|"
    "when|because|since|than|and|or|remains?|remaining|altogether|times|this|not|above|below|over|"
    "once|unless|until|while|across|between|among|during|he|she|it|they"
)
_NOUN_PHRASE = re.compile(rf"(?:[*$]|\\\))*(?! of\b)((?: (?!(?:{_NOT_NOUNS})\b)[a-z-]+\b){{1,4}})")
_OPPOSED = (
    {"less", "fewer", "least", "fewest"},
    {"shorter", "shortest"},
    {"smaller", "smallest"},
    {"slower", "slowest"},
)


def words_of(text: str) -> list[str]:
    return _WORD.findall(_COMMAND.sub(" ", text))


def with_noun(value: str, text: str, prompt: str) -> str:
    """`6 (red apples)`, if that is how the end of the text goes on from its last 6, and the prompt has apples.

    A word that the prompt never uses is far more often a synonym or a verb than another thing.
    """
    place = text.rfind(value, -300)
    if place >= 0 and value[-1:].isdigit() and (following := _NOUN_PHRASE.match(text, place + len(value))):
        words = following[1].split()
        if not stems(filter(is_plural, words)).isdisjoint(stems(_WORD.findall(prompt[-2000:].lower()))):
            return f"{value} ({' '.join(words)})"
    return value


def sums_up(answer: str, gold: str) -> bool:
    """Whether a short answer is the point of a gold that is a sentence: its yes or no, its name, or its complement."""
    if not (said := " ".join(words_of(answer)).lower()):
        return False
    sentence = " ".join(_COMMAND.sub(" ", gold).strip("{} .").split())
    point = _POINT.fullmatch(sentence)
    return point is not None and said in (" ".join(words_of(part or "")).lower() for part in point.groups())


def same_but_for_noun(answer: str, gold: str, question: str) -> bool:
    """`first` and `the first player` are the same answer to "Which player wins?"."""
    if not (nouns := set(_ASKED_NOUN.findall(question[-300:].lower()))):
        return False
    ours, theirs = ([word.lower() for word in words_of(text)] for text in (answer, gold))
    if nouns.isdisjoint(ours + theirs) or not all(map(_ONLY_WORDS.fullmatch, (answer, gold))):
        return False
    ours, theirs = ([word for word in words if word not in {*nouns, "the"}] for words in (ours, theirs))
    return ours == theirs != []


def asserts(sentence: str, gold: str, prompt: str) -> bool:
    """True if the gold is the sentence's subject or its complement, with no rival and no denial."""
    wanted = [word.lower() for word in words_of(gold)]
    wanted = wanted[len(wanted) > 1 and wanted[0] in ("the", "a", "an") :]
    sentence = _PREAMBLE.sub("", sentence)
    written = words_of(sentence)
    words = [word.lower() for word in written]
    start = next((i for i in range(len(words)) if words[i : i + len(wanted)] == wanted), None)
    if start is None or not wanted:
        return False
    end = start + len(wanted)
    before, after = words[:start], words[end:]
    if wanted in (["yes"], ["no"]):
        stands_alone = re.search(rf"\b{wanted[0]}\b\W*(?:[,.!;:*]|$)", sentence.lower())
        return (
            bool(stands_alone)
            and _OPENERS.issuperset(before)
            and {"yes", "no"}.isdisjoint(after[:3])
            and after[:1] not in (["or"], ["maybe"])
        )
    clause_end = next((i for i, word in enumerate(after) if word in _CLAUSES), len(after))
    if not _CONNECTIVES.isdisjoint(before[-4:] + after[:clause_end]) or "or" in words:
        return False
    asked = set(words_of(prompt.lower()))
    if any(not group.isdisjoint(after[:clause_end]) and group.isdisjoint(asked) for group in _OPPOSED):
        return False
    if any([word.lower() for word in words_of(bold)] == wanted for bold in _BOLD.findall(sentence)):
        return len(_BOLD.findall(sentence)) == 1 or _OPENERS.issuperset(before)
    if _OPENERS.issuperset(before):
        # "Ann, Bob" is a list of guesses, and "Ann has more" is an answer.
        rival = any(word.istitle() for word in written[end : end + clause_end][:1]) and after[:1] != ["i"]
        listed = re.search(
            rf"{re.escape(wanted[-1])}\W*[,/;] ?(?!who|which|because|since|as|with|at)\w", sentence.lower()
        )
        return not rival and not listed and (not after or written[start].istitle() or clause_end == 0)
    listed = re.search(rf"[,/;]\W*{re.escape(wanted[0])}", sentence.lower()) if len(before) < 6 else None
    return (
        clause_end == 0
        and not listed
        and len(before) > 1
        and (before[-1] not in _CLAUSES or before[-1] == "in")
    )
