"""Any training log, as arrays with an item for each group."""

import os
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.curriculum.evidence import Id
from passband.curriculum.log import GROUPS, read_provenance
from passband.curriculum.solved import Solved
from passband.errors import PassbandError
from passband.history.files import files_of, numbered_rows
from passband.history.formats import FORMATS, Format, LogReader
from passband.types import Content

REWARD_UNIT = 10**7
"""Partial rewards are counted in this many parts of 1, which is as fine as a trainer's 32 bits."""
_PLAIN = {str, int, float, bool, type(None)}
LogLike: TypeAlias = str | os.PathLike[str] | Mapping[Any, Any] | Iterable[Any]
"""A log's file or folder, a list of them, a trace as a dict, or a log's rows."""


@dataclass(frozen=True, repr=False, eq=False)
class History:
    """A run's groups in the log's order. Those in which no rollout has a reward are left out."""

    format: str
    """`passband`, `trace`, `trl`, `verl` or `verifiers`."""
    files: list[Path]
    record: dict[str, Any]
    """The curriculum's provenance. Empty for a log that has none."""
    ids: list[Id]
    """The distinct prompts, in the order in which they first appear."""
    has_ids: bool
    """False if the log has only the prompts' text, so that the ids are hashes of it."""
    texts: Mapping[Id, Content]
    """Each prompt as the log has it, if it does."""
    domains: Mapping[str, str]
    """By `str(id)`, where the log has a `domain`."""
    solved_from: list[str]
    """The fields or rewards that said which rollouts were solved."""
    leaves_out: str
    """What this kind of log does not hold, as sentences for the user. Empty for passband's own."""
    prompt: Ints
    """A position in `ids`."""
    step: Ints
    """In a trace, the number of the visit."""
    successes: Ints
    """Rollouts with the full reward."""
    rollouts: Ints
    """In a trace, which has only their ratio, a denominator that all its pass rates share."""
    used: Ints
    """1 if the group went into the loss, or the log does not say."""
    partial: Ints
    """The sum of the rewards between 0 and 1, times `REWARD_UNIT`."""
    mixed: Ints
    """1 if the group's rewards differ."""

    @property
    def reward(self) -> Floats:
        """Each group's summed reward. With only 0 and 1, that is its successes."""
        return np.asarray(self.successes + self.partial / REWARD_UNIT)

    @property
    def silent(self) -> Flags:
        return np.asarray(self.mixed == 0)

    def __repr__(self) -> str:
        return f"History({self.format}: {len(self.step):,} groups of {len(self.ids):,} prompts)"


def read_history(log: LogLike, *, solved_by: str | None = None, solved_at: float | None = None) -> History:
    """Read passband's log, a `{id: [pass rates]}` trace, or the log of TRL, verl or verifiers.

    Rewards from 0 to 1 count as they are, and -1 as 0. Any other raises `ShapedRewards`, unless `solved_at` gives the
    least reward of a solved rollout. `solved_by` names the reward to read where the log has several.
    """
    return read_as(log, Solved.of(solved_by=solved_by, solved_at=solved_at))


def read_as(log: LogLike, solved: Solved) -> History:
    reader, table = LogReader(solved), _GroupArrays()
    files, record = [], None
    paths = log if isinstance(log, list | tuple) and log else [log]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        files = [file for path in paths for file in files_of(Path(str(path)).expanduser())]
        # The provenance is about this one log, and not about others that may lie beside it.
        record = read_provenance(files[0].parent) if files[0].name == GROUPS else None
        for file in files:
            table.read(numbered_rows(file), file, reader)
    else:
        rows: Any = [log] if isinstance(log, Mapping) else log
        if not isinstance(rows, Iterable):
            raise PassbandError(f"Give a log's path, its rows or a trace, not {log!r:.60}.")
        table.read(enumerate(map(_without_arrays, rows), 1), None, reader)
    if not table.groups or not table.format:
        name = log if files else "The log"
        raise PassbandError(
            f"{name} holds no groups with rewards yet. Ask again after the first training step."
        )
    return History(
        table.format.name, files, record or {}, table.ids, reader.has_ids, reader.texts, reader.domains,
        sorted(reader.columns), table.format.leaves_out, *np.asarray(table.groups).reshape(-1, 7).T,
    )  # fmt: skip


def _without_arrays(value: Any) -> Any:
    """A training loop's rows hold numpy's and torch's arrays and numbers."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, list | tuple):
        return list(value if _PLAIN.issuperset(map(type, value)) else map(_without_arrays, value))
    if isinstance(value, dict | Mapping):
        return {_without_arrays(name): _without_arrays(item) for name, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


class _GroupArrays:
    def __init__(self) -> None:
        self.format: Format | None = None
        self.ids: list[Id] = []
        self.groups = array("q")
        self._positions: dict[Id, int] = {}

    def read(self, numbered: Iterator[tuple[int, Any]], path: Path | None, reader: LogReader) -> None:
        number = 0

        def rows() -> Iterator[dict[str, Any]]:
            nonlocal number
            for number, row in numbered:  # noqa: B007
                yield row
            number = 0

        stream, positions, extend = rows(), self._positions, self.groups.extend
        try:
            if (first := next(stream, None)) is None:
                return
            self.format = self.format or _format_of(first)
            for id, step, earned, used in self.format.read(reader, chain([first], stream), path):
                successes, rollouts, partial, minority, _ = earned
                if rollouts:
                    position = positions.get(id)
                    position = self._add(id) if position is None else position
                    parts = round(partial * REWARD_UNIT)
                    extend((position, step, successes, rollouts, used, parts, minority > 0))
        except (PassbandError, KeyError, TypeError, AttributeError, OverflowError) as error:
            if isinstance(error, PassbandError) and str(error).startswith(str(path)):
                raise
            # TRL's rows are read a batch ahead, and a trace is a single row.
            exact = number and self.format and self.format.name not in ("trl", "trace")
            where = f"{path or 'The log'}{f', row {number}' if exact else ''}"
            if isinstance(error, PassbandError):
                raise type(error)(f"{where}: {error}") from None
            cause = (
                f"there is no {error}"
                if isinstance(error, KeyError)
                else f"a value has the wrong type ({error})"
            )
            raise PassbandError(f"{where}: {cause}. Correct or remove the row.") from None

    def _add(self, id: Any) -> int:
        """The ids 7 and "7" are one prompt."""
        if type(id) not in (str, int) or id == "":
            raise PassbandError(
                f"an id must be a string or an integer, not {id!r:.40}. Correct or remove it."
            )
        position = self._positions[id] = self._positions.setdefault(str(id), len(self.ids))
        if position == len(self.ids):
            self.ids.append(id)
        return position


def _format_of(row: Any) -> Format:
    fitting = [kind for kind in FORMATS if isinstance(row, dict) and kind.fits(row)]
    if not fitting:
        has = (
            f"its first row has {', '.join(map(str, row)):.200}"
            if isinstance(row, dict)
            else "it has no objects"
        )
        raise PassbandError(
            f'this is not a training log: {has}. Give rows such as {{"id": "a", "step": 1, "rewards": [0, 1]}}, a '
            'trace such as {"a": [0.25, 0.5]}, or the log of TRL, verl or verifiers.'
        )
    # A column of TRL's may be called `solved`, so the kind that asks for most wins.
    return fitting[-1]
