"""One LaTeX formula as MathML, which browsers draw without a script. math-core does the converting."""

import html
import re
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

from markupsafe import Markup
from math_core import LatexError, LatexToMathML

LONGEST_FORMULA = 3000
"""Longer ones are shown as they were written. This also bounds the converter's recursion."""

_CONVERTER = LatexToMathML(
    allow_unreliable_rendering=True,  # only \widetilde and its like, which may come out too narrow
    fancy_error=False,
    # Commands of amsmath and of the Art of Problem Solving's forums that public pools use and math-core lacks.
    macros={
        "equal": "=", "plus": "+", "minus": "-", "allowbreak": "", "dotsb": r"\cdots", "dotsm": r"\cdots",
        "dotsc": r"\ldots", "mbox": r"\text{#1}", "overarc": r"\overparen{#1}",
        "emph": r"\textit{#1}", "substack": r"\begin{subarray}{c}#1\end{subarray}",
    },
)  # fmt: skip

_REWRITES = [
    # To TeX the rest of a line after % is a comment. Here it is nearly always per cent.
    (r"(?<!\\)%", r"\\%"),
    # TeX drops spaces, and would draw the mixed number 3 1/2 as 31/2.
    (r"(?<=\d) +(?=\d+/\d)", r"\\ "),
    # Its \bar is one digit wide, and 0.\bar{142} would seem to repeat the 4.
    (r"\\bar(?=\{\d\d+\})", r"\\overline"),
    # Spacing between lines, which the converter would refuse or print.
    (r"\\renewcommand\{\\arraystretch\}\{[\d.]+\}", ""),
    (r"\\\\\[-?[\d.]+ ?(?:pt|e[mx]|[cm]m|in)\]|\\newline(?![a-zA-Z])", r"\\\\"),
    # Equations get no numbers that the policy did not see.
    (r"\\(begin|end)\{(equation|align|gather|multline)\}", r"\\\1{\2*}"),
    # Layouts that the converter lacks, as the nearest that it has.
    (r"\\(begin|end)\{eqnarray\*?\}", r"\\\1{align*}"),
    (r"@\{(?:\\[,;:! ])?\}", ""),
    (r"\\cline\{[\d-]*\}", r"\\hline "),
    # A slash over a plain bar is hard to see.
    (r"\\not ?(?:\||\{\|\})", r"\\nmid "),
]
_TEXT = re.compile(r"\\(?:text|mbox)\s*\{(?:[^{}]|\{[^{}]*\})*+\}")
_MATHS_IN_TEXT = re.compile(r"(?<!\\)\$([^$]+)(?<!\\)\$|\\\((.+?)\\\)")
# TeX draws 2^10 as 2¹0 and 10^-3 as 10⁻3, which is seldom what was meant. It draws no label and no definition.
_MISLEADING = re.compile(
    r"(?<!\\)[\^_]\d\d|\^\(|\^-\w"
    r"|\\(?:label|(?:eq)?ref|(?:re)?newcommand|providecommand|[gex]?def|let)(?![a-zA-Z])"
)
_HTML_ENTITY = re.compile(r"&(?!(?:amp|lt|gt);)[a-zA-Z]+;")
_NESTING = re.compile(r"\\(?:begin|end|substack|left|right)(?![a-zA-Z])|\\.|[{}]", re.DOTALL)

# Any other element can hide text or be a link, so a formula that needs one is not drawn.
_ELEMENTS = {
    "math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "mroot", "msub", "msup", "msubsup",
    "munder", "mover", "munderover", "mstyle", "mtable", "mtr", "mtd", "menclose", "mmultiscripts", "mprescripts",
    "mpadded", "b", "i", "span", "code",
}  # fmt: skip
_ATTRIBUTES = {
    "display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "symmetric", "form", "accent",
    "accentunder", "movablelimits", "largeop", "linethickness", "notation", "minsize", "maxsize", "width",
    "lspace", "rspace", "columnspan",
}  # fmt: skip
_PLAIN_VALUE = re.compile(r"[a-z ]{1,40}|\d(?:\.\d+)?(?:r?em|pt|ex|px)?")
# The page's content security policy allows no style attribute. These declarations become classes of markup.css.
# The others, such as colours and negative margins, are dropped.
_STYLES = re.compile(
    r"border-(?:top|right|bottom|left)|text-align: ?(?:left|right)"
    r"|padding-(?:left|right): ?(?:0(?![.\d])|1em)|width: ?\d+%"
)
_BAR = "\N{COMBINING LOW LINE}"
_BREAKS_BEFORE = set("=≈≡<>≤≥⟹⇒+")
_LONGEST_UNBROKEN = 60
"""Characters of source. A formula of about this length fits the narrowest column of the page."""


