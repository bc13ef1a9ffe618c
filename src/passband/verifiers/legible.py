"""Whether a gold is written as mathematics or as words, which is all that `math` can compare."""

import re
import unicodedata

from passband.verifiers.math.notation.parsing import parse
from passband.verifiers.math.notation.tokens import FUNCTIONS

_OPERAND = re.compile(
    r"\.{3}|\([-+]\)|<[^<>,]+,[^<>]+>|(?:[^\x00-\x7f]|\w)+(?:(?:[-+#]{1,2}|\^?\*)(?=[\s,.)]|\Z))?"
)
_WELL_FORMED = re.compile(
    r"""(?:[-+(\[{|"'$<>~#.]*+w(?:[)\]}|!'"%$.,;:]|\?\Z)*+(?:(?:\*\*|[<>!=]=|=>|[*/^=&])(?!\Z))?+)++"""
)
"""Operands, here `w`, with signs that each have theirs. Words with punctuation have this form too."""
_LATEX = re.compile(r"\\[^.]|\$.+\$|####", re.DOTALL)
_CHARACTER_CLASS = re.compile(r"(?<!\\)\\[dwsb](?![a-zA-Z])|\[\^?(?:a-z|A-Z|0-9)")
_OPTION = re.compile(r"([a-z]{2,})(?: [^\s=^+\\-]+)* --?[a-zA-Z][-a-zA-Z]*(?: |\Z)")
_OUTLINE = re.compile(r"(?:[ \t]*+(?:- \w|[a-z_]\w+:(?=\s))[^\n\\$=]*+(?:\n|\Z)){2}")
_MOLECULE = re.compile(
    r"(?=.*[Cc].*[Cc]|.*[#@]|.*\(=)(?:\(?[=#/\\]?(?:Cl|Br|[CNOSFcnos]|\[[\w@+-]+\])\d*\)*)++"
)


def is_maths_or_words(gold: str) -> bool:
    """It is if the grammar reads it, if it is in LaTeX or has mathematical symbols, or if it is well formed."""
    if _only_looks_so(gold):
        return False
    if _LATEX.search(gold) or not any(map(str.isalnum, gold)):
        return True
    if _WELL_FORMED.fullmatch("".join(_OPERAND.sub("w", gold).split())):
        return True
    has_symbols = any(not sign.isascii() and unicodedata.category(sign) == "Sm" for sign in gold)
    return has_symbols or parse(gold).kind != "text"


def _only_looks_so(gold: str) -> bool:
    r"""The grammar would take `\d{3}`, `ls -la` and `CC(=O)O` for products of variables."""
    if _CHARACTER_CLASS.search(gold) or _OUTLINE.match(gold):
        return True
    if (command := _OPTION.match(gold)) and command[1] not in FUNCTIONS:
        return True
    # In SMILES a digit opens a ring and closes it again. In a formula such as CCl4 it counts atoms.
    rings_close = _MOLECULE.fullmatch(gold[:300]) and not any(gold.count(digit) % 2 for digit in "123456789")
    is_word = gold.isalpha() and (
        len(gold) < 3 or set(gold) == {"C"} or not gold.replace("Cl", "").replace("Br", "").isupper()
    )
    return bool(rings_close) and not is_word and any(sign in gold for sign in "C#1")
