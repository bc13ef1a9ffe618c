"""Classes of integers, however they are named: `n ≡ 1 (mod 2)`, `n = 2k + 1`, "odd", `3 | n`, "powers of 2"."""

import math
import re
from typing import NamedTuple

from passband.verifiers.math.notation.tokens import tokenize

_SAYS_NOTHING = (
    "all any every the an is are be must should for positive natural integer integers number numbers"
)
_FILLERS = frozenset({*_SAYS_NOTHING.split(), "{", "}", "."})
_NUMBER = r"(?:- )?\d{1,3}"
_CONGRUENCE = re.compile(rf"[a-zN] = ({_NUMBER}(?: (?:,|or|, or) {_NUMBER})*) p?mod (\d{{1,3}})")
_MULTIPLES = re.compile(
    r"(?:[a-zN] )*(?:multiples? of|divisible by) (\d{1,3})(?: [a-zN])?|(\d{1,3}) \| [a-zN]"
)
_PARITY = re.compile(r"(?:[a-zN] )*(odd|even)(?: [a-zN])?")
_PROGRESSION = re.compile(r"[a-zN] = (\d{1,3}) ([klmt])(?: ([-+] \d{1,3}))?(?: ,? ?\2 ∈ (?:mathbb )?[ZN])?")
_NAMED = re.compile(r"(?:[a-zN] )*(?:(prime)s?|(?:perfect )?(square|cube)s?|powers? of (\d))(?: [a-zN])?")
_POWER = re.compile(r"[a-zN] = (?:(\d) \^ ([klmt])|([klmt]) \^ ([23]))")
_HINT = re.compile(r"rime|ower|erfect|mod|[Oo]dd|[Ee]ven|ultiple|ivisible|mid|\|")


class _Residues(NamedTuple):
    modulus: int
    members: frozenset[int]

    def within(self, period: int) -> set[int]:
        return {start + member for member in self.members for start in range(0, period, self.modulus)}


def same_class(answer: str, gold: str, prompt: str) -> bool:
    """One side must say that it means a class of integers: `y = 2k + 1` alone may be a line."""
    if max(len(answer), len(gold)) > 100 or not (_HINT.search(answer) or _HINT.search(gold)):
        return False
    if not ((theirs := _read(gold, prompt)) and (ours := _read(answer, prompt))):
        return False
    if isinstance(ours, str) or isinstance(theirs, str):
        return ours == theirs
    period = math.lcm(ours.modulus, theirs.modulus)
    return period < 1000 and ours.within(period) == theirs.within(period)


def _read(text: str, prompt: str) -> _Residues | str | None:
    words = (token.text.lower() if token.kind == "word" else token.text for token in tokenize(text))
    said = " ".join(word for word in words if word not in _FILLERS)
    if match := _NAMED.fullmatch(said):
        return match[1] or match[2] or match[3]
    if (match := _POWER.fullmatch(said)) and not re.search(rf"\b{match[2] or match[3]}\b", prompt):
        return match[1] or ("square" if match[4] == "2" else "cube")
    if match := _CONGRUENCE.fullmatch(said):
        modulus, members = match[2], re.findall(_NUMBER, match[1])
    elif match := _MULTIPLES.fullmatch(said):
        modulus, members = match[1] or match[2], ["0"]
    elif match := _PARITY.fullmatch(said):
        modulus, members = "2", ["1" if match[1] == "odd" else "0"]
    elif (match := _PROGRESSION.fullmatch(said)) and not re.search(rf"\b{match[2]}\b", prompt):
        modulus, members = match[1], [match[3] or "0"]
    else:
        return None
    if not (size := int(modulus)):
        return None
    return _Residues(size, frozenset(int(member.replace(" ", "")) % size for member in members))