@lru_cache(4096)
def mathml(latex: str, block: bool) -> Markup | None:
    """None for a formula that cannot be drawn, or not without the risk of its reading as other maths."""
    if len(latex) > LONGEST_FORMULA or not latex.strip():
        return None
    for pattern, replacement in _REWRITES:
        latex = re.sub(pattern, replacement, latex)
    latex = _TEXT.sub(_with_maths_outside, latex)
    breaks = _depths_of_loose_breaks(latex)
    if _MISLEADING.search(latex) or any(breaks):
        return None
    if breaks or ("\\tag" in latex and not re.match(r"\s*\\begin\{\w+\*\}", latex)):
        latex, block = rf"\begin{{gather*}}{latex}\end{{gather*}}", True
    try:
        written = _CONVERTER.convert_with_local_state(latex, displaystyle=block)
        root = fromstring(_HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), written))
        if any(element.tag not in _ELEMENTS for element in root.iter()):
            return None
        for element in root.iter():
            _restyle(element)
        if len(latex) > _LONGEST_UNBROKEN:
            _allow_wrapping(root)
        return Markup(tostring(root, encoding="unicode", short_empty_elements=False))
    except (LatexError, ParseError, RecursionError, UnicodeEncodeError):
        return None


def _with_maths_outside(text: re.Match[str]) -> str:
    """The converter takes no maths within \\text, so the text is closed before it and opened again after."""
    split, count = _MATHS_IN_TEXT.subn(r"}{\1\2}\\text{", text[0])
    return f"{{{split}}}" if count else split


def _depths_of_loose_breaks(latex: str) -> list[int]:
    """How deep in groups each line break is that no environment takes. The converter would join those lines."""
    depths: list[int] = []
    opened: list[str] = []
    for token in _NESTING.findall(latex):
        if token in ("{", r"\left", r"\begin", r"\substack"):
            opened.append(token)
        elif token in ("}", r"\right", r"\end"):
            del opened[-2 if opened[-2:] == [r"\substack", "{"] else -1 :]
        elif token == r"\\" and opened[-1:] != [r"\begin"] and opened[-2:] != [r"\substack", "{"]:
            depths.append(len(opened))
    return depths


def _restyle(element: Element) -> None:
    classes = [re.sub(r"\W+", "-", style.rstrip("%")) for style in _STYLES.findall(element.get("style", ""))]
    # Whether a bar stretches over all its digits depends on the reader's fonts. A border always does.
    if element.tag in ("mover", "munder") and element[1].text == _BAR:
        classes.append("overline" if element.tag == "mover" else "underline")
        element.tag = "mrow"
        element.attrib.clear()
        del element[1]
    if element.tag == "mpadded":  # Its sizes could lay one part over another.
        element.attrib.clear()
    if element.text == "\N{COMBINING RIGHT ARROW ABOVE}":  # Chromium draws it to the left of its letter.
        element.text = "→"
        classes.append("vector")
    element.attrib = {
        name: value
        for name, value in element.items()
        if name in _ATTRIBUTES and _PLAIN_VALUE.fullmatch(value)
    }
    if classes:
        element.set("class", " ".join(classes))


def _allow_wrapping(root: Element) -> None:
    """Cuts a formula into rows at relations and wide spaces. Chromium would let it run out of its column."""
    rows = [Element("mrow")]
    for part in root:
        if part.tag == "mo" and part.text in _BREAKS_BEFORE and len(rows[-1]):
            rows.append(Element("mrow"))
            SubElement(rows[-1], "mi")  # An operator that opens a row would be spaced as a sign.
        rows[-1].append(part)
        if part.tag == "mspace" and part.get("width") in ("1em", "2em"):
            rows.append(Element("mrow"))
    if len(rows) > 1:
        root[:] = rows
        root.set("class", "wrapping")
