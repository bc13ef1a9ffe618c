"""Finding the formulas in a text, and telling them from money and code."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from markupsafe import Markup, escape

from passband.reviewing.page.markup.mathml import LONGEST_FORMULA, mathml

_ENVIRONMENTS = r"align|aligned|gather|equation|eqnarray|multline|tabular|array|cases|[pbv]?matrix"
_SPAN = f"{{1,{LONGEST_FORMULA}}}"
_BRACED = reduce(lambda inner, _: rf"(?: [^{{}}\\`] | \\. | \{{ {inner} \}} )*+", range(6), "")
"""Text whose braces pair up, to a depth that also bounds how often a box that is never closed is read."""
# A piece ends before the next opener of its kind, so a rollout that repeats an opener costs no more than any other.
_PIECES = re.compile(
    rf"""
      (?P<fenced> (?P<fence> `{{3,}}+ | (?<!~) ~{{3,}}+ (?=\w*\n) ) .*? (?: (?P=fence) | \Z ) )
    | (?P<literal> (?P<ticks> ``?+ ) [^`\n]{{1,200}}+ (?P=ticks) )
    | (?P<figure> \[asy\] (?:(?!\[asy\]).)+? \[/asy\] )
    | (?P<dollar> \\\$ ) | \\textbf\{{ (?P<bold> [^{{}}]{{1,200}} ) \}}
    | \\boxed\{{ (?! \s* \}} ) (?P<boxed> {_BRACED} ) \}}
    | \$\$ (?P<shown> .{_SPAN}? ) \$\$ | \\\[ (?P<bracketed> (?:(?!(?<!\\)\\\[).){_SPAN}? ) \\\]
    | (?P<environment> \\begin\{{ (?P<name> (?:{_ENVIRONMENTS})\*? ) \}}
        (?:(?!\\begin\{{(?P=name)\}}).){_SPAN}? \\end\{{ (?P=name) \}} )
    | \\\( (?P<rounded> (?:(?!\\\().){_SPAN}? ) \\\)
    | \$ (?P<inline> (?: \\. | [^$\\`\n] | \n(?!\n) ){_SPAN}+ ) \$
    """,
    re.VERBOSE | re.DOTALL,
)
_TABULAR = re.compile(
    r"\\begin\{tabular\}(?:\[\w\])?\s*\{[^{}]*\}((?:(?!\\begin).)*)\\end\{tabular\}", re.DOTALL
)
_WORDS_IN_MATHS = re.compile(r"\\(?:text\w*|mathrm|mbox|operatorname|begin|end)\s*\{[^{}]*\}|\\[a-zA-Z]+")
_PROSE = re.compile(
    r"[a-z]{2}[,.]?\s+[a-z]{2}|\s(?:and|or|to|for|per|is|of|in|at|each)\s|[a-z]{3}[.?!]\s|[\u4e00-\u9fff]"
)
_TEX = re.compile(r"[\\^_]")
_FIRST_WORDS = 120
"""Characters of source that are more than a line of the page's list can show."""


class Piece(NamedTuple):
    source: str
    drawn: Markup | None = None
    """None for ordinary text. A formula that cannot be drawn is its escaped source."""
    block: bool = False
    code: bool = False
    """Whether Markdown reads it as code too."""
    latex: str = ""
    """Of a formula that is drawn."""


def rich(text: str) -> Markup:
    """Prose with its formulas drawn. A formula that cannot be drawn stays as it was written."""
    return joined(list(pieces(text)))


def joined(run: Sequence[Piece]) -> Markup:
    """A block makes its own lines, so the line breaks on either side of it are left out."""
    parts = []
    for at, piece in enumerate(run):
        text = piece.source
        if at and run[at - 1].block:
            text = text.lstrip("\n")
        if at + 1 < len(run) and run[at + 1].block:
            text = text.rstrip()
        parts.append(piece.drawn or text)
    return Markup("").join(parts)


def formula(answer: str) -> Markup:
    """A final answer, which is LaTeX without dollar signs as often as not."""
    if re.search(r"(?<!\\)(?:\$|\\[(\[])", answer):
        return rich(answer)
    # Without a command or a brace it may be a name such as max_len, and words would lose their spaces.
    if not re.search(r"\\[a-zA-Z{%$]|\^|_[{\d]", answer) or _PROSE.search(_WORDS_IN_MATHS.sub("", answer)):
        return escape(answer)
    return mathml(f"\\displaystyle {answer}", False) or escape(answer)


def first_words(text: str) -> Markup:
    """One line to know a problem by in a list. A figure, a table or a formula of several lines is left out."""
    parts, room = [], _FIRST_WORDS
    for piece in pieces(text[: _FIRST_WORDS + LONGEST_FORMULA].strip()):
        if room <= 0:
            break
        if piece.latex:
            is_tall = re.search(r"\\\\|\\tag", piece.latex)
            parts.append("…" if is_tall else mathml(piece.latex, False) or "…")
        else:
            parts.append("…" if piece.block else piece.drawn or piece.source[:room])
        room -= len(piece.source)
    return Markup("").join(parts)


def pieces(text: str) -> Iterator[Piece]:
    """The whole text, in order."""
    done = start = 0
    while found := _PIECES.search(text, start):
        if found.lastgroup in ("inline", "shown") and _is_no_formula(found):
            start = found.start() + 1
            continue
        yield Piece(text[done : found.start()])
        yield _piece(found)
        done = start = found.end()
    yield Piece(text[done:])


def _piece(found: re.Match[str]) -> Piece:
    kind, source = found.lastgroup or "", found[0]
    body = found[kind]
    if kind == "dollar":
        return Piece(source, escape("$"))
    if kind == "bold":
        return Piece(source, Markup("<b>{}</b>").format(rich(body)))
    if kind == "boxed":
        return Piece(source, Markup('<span class="boxed">{}</span>').format(formula(body)))
    if kind == "literal":
        return Piece(source, Markup("<code>{}</code>").format(body), code=True)
    if kind in ("fenced", "figure"):
        return Piece(source, Markup("<pre>{}</pre>").format(body), block=True, code=kind == "fenced")
    if table := _TABULAR.fullmatch(body.strip()):
        return Piece(source, _table(table[1]), block=True)
    block = kind in ("shown", "bracketed", "environment")
    drawn = mathml(body, block)
    return Piece(source, drawn, block, latex=body) if drawn else Piece(source, escape(source))


def _table(body: str) -> Markup:
    """A tabular's cells are prose, not maths."""
    lines = re.sub(r"\\hline|\\cline\{[\d-]*\}", "", body).split("\\\\")
    rows = (re.split(r"(?<!\\)&", line) for line in lines if line.strip())
    cells = (Markup("").join(_cell(cell.strip()) for cell in row) for row in rows)
    return Markup("<table>{}</table>").format(
        Markup("").join(Markup("<tr>{}</tr>").format(row) for row in cells)
    )


def _cell(text: str) -> Markup:
    if wide := re.fullmatch(r"\\multicolumn\{(\d\d?)\}\{[^{}]*\}\{(.*)\}", text, re.DOTALL):
        return Markup('<td colspan="{}">{}</td>').format(wide[1], rich(wide[2]))
    return Markup("<td>{}</td>").format(rich(text))


def _is_no_formula(found: re.Match[str]) -> bool:
    """Whether two dollar signs are money, or a shell's, or belong to two different formulas."""
    between = found[found.lastgroup or ""]
    before, after = (
        found.string[found.start() - 1 : found.start()],
        found.string[found.end() : found.end() + 2],
    )
    bare = _WORDS_IN_MATHS.sub("", between)
    amount = re.match(r" ?\.?\d", between)
    if re.search(r"(?<!\\)\\[(\[]", bare):
        return True  # Another formula opens between them.
    if _TEX.search(between):
        # "$5 for 3 m^2 and $7". Within a real formula, words belong to a command such as \text.
        return bool(amount and _PROSE.search(bare) and (between[-1].isspace() or re.match(r" ?\d", after)))
    if found.lastgroup == "shown":
        return bool(_PROSE.search(bare))
    if between[-1].isspace() and after[:1].isalpha():
        return True  # echo $a $b
    # An amount, and then a calculation or words that lead up to the next one: $2 * 3 = $ 6.
    leads_on = re.search(r"[-=+*/(]\s*$", between) or (
        between[-1].isspace() and re.search("[a-z]{3}|\n", bare)
    )
    return bool(
        _PROSE.search(bare)
        or (amount and leads_on)
        or before.isdigit()  # 5$ + 7$
        or re.match(r"\.?\d", after)  # $5-$10
        or "<<" in between  # GSM8K's calculator notes: $<<2*3=6>>6
    )
