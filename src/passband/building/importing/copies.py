"""Telling the rollouts that the ledger has already from new ones that happen to read the same.

Short answers repeat, and dropping each repeat would favour the wrong ones, which vary more. So the question is put to
a file as a whole. It repeats an earlier source if, for every prompt that they share, one holds all that the other does.
"""

from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

Texts: TypeAlias = Counter[bytes]
"""One prompt's rollouts, each as what identifies it."""

_ALL = -1
_FEWEST_PAIRS = 100
"""If so many pairs of a prompt's rollouts all differ, equal texts are hardly ever chance. A judgement."""


class RepeatedRollouts:
    """`compare` every prompt that the ledger knows, and then ask what is `new`."""

    def __init__(self) -> None:
        self._unrelated: set[int] = set()
        self._pairs = self._repeats = 0

    def compare(self, texts: Texts, held: Mapping[int, Texts]) -> None:
        """`texts` is what the file has for a prompt, and `held` what the ledger has from each source."""
        self._unrelated.update(source for source, old in held.items() if not (old <= texts or texts <= old))
        if held and not texts <= sum(held.values(), Counter()):
            self._unrelated.add(_ALL)
        for each in (texts, *held.values()):
            self._pairs += each.total() * (each.total() - 1) // 2
            self._repeats += each.total() - len(each)

    def new(self, texts: Texts, held: Mapping[int, Texts]) -> Texts:
        """Those of a prompt's rollouts that the ledger lacks."""
        all_differ = self._pairs >= _FEWEST_PAIRS and not self._repeats
        for source, old in held.items():
            if all_differ or not {_ALL, source} <= self._unrelated:
                texts = texts - old
        return texts
