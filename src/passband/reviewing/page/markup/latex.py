"""Text with LaTeX in it as HTML. Whatever the text holds, only escaped text and plain MathML come out."""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

LONGEST_FORMULA = 3000
"""Longer ones are shown as they were written."""

_ENVIRONMENTS = r"align|aligned|gather|equation|eqnarray|multline|tabular|array|cases|[pbv]?matrix"
_SPAN = f"{{1,{LONGEST_FORMULA}}}"
# A piece ends before the next opener of its kind, so a rollout that repeats an opener costs no more than any other.
_PIECES = re.compile(
    rf"""
      (?P<code> ```.+?``` | \[asy\] (?:(?!\[asy\]).)+? \[/asy\] ) | (?P<literal> `[^`\n]{{1,200}}` )
    | (?P<dollar> \\\$ ) | \\textbf\{{ (?P<bold> [^{{}}]{{1,200}} ) \}}
    | \$\$ (?P<shown> .{_SPAN}? ) \$\$ | \\\[ (?P<bracketed> (?:(?!(?<!\\)\\\[).){_SPAN}? ) \\\]
    | (?P<environment> \\begin\{{ (?P<name> (?:{_ENVIRONMENTS})\*? ) \}}
        (?:(?!\\begin\{{(?P=name)\}}).){_SPAN}? \\end\{{ (?P=name) \}} )
    | \\\( (?P<rounded> (?:(?!\\\().){_SPAN}? ) \\\)
    | \$ (?P<inline> (?:\\.|[^$\\]){_SPAN}+ ) \$
    """,
    re.VERBOSE | re.DOTALL,
)
_TABULAR = re.compile(
    r"\\begin\{tabular\}(?:\[\w\])?\s*\{[^{}]*\}((?:(?!\\begin).)*)\\end\{tabular\}", re.DOTALL
)
_WORDS_IN_MATHS = re.compile(r"\\(?:text\w*|mathrm|mbox|operatorname|begin|end)\s*\{[^{}]*\}|\\[a-zA-Z]+")
_PROSE = re.compile(
    r"[a-z]{2,}[,.]?\s+[a-z]{2,}|\s(?:and|or|to|for|per|is|of|in|at|each)\s|[a-z]{3}[.?!]\s|\n\s*\n"
)
_LAYOUT = re.compile(r"\\renewcommand\{\\arraystretch\}\{[\d.]+\}|\\allowbreak\b|\\cline\{[\d-]*\}")
# Definitions can expand without end, and the rest would hide text from a reviewer that the policy saw.
_REFUSED = re.compile(
    r"\\(?:(?:re)?new(?:command|environment)|def|let|DeclareMathOperator|[hv]?phantom|href|style)\b"
)
_TAGS = {
    "math", "mrow", "mi", "mn", "mo", "mtext", "ms", "mspace", "mfrac", "msqrt", "mroot", "msub", "msup", "msubsup",
    "munder", "mover", "munderover", "mstyle", "mtable", "mtr", "mtd", "menclose", "mmultiscripts", "mprescripts",
}  # fmt: skip
_ATTRIBUTES = {
    "display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent", "accentunder", "movablelimits",
    "largeop", "linethickness", "columnalign", "notation", "minsize", "maxsize", "width", "lspace", "rspace",
}  # fmt: skip
_PLAIN_VALUE = re.compile(r"[a-z ]{1,40}|\d(?:\.\d{1,5})?(?:em|pt|ex|px)?")


def rich(text: str) -> Markup:
    """Prose with its formulas set. A formula that cannot be read stays as it was written."""
    return Markup("").join(_pieces(text))


def formula(answer: str) -> Markup:
    """A final answer, which is LaTeX without dollar signs as often as not."""
    if "$" in answer.replace("\\$", "") or "\\(" in answer or not re.search(r"\\[a-zA-Z{%]|[\^_]", answer):
        return rich(answer)
    return _maths(f"\\displaystyle {answer}", False) or escape(answer)


def first_words(text: str) -> str:
    """Plain words to know a problem by in a list."""
    return " ".join(re.sub(r"\\(?:begin|end)\{[^{}]*\}|\\[\[\]()]|[\\${}&]", " ", text[:300]).split())


def _pieces(text: str) -> Iterator[Markup]:
    done = start = 0
    while found := _PIECES.search(text, start):
        kind = found.lastgroup or ""
        body, start = found[kind], found.end()
        if kind == "inline" and _is_money(body, text[start : start + 1]):
            start = found.start() + 1
            continue
        block = kind in ("code", "shown", "bracketed", "environment")
        yield escape(text[done : found.start()].rstrip("\n") if block else text[done : found.start()])
        if kind == "dollar":
            yield escape("$")
        elif kind == "bold":
            yield Markup("<b>{}</b>").format(rich(body))
        elif kind in ("code", "literal"):
            yield Markup("<pre>{}</pre>" if block else "<code>{}</code>").format(body)
        elif table := _TABULAR.fullmatch(body.strip()):
            yield _table(table[1])
        else:
            yield _maths(body, block) or escape(found[0])
        done = start = start + (block and text.startswith("\n", start))
    yield escape(text[done:])


def _table(body: str) -> Markup:
    """A tabular's cells are prose, not maths."""
    lines = re.sub(r"\\hline|\\cline\{[\d-]*\}", "", body).split("\\\\")
    rows = (re.split(r"(?<!\\)&", line) for line in lines if line.strip())
    cells = (
        Markup("").join(Markup("<td>{}</td>").format(rich(cell.strip())) for cell in row) for row in rows
    )
    return Markup("<table>{}</table>").format(
        Markup("").join(Markup("<tr>{}</tr>").format(row) for row in cells)
    )


def _is_money(between: str, after: str) -> bool:
    """In "$5 and $6" the second sign opens an amount, and what lies between the two is prose."""
    prose = _PROSE.search(_WORDS_IN_MATHS.sub("", between))
    if between[0].isdigit() or between[:2].strip(" .").isdigit():
        return (
            after.isdigit()
            or bool(prose)
            or (between[-1].isspace() and bool(re.search("[a-z]{3}", between)) and "\\" not in between)
        )
    return bool(prose) and not re.search(r"[\\^_=]", between)


@lru_cache(4096)
def _maths(latex: str, block: bool) -> Markup | None:
    latex = _LAYOUT.sub("", latex)
    if len(latex) > LONGEST_FORMULA or _REFUSED.search(latex):
        return None
    latex = re.sub(r"\\(begin|end)\{(?:aligned|eqnarray\*?|align)\}", r"\\\1{align*}", latex)
    latex = re.sub(r"\\(?:begin|end)\{equation\*?\}", "", latex.replace("{tabular}", "{array}"))
    # To the converter, as to TeX, the rest of a line after % is a comment. Here it is nearly always per cent.
    latex = re.sub(r"(?<!\\)%", r"\\%", latex)
    try:
        return _written(convert_to_element(latex, display="block" if block else "inline"))
    except Exception:  # the converter's errors share no base class
        return None


def _written(element: Element) -> Markup:
    """Written here because the converter's own output leaves the text of \\text{...} unescaped."""
    tag = element.tag if element.tag in _TAGS else "mrow"
    attributes = Markup("").join(
        Markup(' {}="{}"').format(name, value)
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _PLAIN_VALUE.fullmatch(value)
    )
    text = re.sub(r"&#x[0-9A-Fa-f]+;", lambda entity: html.unescape(entity[0]), element.text or "")
    return Markup("<{0}{1}>{2}{3}</{0}>").format(
        tag, attributes, text, Markup("").join(map(_written, element))
    )
