"""Statements that point to a figure or a table which they do not hold."""

import re

_PICTURE = r"(?:figure|diagram|picture|image|illustration|drawing|sketch|photo(?:graph)?)s?"
_DISPLAY = rf"(?:{_PICTURE}|(?:graph|chart|plot|histogram|pictograph|table|grid|map|spinner|net)s?)"
_POINTS = re.compile(
    rf"""
    \b(?:in|from|see|to|on|use|using|given)\ (?:the|this)\ (?:\w+\ )?(?:figure|diagram|illustration)\b
      (?!\ (?:formed|bounded|enclosed))
    | \b(?:in|from|see)\ the\ (?:picture|drawing|image)\s?[,.)]
    | \b(?:following|accompanying|adjoining|attached|adjacent|above)\ (?:\w+\ )?{_DISPLAY}\b
    | \b{_DISPLAY}\ (?:below|above|shown|(?:at|on|to)\ (?:the\ )?(?:left|right))\b(?!\ the\b)
    | \b(?:the|this)\ (?:\w+\ )?{_DISPLAY}\ (?:shows|depicts|illustrates|displays)\b
    | \b(?:as|is|are)\ (?:shown|pictured|depicted|illustrated|graphed)(?:\s?[.,;:)]|\ (?:in\ the|below|above|here)\b)
    | \b(?:shown|pictured|depicted|graphed|drawn)\ (?:below|above|here|at\ (?:the\ )?(?:left|right))\b(?!\ the\b)
    | \b(?:fig\.|figure)\ ?\d | \bsee\ (?:fig|figure|diagram|picture)\b | \bshaded\ (?:region|area|part|portion)
    | 如图 | 下图 | 图中 | \bна\ рисунке | \bрис\.
    | \b(?:in|siehe)\ (?:der\ )?abbildung | \ben\ la\ figura | \bfigure\ ci-
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Every match of that holds one of these, and looking for them is much quicker.
_CUES = (
    *("fig", "diagram", "picture", "image", "illustrat", "draw", "sketch", "photo", "graph", "chart", "plot"),
    *(
        "histogram",
        "table",
        "grid",
        "map",
        "spinner",
        "net",
        "shown",
        "depicted",
        "shaded",
        "图",
        "рис",
        "abbildung",
    ),
)
# The policy is sent text alone, so a linked picture is a missing one.
_LINKED = re.compile(
    r"!\[[^\]\n]{0,200}\]\(|<ima?ge?\b|\[img\b|\\includegraphics|\[(?:image|figure|diagram)\]", re.I
)
_DRAWN = re.compile(r"\[asy\]|\\begin\{(?:tikzpicture|picture|pspicture)|<svg|\b(?:draw|label|dot)\(")
_WRITTEN = re.compile(
    r"\\begin\{|\\\[|\$\$|<table|```|\|.{0,200}\|.{0,200}\n.{0,200}\||(?:\n.{0,80}\d.{0,80}){3}"
)
_NAMES_A_PICTURE = re.compile(rf"\b{_PICTURE}\b|shaded|pictured|图", re.IGNORECASE)


def missing_figure(question: str) -> str | None:
    """The words that point to it. A table or a formula that is written out answers "shown below"."""
    if linked := _LINKED.search(question):
        return linked[0]
    pointer = any(map(question.lower().__contains__, _CUES)) and _POINTS.search(question)
    if not pointer or _DRAWN.search(question):
        return None
    if not _NAMES_A_PICTURE.search(pointer[0]) and _WRITTEN.search(question):
        return None
    return pointer[0].strip(" .,;:)")
