"""Vectors that are written with the unit vectors i, j and k."""

import re

from passband.verifiers.math.notation.parsing import parse
from passband.verifiers.math.notation.tree import Node

_DRESSED = re.compile(
    r"(?:\\(?:hat|widehat|vec|mathbf|boldsymbol|textbf|bm) ?(\{)?)(?:\\([ij])math|([ijk]))(?(1)\})"
)
_HATS = {"î": r"\hat i", "ĵ": r"\hat j", "k̂": r"\hat k"}
_NAME = re.compile(r"^[^=]{1,30}=|\$|\\[,; ]")
_TERM = re.compile(
    r"\s*([-+]?)((?:[^-+ijk(){}\\]|\\[a-z]++|\([^()]*\)|\{(?:[^{}]|\{[^{}]*\})*\})*?)([ijk])\s*"
)
_LONGEST = 200
"""Characters. A bound on the work, set by judgement."""


def as_tuples(answer: str, gold: str) -> list[tuple[Node, Node]]:
    """The pair with each side's `2i - k` as `(2, 0, -1)`. In the plane the last component may be left out."""
    ours, theirs = _components(answer), _components(gold)
    if not (ours or theirs):
        return []
    in_plane = all(parts[2] == "0" for parts in (ours, theirs) if parts)

    def node(parts: list[str], text: str, length: int) -> Node:
        return Node("bracket", tuple(map(parse, parts[:length])), "()") if parts else parse(text)

    return [(node(ours, answer, n), node(theirs, gold, n)) for n in ((3, 2) if in_plane else (3,))]


def _components(text: str) -> list[str]:
    """Empty for anything but a vector. A lone plain `i` is the imaginary unit, and a lone `j` or `k` a variable."""
    if len(text) > _LONGEST:
        return []
    for hat, command in _HATS.items():
        text = text.replace(hat, command)
    dressed = False
    while _DRESSED.search(text):
        text, dressed = _DRESSED.sub(r" \2\3", text).replace("{ ", "{"), True
    text, at, found = _NAME.sub("", text).replace("−", "-"), 0, {}
    while (term := _TERM.match(text, at)) and term[3] not in found and (term[1] or not at):
        found[term[3]], at = term[1].strip("+") + (term[2].strip(" *") or "1"), term.end()
    is_vector = at == len(text) and len(found) > (not dressed)
    return [found.get(letter, "0") for letter in "ijk"] if is_vector else []
