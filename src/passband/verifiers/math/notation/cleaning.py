"""Bringing the many ways to write maths, and the damage that data sets do to it, to one form of LaTeX."""

import re
import unicodedata

from passband.verifiers.math.notation.chinese import in_english, is_chinese
from passband.verifiers.math.notation.spelled import in_digits

_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿⁱ", "₀₁₂₃₄₅₆₇₈₉ₙ"
_UNICODE = re.compile(f"([{_RAISED}]+)|([{_LOWERED}]+)|([¼-¾⅐-⅞])|([ℝℤℕℚℂ])|(º)|([①-⑨](?:[ ,，、]?[①-⑨])*)")
_DECORATION = re.compile(
    r"\\(?:left|right|[bB]igg?[lrm]?|middle|mathopen|mathclose|displaystyle|textstyle|limits|boxed|fbox|mathbf|boldsymbol|bm|"
    r"mathit|underline|vec|rm|bf)(?![a-zA-Z])(?:(?<=left|ight)\.)?|\\phantom\s*(?:\{[^{}]*\}|.)|"
    r"\\overrightarrow(?=\{[a-z]\})|\\color\{\w*\}|\\textcolor\{\w*\}|(?<!\\)\\[()\[\]!]|(?<!\\)\$|\b(?:np|math)\.(?=[a-z])|`|(?<=[\d}])\.(?=[/*)\]])"
)
_SPACE = re.compile(r"(?<!\\)\\[,;: ]|~|\\hspace\{[^{}]*\}")
_TILDE = re.compile(r"^\s*~(?=\d)|(?<=\d)~(?=[^\W\d])")
"""Before a number it means "about", and before a unit it is a space. Between numbers it is a range."""
_DEGREES = re.compile(r"(?:\{\s*\})?\^\s*(?:\{\s*(?:\\circ|o|∘)\s*\}|\\circ|o\b|∘)|\\(?:text)?degree")
_TEXT = re.compile(
    r"\\(?:text(?:bf|it|rm|normal|sf|tt)?|mbox|mathrm|mathsf|operatorname|emph)\s*\{([^{}]*)\}"
)
_TEXT_COMMAND = re.compile(r"\\(?:text[a-z]{0,2}|mathrm|mbox)\s*(?=\{)")
_SPARE_BACKSLASH = re.compile(r"\\(?=\\[a-z]{2}|[-\d])")
_PRICE = re.compile(r"\$(?=[\d.])")
_UNIT_WITH_POWER = re.compile(r"\\(?:mathrm|text)\{([^{}]*)(\^\{-?\d\})\s*\}")
_JOINED_THOUSANDS = re.compile(r"(?<=\d)(?:(?<!(?<![\d.])0)\{,\}|,\\!\s*|\\,)(?=\d{3}(?!\d))")
_RAISED_ORDINAL = re.compile(r"(?<=\d)\^\{(?:\\\w+\{ ?(st|nd|rd|th)\}|(st|nd|rd|th))\}")
_JOINT = r"[,;∪∩∖\ue000\ue001]|\\(?:cup|cap|setminus)|\b(?:U|or|and)\b"
_OPENS_OUTWARD = re.compile(rf"((?:^|[=∈]|\\in|{_JOINT}) *)\](?= *[-+\w\\∞√])")
_CLOSES_OUTWARD = re.compile(rf"(?<=[\w}})∞ ])\[(?= *(?:\.?$|{_JOINT}))")
_SYSTEM = re.compile(r"\$?\\begin\{(cases|aligned|align\*?)\}(.*)\\end\{\1\}\$?", re.DOTALL)
_BRACED_ARRAY = re.compile(r"\\left\\\{\s*\\begin\{array\}\{\w*\}(.*?)\\end\{array\}\s*\\right\.?", re.DOTALL)
_PIECE = re.compile(r"(?:(?!\\[lg]e[qs ])[^=<>&])+&(?!\s*[=<>])")
_MODULUS = re.compile(r"\((?:\\b?mod|mod|\\\w+\{ ?mod ?\})[\\ ,]*(\w+) ?\)")
_PART = re.compile(
    r"(?:^|[,;]|(?<=[ }]))(?:\\?\s|\\q?quad){0,4}(?:\\text\w*\{ ?)?\(?([a-e]|i{2,3}|iv|i|(?<=\()[1-5])\)(?: ?\} ?|\\? )"
)
_NUMBERINGS = ("a b c d e ", "i ii iii iv ", "1 2 3 4 5 ")
_MAPS_TO = re.compile(r"(?:([a-z]) ?(?::|\\colon) *)?\b([a-z]) ?(?:\\(?:long)?mapsto|↦)")
_EXTREME = re.compile(
    r"(?:\\text\{ ?|\b[a-zA-Z]_\{\\?|\\|\b)(max|min)(?:imum)?(?: value)? ?\}? ?(?:=|(?<=[m} ])(?=-?\d))"
)
_CHOOSE = re.compile(r"(?<![A-Za-z])(?:C_(\w|\{[^{}]+\})\^|(?:^|\{\})\^(\w|\{[^{}]+\}) ?C_)(\w|\{[^{}]+\})")
_TRANSPOSED = re.compile(r"(?<=[)\]])\^(?:T|\\top|\{(?:T|\\top)\})$")
_RUPEES = re.compile(r"(?:\\text\{ ?Rs\.? ?\}|\bRs\.?)(?=[\\ ,]*\d)")
_NEXT_EQUATION = re.compile(r"(?<=[\w})])\s*(?:\\q?quad|\n)\s*(?=[a-zA-Z](?:_\w)? ?=)")
_UNIT_SIGN = re.compile(
    r"(?<=[\d ,;~])(?:(¢)|(€$)|((?<=\d)\\\$$)|((?<=[ ,;~])(?:\\Omega|Ω)$)|"
    r"(\\AA\b|Å)|((?:\\mu|μ) ?(?:\\\w+\{m\}|(?<=μ)m)$))"
)
_UNIT_SIGNS = ("", "cents", "euros", "dollars", "ohms", "angstroms", "micrometers")
# JSON reads the \f of an unescaped \frac as a form feed, and many data sets were written that way.
_SWALLOWED = re.compile(r"\x08(?=egin|inom|eta)|\t(?=ext\b|imes\b|heta\b|an\b)|\f(?=rac)|\r(?=ight\b|ho\b)")
_HTML = re.compile(r"<su([pb])>([^<]*)</su[pb]>")
_TIMES = re.compile(r"(?<=[\d)]) [xX] (?=\d)")
_THOUSANDS = re.compile(
    r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:(?:,\d{3})+(?!,?\d)|(?: \d{3})+(?![\d/]))|\\\{|\\\}|[(\[)\]]"
)
_DECIMAL_COMMA = re.compile(
    r"(?<![\d.])(?![1-9]\d{0,2},\d{3}(?!\d))(\d{1,3}(?:\.\d{3})+|\d+),(?=\d)(?!0(?!\d)|\d+\.\d)"
)
_BRACKETED_COMMA = re.compile(r"(?:[(\[\]⟨]|\\\{|\\langle)[^()]*,|^\$?\{")
ENTER, LEAVE = "\ue000", "\ue001"
"""These stand around what LaTeX set as text."""


