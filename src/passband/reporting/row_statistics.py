"""The numbers of every placed row of a build, read in one pass. The texts stay on disk."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from passband._support.arrays import Floats, Ints
from passband.errors import PassbandError
from passband.measurement import subjects_of
from passband.measurement.order import seeded_order
from passband.pools import Pool
from passband.records.decisions import BUCKET_OF
from passband.records.folder import Folder, file_of
from passband.records.rows import mean_reward, prompt_of
from passband.reporting.sources import Sources
from passband.statistics.graded_groups import GradedGroups
from passband.statistics.reward_sums import RewardSums
from passband.types import USABLE

PLACES = (
    *("never_solved", "too_hard", "in_band", "over_keep", "uncertain", "too_easy", "always_solved"),
    *("constant_reward", "given_up", "not_measured"),
)
"""A placed row's reasons, from hard to easy."""
NEVER, HARD, KEPT, SPARE, UNCERTAIN, EASY, ALWAYS, CONSTANT, GIVEN_UP, UNMEASURED = range(len(PLACES))

_measured = itemgetter("p_hat", "successes", "rollouts", "truncated", "no_answer")
# No fewer than `subjects_of` fits its clusters to, so that a sample finds the clusters that the whole pool would.
_MOST_CLUSTERED = 4096
_UNMEASURED = (np.nan, np.nan, np.nan, 0, 0, 0, 0, 0, 0)


def _numbers(row: dict[str, Any]) -> tuple[float, ...]:
    return *row["interval"], *_measured(row), mean_reward(row), row.get("reward_std", 0)


class Groups(NamedTuple):
    """The rows by pool, domain or subject."""

    names: list[str]
    of_row: Ints
    """An index into `names`, or -1 for a row that a sample left out."""
    weights: Floats
    """How many rows each one stands for."""
    counts: Floats
    """By group, then by place."""
    clustered: int = 0
    """Rows with no subject of their own, which were grouped by their text."""
    sampled: bool = False
    """Those rows are a sample, and their counts are scaled up."""


class RowStatistics:
    """Arrays by row, over the four buckets that are not `removed`."""

    def __init__(self, folder: Folder, sources: Sources | None = None) -> None:
        """`sources` is given each row as well."""
        self.folder, self._sources = folder, sources
        self._files = [
            folder.path / name for name in map(file_of, USABLE) if name in folder.provenance.outputs
        ]
        self._pools: dict[str, int] = {}
        self._domains: dict[str, int] = {}
        self._subjects: dict[str, int] = {}
        self.ids: list[str] = []
        labels, numbers = array("q"), array("d")
        for number, path in enumerate(self._files):
            expected = len(self.ids) + folder.provenance.outputs[path.name].rows
            try:
                self._read(number, path, labels, numbers)
                whole = len(self.ids) == expected
            except (OSError, ValueError, KeyError, TypeError):
                whole = False
            if not whole:
                raise PassbandError(
                    f"{path} is not the file that its build wrote. Run the build again to rewrite it."
                )
        codes = np.asarray(labels).reshape(-1, 6).T
        self._file, self._offset, self.place, self._pool, self._domain, self._subject = codes
        columns = np.asarray(numbers).reshape(-1, 9).T
        self.mean_reward, self._reward_std = columns[7:]
        self.low, self.high, self.p_hat, self.successes, self.rollouts, self.truncated, self.no_answer = (
            columns[:7]
        )
        self.measured = self.rollouts > 0

    def _read(self, number: int, path: Path, labels: "array[int]", numbers: "array[float]") -> None:
        pools, domains, subjects, offset = self._pools, self._domains, self._subjects, 0
        places = {reason: place for place, reason in enumerate(PLACES)}
        places["over_mix"] = SPARE
        with path.open("rb") as file:
            for line in file:
                row = self.folder.as_current(orjson.loads(line))
                self.ids.append(row["id"])
                subject = subjects.setdefault(name, len(subjects)) if (name := row.get("subject")) else -1
                pool = pools.setdefault(row.get("pool", ""), len(pools))
                domain = domains.setdefault(row.get("domain") or row.get("pool", ""), len(domains))
                labels.extend((number, offset, places[row["reason"]], pool, domain, subject))
                numbers.extend(_numbers(row) if "rollouts" in row else _UNMEASURED)
                offset += len(line)
                if self._sources:
                    self._sources.add(BUCKET_OF[row["reason"]], row)

    def __len__(self) -> int:
        return len(self.place)

    @cached_property
    def graded(self) -> GradedGroups | None:
        """Over the measured rows, if any earned partial credit."""
        measuring = self.folder.provenance.measuring.value
        if not (measuring and measuring.graded):
            return None
        moments = (values[self.measured] for values in (self.rollouts, self.mean_reward, self._reward_std))
        return GradedGroups(RewardSums.of_moments(*moments), np.array(measuring.reward_levels))

    def row(self, at: int) -> dict[str, Any]:
        return next(self.rows([at]))

    def rows(self, positions: Sequence[int]) -> Iterator[dict[str, Any]]:
        for number, run in groupby(positions, self._file.item):
            with self._files[number].open("rb") as file:
                for at in run:
                    file.seek(self._offset.item(at))
                    yield self.folder.as_current(orjson.loads(file.readline()))

    def total(self, values: NDArray[Any] | None = None) -> NDArray[Any]:
        """For each place, the sum of `values`, or the number of rows."""
        return np.bincount(self.place, values, len(PLACES))

    def by_pool(self) -> Groups:
        return self._grouped(list(self._pools), self._pool, np.ones(len(self)))

    def by_domain(self) -> Groups:
        return self._grouped(list(self._domains), self._domain, np.ones(len(self)))

    def by_subject(self) -> Groups:
        """Rows without a subject are clustered by their text.

        Of a large place only a seeded sample is, and it stands for the rest, so each place keeps its exact total.
        """
        seed, names = self.folder.provenance.recipe.seed, dict(self._subjects)
        subject, weights = self._subject.copy(), np.ones(len(self))
        chosen = unnamed = np.flatnonzero(subject < 0)
        if len(unnamed) > _MOST_CLUSTERED:
            shuffled = unnamed[seeded_order((self.ids[at] for at in unnamed.tolist()), seed)]
            places = [shuffled[self.place[shuffled] == place] for place in range(len(PLACES))]
            chosen = np.sort(np.concatenate([rows[:_MOST_CLUSTERED] for rows in places]))
            for rows in places:
                weights[rows] = max(1, len(rows) / _MOST_CLUSTERED)
        if len(chosen):
            with Pool.of(map(prompt_of, self.rows(chosen.tolist()))) as prompts:
                titles = subjects_of(prompts, seed)
            if len(set(titles)) == 1:  # A lone cluster is titled "all", which would read as the total.
                titles = ["no subject"] * len(titles)
            subject[chosen] = [names.setdefault(title, len(names)) for title in titles]
        groups = self._grouped(list(names), subject, weights)
        return groups._replace(clustered=len(chosen), sampled=len(chosen) < len(unnamed))

    def _grouped(self, names: list[str], of_row: Ints, weights: Floats) -> Groups:
        known, size = of_row >= 0, len(names)
        cells = np.bincount((of_row * len(PLACES) + self.place)[known], weights[known], size * len(PLACES))
        return Groups(names, of_row, weights, cells.astype(float).reshape(size, len(PLACES)))
