"""Filling one training batch with groups that belong in the loss."""

import math
from collections.abc import Iterable, Iterator

from passband.curriculum.rules import Rules


class Filling:
    """Says how many groups each round of generation takes, and which of them are trained on.

    for count in filling.rounds():
        filling.add(curriculum.observe(id, outcomes) for id, outcomes in generate(count))
    """

    def __init__(self, rules: Rules, wanted: int, unit: int) -> None:
        """A trainer generates groups in multiples of `unit`."""
        self._rules, self._wanted, self._unit = rules, wanted, unit
        self._kept: list[bool] = []
        self.refills = 0

    def rounds(self) -> Iterator[int]:
        """A whole batch, then enough to fill it at the yield so far, until it is full or the tries run out."""
        yield self._wanted
        while (kept := sum(self._kept)) < self._wanted and self.refills < self._rules.refills:
            self.refills += 1
            needed = (self._wanted - kept) * len(self._kept) / kept if kept else self._wanted
            yield math.ceil(min(needed, self._wanted) / self._unit) * self._unit

    def add(self, admitted: Iterable[bool]) -> None:
        self._kept += [belongs or not (self._rules.drop or self._rules.refills) for belongs in admitted]

    @property
    def used(self) -> set[int]:
        """The groups that go into the loss, by their places among all that were added."""
        return set([place for place, kept in enumerate(self._kept) if kept][: self._wanted])
