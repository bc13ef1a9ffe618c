"""What the rules count in a text: words, sentences, paragraphs and its language."""

import re

LANGUAGES = frozenset(
    "af ar bg bn ca cs cy da de el en es et fa fi fr gu he hi hr hu id it ja kn ko lt lv mk ml mr ne nl no pa pl pt "  # noqa: SIM905
    "ro ru sk sl so sq sv sw ta te th tl tr uk ur vi zh".split()
)
"""Those that IFEval's own detector knows. Among more, a text is more often taken for a neighbouring language."""

_WORD = re.compile(r"\w+(?:[-'’]\w+)*")
_SENTENCE_END = re.compile(r"""(?<![.!?])([.!?]++)["'”’)\]]*+(?=\s)|[。！？]+""")
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:mrs?|ms|dr|prof|st|jr|sr|vs|inc|ltd|co|corp|(?:[a-z]\.)+[a-z]|[b-hj-z])\Z", re.IGNORECASE
)
_NEXT_CHARACTER = re.compile(r"\s*(\S?)")


def words(text: str) -> list[str]:
    """Without punctuation. A hyphenated word or a contraction is one word."""
    return _WORD.findall(text)


def sentences(text: str) -> list[str]:
    """A stop ends no sentence after an abbreviation or an initial, nor after a number or in an ellipsis if lower
    case follows. A line break ends none, as in IFEval.
    """
    found, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        at, following = end.start(), _NEXT_CHARACTER.match(text, end.end())
        if end[1] == "." and _ABBREVIATION.search(text, max(0, at - 12), at):
            continue
        is_unsure = end[0].startswith("..") or (end[1] == "." and text[at - 1 : at].isdigit())
        if not (is_unsure and following and following[1].islower()):
            found.append(text[start : end.end()])
            start = end.end()
    return [sentence.strip() for sentence in (*found, text[start:]) if _WORD.search(sentence)]


def parts(text: str, divider: str) -> list[str]:
    """What stands between dividers. A divider may open or close the text; two in a row leave no parts at all."""
    found = [part.strip() for part in text.split(divider)]
    return list(filter(None, found)) if all(found[1:-1]) else []


def occurrences(text: str, phrase: str) -> int:
    """In any case, and also inside longer words."""
    return text.lower().count(phrase.lower())


def whole_occurrences(text: str, phrase: str) -> int:
    """In any case, as a word of its own."""
    return len(re.findall(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, re.IGNORECASE))


def is_written_in(text: str, language: str) -> bool:
    import py3langid

    likeliest = (found for found, _ in py3langid.rank(text.lower()) if found in LANGUAGES)
    return any(map(str.isalpha, text)) and next(likeliest) == language
