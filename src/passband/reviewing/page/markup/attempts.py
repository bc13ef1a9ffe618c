"""A model's Markdown as HTML, by markdown-it.

Only the rules that lay text out are on. HTML, links, images, entities and backslash escapes stay the characters
that the model wrote, and so do marks that may be maths: a product's asterisks, a list's minus signs and numbers.
"""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from passband.reviewing.page.markup.prose import Piece, joined, pieces, rich

# Formulas are set aside while the Markdown is read, since their lines and pipes would be taken for its marks.
_MARK = "\ue000"
_SET_ASIDE = re.compile(rf"{_MARK}(\d*){_MARK}")
_LITERAL_MARKS = re.compile(
    r"""
      _+                                          # __init__, a_1
    | (?<= [\w)\]}] ) \*+ (?= [\w(\[{\\] | [-.]\d )  # a*b, 2**3, (a)*(b), 2*-1
    | (?<= \d ) \*(?!\*) | \* (?= \d )              # 2* 3, 2 *3
    | (?<= \^ ) \* | (?<= [(\[{] ) \*++ (?= [)\]}] )  # x^*, and (*) as an equation's label
    """,
    re.VERBOSE,
)
_MARKED_HEADINGS = ("#", "####")
"""These keep their marks, which also open a comment in Python and a final answer in GSM8K's format."""


def _literal_marks(state: StateInline, silent: bool) -> bool:
    found = _LITERAL_MARKS.match(state.src, state.pos, state.posMax)
    if found:
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)


_PARSER = MarkdownIt("zero").enable(
    ["heading", "list", "table", "hr", "fence", "code", "backticks", "emphasis"]
)
_PARSER.inline.ruler.before("emphasis", "literal_marks", _literal_marks)


def markdown(text: str) -> Markup:
    """An attempt, with its Markdown and its formulas drawn."""
    aside: list[Piece] = []
    parts = []
    for piece in pieces(text):
        if piece.drawn is None or piece.code:
            parts.append(piece.source.replace(_MARK, 2 * _MARK))
        else:
            parts.append(f"{_MARK}{len(aside)}{_MARK}")
            aside.append(piece)
    source = "".join(parts)
    tokens = _PARSER.parse(source)
    # Markdown drops some text, such as a row's cells beyond its table's width. Then it is not used.
    kept = "".join(token.info + token.content for token in tokens)
    whole = _without_marks(kept) == _without_marks(source)
    body = Markup("").join(_html(tokens, re.split(r"\r\n?|\n", source), aside)) if whole else rich(text)
    return Markup('<div class="markdown">{}</div>').format(body)


def _without_marks(text: str) -> str:
    return re.sub(r"[\s#*+\-_.)|:`~\\\0\ufffd]+", "", text)


def _html(tokens: Sequence[Token], lines: Sequence[str], aside: Sequence[Piece]) -> Iterator[Markup]:
    """No attribute of a token is written, and all text is escaped."""
    for token in tokens:
        if token.type == "inline":
            yield from _html(token.children or [], lines, aside)
        elif token.type == "text":
            yield joined(_restored(token.content, aside))
        elif token.type == "code_inline":
            yield Markup("<code>{}</code>").format(_as_written(token.content, aside))
        elif token.type == "fence":
            label, code = _as_written(token.info, aside), _as_written(token.content, aside)
            yield Markup('<pre data-mark="{}"><code>{}</code></pre>').format(label, code)
        elif token.type == "code_block":
            # The indentation is part of the code, which is often a function's body.
            code = "\n".join(lines[slice(*token.map or ())])
            yield Markup("<pre><code>{}</code></pre>").format(_as_written(code, aside))
        elif token.type == "list_item_open":
            yield Markup('<li data-mark="{}">').format(token.info + token.markup)
        elif token.type == "heading_open" and token.markup in _MARKED_HEADINGS:
            yield Markup('<h3 data-mark="{}">').format(token.markup)
        else:
            # An attempt's headings rank below the page's own. A paragraph is a div, since it may hold a table.
            tag = "div" if token.tag == "p" else re.sub(r"h\d", "h3", token.tag)
            yield Markup("</{}>" if token.nesting < 0 else "<{}>").format(tag)


def _restored(text: str, aside: Sequence[Piece]) -> list[Piece]:
    """A doubled mark with no number in it is the model's own character."""
    return [
        Piece(part) if at % 2 == 0 else aside[int(part)] if part else Piece(_MARK)
        for at, part in enumerate(_SET_ASIDE.split(text))
    ]


def _as_written(text: str, aside: Sequence[Piece]) -> str:
    return "".join(piece.source for piece in _restored(text, aside))
