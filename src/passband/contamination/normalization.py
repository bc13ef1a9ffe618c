"""Reducing a text to what it says, whatever way it was typed."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, pairwise
from typing import TypeVar

T = TypeVar("T")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""Chinese and Japanese put no spaces between words, so each character is a token."""

# NFKC alone would turn 2³ into 23 and 1½ into 11/2.
_RAISED = re.compile("([⁰¹²³⁴-⁹⁺⁻ⁿ]+)|([₀-₉]+)|([¼-¾⅐-⅞])")
_TYPOGRAPHY = (
    dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
    | dict.fromkeys("‘’′", "'")
    | dict.fromkeys("“”„«»", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | {"⁄": "/"}
)
_TYPOGRAPHIC = re.compile(f"[{''.join(_TYPOGRAPHY)}]")
_SENTENCE_END = re.compile(
    r"""
    ( [.?!:。]                                                       # first, so that the search skips to it
      (?: ( (?<=[.?!])["')$]* | (?<=[^\W\d]:) ) (?=[^\S\n])
        | (?<=。) | (?<=[?!])(?=[<\[]|[^\x00-\x7f]) | (?<=\.)(?=<) | (?<=[^\x00-\x7f]:) ) )
    (?(2)[^\S\n]+)
    """,
    re.VERBOSE,
)
_LAYOUT = re.compile(
    r"\\(?:begin|end)\{(?![pbv]matrix)[a-z*]+\}(?:\{[lcr|]+\})?|<\|[a-z_]+\|>|</?(?:br|p|em|strong) ?/?>"
)
_BARE_FRACTION = re.compile(r"frac *(\d) *(\d)")
_GROUPED_DIGITS = re.compile(r"(?:\{,\}|,\\! *|\\,)(?=\d{3}(?!\d))")
_POWER = re.compile(r"(?<=[\w)])(?:\*\*| \*\* )(?=[\w(]|-\d)")
_LETTER = rf"[^\W\d_{UNSPACED}]"
_TOKEN = re.compile(
    rf"""
    {_LETTER}{{2,}}(?:-(?={_LETTER}{{2}}))?                         # a word, and a hyphen that joins words
    | {_LETTER}(?:'+(?!{_LETTER})|!)?                               # a variable, with primes or a factorial
    | (?:(?<![\[,])[1-9]\d{{0,2}}(?:,\d{{3}})+(?![\d\]]|,\d)|\d+)   # a number; [100,200] is two of them
      (?:\.\d+)?(?:-(?={_LETTER}{{4}}))?
    | \.(?<![\w.)]\.)\d+
    | \\[a-z]+ | \\\S | [<>!]= | \*\*+
    | !(?<=[\d)!]!) | :(?<=\d:)(?=\d)                               # a factorial, a ratio
    | [^\s.,;:?!"'`$]
    """,
    re.VERBOSE,
)

_FONTS = word_set(
    r"\text \textbf \textit \textrm \textnormal \emph \mathrm \mathbf \mathit \mathbb \mathcal \mathsf "
    r"\boldsymbol \bold \mbox \operatorname"
)
_SILENT = word_set(
    r"\left \right \big \bigg \bigl \bigr \displaystyle \textstyle \quad \qquad \limits \rm \bf \it "
    r"\, \; \: \! \( \) \[ \] \$ ~ & 。 、 ¿ ¡ — 「 」 《 》"
)
_SPELLINGS = {
    spelling: token
    for token, spellings in {
        "*": r"\times \cdot \ast × · ⋅ ∗",
        "/": r"\div \over ÷",
        "<=": r"\le \leq \leqslant ≤ ⩽",
        ">=": r"\ge \geq \geqslant ≥ ⩾",
        "!=": r"\ne \neq ≠",
        "<": r"\lt",
        ">": r"\gt",
        "|": r"\mid \vert \lvert \rvert",
        "%": r"\%",
        "_": r"\_",
        "⦃": r"\{ \lbrace",
        "⦄": r"\} \rbrace",
        "\\frac": r"\frac \dfrac \tfrac \cfrac",
        "binom": r"\dbinom \tbinom",
        "mod": r"\pmod \bmod",
        "": r"\ldots \cdots \dots \dotsb \dotsc ⋯",
        "sqrt": "√",
        "infty": "∞",
        "pm": "±",
        "angle": "∠",
        "triangle": "△",
        "in": "∈",
        "cup": "∪",
        "cap": "∩",
        "circ": r"° \degree",
        "pi": "π",
        "alpha": "α",
        "beta": "β",
        "theta": "θ",
        "omega": "ω",
    }.items()
    for spelling in spellings.split()
}


class TokenCache(dict[str, T]):
    """A function of a token, remembered. Looking it up costs less than a call to `functools.cache`."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self.function = function

    def __missing__(self, token: str) -> T:
        if len(self) > 200_000:
            self.clear()
        value = self.function(token)
        if len(token) <= 40:
            self[token] = value
        return value


def digest(text: str) -> int:
    """A 64-bit hash that is the same in every process."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


def exact_form(text: str) -> str:
    """The text after Unicode and whitespace normalisation."""
    return " ".join(_unicode_form(text).split())


def normalized_form(text: str) -> str:
    """The text without case, punctuation or formatting. Signs, operators and brackets stay."""
    return " ".join(chain.from_iterable(sentences_of(text)[1]))


def sentences_of(text: str) -> tuple[str, list[list[str]]]:
    """The text with one sentence on each line, and each line's tokens."""
    # Several stages read each row of a chunk. Long texts would make the cache too large.
    return _recent_sentences(text) if len(text) < 2000 else _sentences(text)


def _sentences(text: str) -> tuple[str, list[list[str]]]:
    lines = _SENTENCE_END.sub(lambda end: end[1] + "\n", _unicode_form(text))
    return lines, tokens_by_line(lines)


_recent_sentences = lru_cache(maxsize=2048)(_sentences)


def tokens_by_line(text: str) -> list[list[str]]:
    """The words, numbers and symbols of a text in Unicode's normal form, in one spelling each."""
    text = text.casefold()
    if "\\" in text or "<" in text or "{" in text or "}" in text:
        text = _GROUPED_DIGITS.sub(",", _BARE_FRACTION.sub(r"frac{\1}{\2}", _LAYOUT.sub(" ", text)))
        if "\\" in text or "^" in text or "_{" in text:
            text = text.replace("_{}", "").replace("^{}", "")
        else:
            text = text.replace("{", "⦃").replace("}", "⦄")
        text = text.replace("^\\circ", "°").replace("^{\\circ}", "°")
        text = text.replace("\\\\", " ⏎ " if "matrix}" in text else " ")
    if "**" in text:
        text = _POWER.sub("^", text)
    grouped = "\\" in text or "{" in text or ")" in text
    # But for LaTeX's own space, no token spans a space. So what stands between two is tokenized only once.
    lines = text.replace("\\ ", " ").split("\n")
    tokens = [list(chain.from_iterable(map(_WORDS.__getitem__, line.split(" ")))) for line in lines]
    return _regrouped(tokens) if grouped else tokens


def _unicode_form(text: str) -> str:
    if text.isascii():
        return text
    if not unicodedata.is_normalized("NFKC", text):
        text = _RAISED.sub(lambda m: f"^{{{m[1]}}}" if m[1] else f"_{{{m[2]}}}" if m[2] else f" {m[3]}", text)
        text = unicodedata.normalize("NFKC", text)
    return _TYPOGRAPHIC.sub(lambda mark: _TYPOGRAPHY[mark[0]], text)


def _spell(token: str) -> str:
    if token in _SPELLINGS:
        return _SPELLINGS[token]
    if token in _SILENT or token.startswith("**"):
        return ""
    if token in _FONTS:
        return "\\font"
    if token[0] == "\\" and token[1:].isalpha():
        return token[1:]
    if len(token) > 1:
        token = token.removesuffix("-")
    if token[-1].isdecimal():
        whole, _, decimals = token.replace(",", "").partition(".")
        return f"{whole or 0}.{decimals.rstrip('0')}".removesuffix(".")
    return token


_SPELLED = TokenCache(_spell)
_WORDS = TokenCache(lambda word: tuple(filter(None, map(_SPELLED.__getitem__, _TOKEN.findall(word)))))


_STRUCTURE = frozenset(["\\frac", "\\font", "(", "{", ")", "}"])


def _regrouped(lines: list[list[str]]) -> list[list[str]]:
    """Write LaTeX's groups as plain text would: `\\frac{a+b}{2}` becomes `(a+b)/2`, and `x^{2}` `x^2`."""
    out: list[str] = []
    opened: list[tuple[int, str]] = []
    command, ends = "", [0]
    for line in lines:
        for token in line:
            if token not in _STRUCTURE:
                out.append(token)
                if command == "\\frac":
                    out.append("/")
                command = ""
            elif token in "({":
                opened.append((len(out), command))
                out.append("(")
                command = ""
            elif token not in ")}":
                command = token
            elif not opened:
                # The option "A)" is the option "(A)".
                out.append("" if out and len(out[-1]) == 1 and out[-1].isalpha() else ")")
            else:
                start, owner = opened.pop()
                inside = len(out) - start - 1
                if owner == "\\font" or inside == 1 or (inside == 0 and token == "}"):
                    out[start] = ""
                else:
                    out.append(")")
                if owner == "\\frac":
                    out.append("/")
        out.append("")  # a line break counts towards a group's size
        ends.append(len(out))
    return [list(filter(None, out[start:stop])) for start, stop in pairwise(ends)]