def cleaned(text: str) -> str:
    if not text.isprintable():
        text = _SWALLOWED.sub(lambda match: "\\" + "btnfr"["\b\t\n\f\r".index(match[0])], text)
    if "<su" in text:
        text = _HTML.sub(lambda match: f"{'^' if match[1] == 'p' else '_'}{{{match[2]}}}", text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _UNICODE.sub(_as_latex, text))
        text = in_english(text) if is_chinese(text) else text
    if text.count("$") == 1 and "\\$" not in text:
        text = _PRICE.sub(r"\\$", text)
    if "\\" in text:
        text = _with_backslashes_mended(text)
    if "begin" in text:
        text = _BRACED_ARRAY.sub(r"\\begin{cases}\1\\end{cases}", text)
        if (system := _SYSTEM.fullmatch(text)) and not _PIECE.match(system[2]):
            text = system[2].replace("&", "").strip().removesuffix("\\\\")
    if "Rs" in text:
        text = _RUPEES.sub("₹", text)
    if "mod" in text:
        text = _MODULUS.sub(r"\\pmod{\1}", text)
    if ")" in text[:20] and _PART.match(text):
        text = _with_named_parts(text)
    if "mapsto" in text or "↦" in text:
        text = _MAPS_TO.sub(lambda match: f"{match[1] or 'f'}({match[2]}) =", text)
    if "max" in text and "min" in text:
        text = _EXTREME.sub(r" \1imum = ", text)
    if "C_" in text:
        text = _CHOOSE.sub(_as_binomial, text)
    if "^" in text and "," in text:
        text = _TRANSPOSED.sub("", text)
    if text.count("=") > 1:
        text = _NEXT_EQUATION.sub(", ", text)
    text = _UNIT_SIGN.sub(_unit_in_words, text)
    if "{,}" in text or "\\" in text:
        text = _JOINED_THOUSANDS.sub("", text).replace("{,}", ".")
    if "^{" in text:
        text = _RAISED_ORDINAL.sub(r"\1\2", text)
    text = _DECORATION.sub("", _DEGREES.sub("°", text.replace("^{\\prime}", "'").replace("{:}", ":")))
    if "\\" in text:
        text = _UNIT_WITH_POWER.sub(r"\\mathrm{\1}\2", text)
        text = _TEXT.sub(rf"{ENTER}\1{LEAVE}", _SPACE.sub(" ", text))
        # What is left holds braces of its own, as in \mathrm{m^{2}}.
        text = _TEXT_COMMAND.sub(" ", text)
    elif "~" in text:
        text = _TILDE.sub(" ", text)
    if "[" in text or "]" in text:
        # In much of Europe, the bracket at an interval's open end points outward: ]0, 1[.
        text = _CLOSES_OUTWARD.sub(")", _OPENS_OUTWARD.sub(r"\1(", text))
    return _TIMES.sub(" * ", in_digits(text))


def _with_named_parts(text: str) -> str:
    """`(i) 5 (ii) 7` is `a = 5, b = 7`, so that parts match by their place however they are numbered."""
    _, *pieces = _PART.split(text)
    labels, parts = " ".join(pieces[::2]) + " ", pieces[1::2]
    if len(parts) < 2 or not any(numbering.startswith(labels) for numbering in _NUMBERINGS):
        return text
    return ", ".join(f"{name} = {part}" for name, part in zip("abcde", parts, strict=False))


def _as_binomial(match: re.Match[str]) -> str:
    """`C_5^2` counts choices, but `C_1^2` is the square of a constant."""
    total, chosen = (part.strip("{}") for part in (match[1] or match[2], match[3]))
    return match[0] if total in ("0", "1", "2") else f"\\binom{{{total}}}{{{chosen}}}"


def _with_backslashes_mended(text: str) -> str:
    r"""Data sets that were escaped once too often, or once too little, have \\frac, or rows that end in one \."""
    if "matrix}" not in text and "\\begin" not in text:
        return _SPARE_BACKSLASH.sub("", text)
    return (
        text if "\\\\" in text else re.sub(r"\\(?=[-\d])|(?<=[\d}])(?<!matrix\})(?=\\frac)", r"\\\\ ", text)
    )


def _unit_in_words(match: re.Match[str]) -> str:
    return f" {ENTER}{_UNIT_SIGNS[match.lastindex or 0]}{LEAVE}"


def _as_latex(match: re.Match[str]) -> str:
    plain = unicodedata.normalize("NFKC", match[0])
    if match[3]:
        return "\\frac{{{}}}{{{}}}".format(*plain.split("⁄"))
    if match[4]:
        return f"\\mathbb{{{plain}}}"
    if match[6]:
        return ", ".join(re.findall(r"\d", plain))
    return "°" if match[5] else f"{'^' if match[1] else '_'}{{{plain}}}"


def with_decimal_points(text: str) -> str | None:
    """The text with its commas read as decimal commas, if none of them can group thousands or part a tuple."""
    commas = text.count(",")
    # Where the decimal comma is in use, semicolons part the items.
    if ";" not in text and (commas > 1 or _BRACKETED_COMMA.search(text)):
        return None
    changed, count = _DECIMAL_COMMA.subn(lambda match: f"{match[1].replace('.', '')}.", text)
    return changed if count == commas else None


def without_separators(text: str) -> str:
    depth = 0

    def joined(match: re.Match[str]) -> str:
        nonlocal depth
        found = match[0]
        if not found[0].isdigit():
            depth += 1 if found[-1] in "([{" else -1
        elif depth <= 0 or ",0" in found or ", " in text:
            return found.replace(",", "").replace(" ", "")
        return found

    return _THOUSANDS.sub(joined, text)
