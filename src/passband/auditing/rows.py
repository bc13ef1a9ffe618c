"""A build's output rows as prompts, read once for all the checks."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from passband.errors import PassbandError
from passband.pools import Pool
from passband.records.folder import Folder
from passband.records.rows import prompt_of
from passband.types import BUCKETS, Prompt


class Contents(NamedTuple):
    pool: Pool
    """Every row that has a prompt, in the order of the files."""
    placed: Sequence[Prompt]
    """Its first rows: those that are not in removed.jsonl."""
    positions: dict[str, int | None]
    """By id, the place in `pool`. None for a duplicate, whose row has no prompt."""


class Audited(Folder):
    """Use it in a `with` block, which closes its pools."""

    @cached_property
    def contents(self) -> Contents:
        positions: dict[str, int | None] = {}
        count = placed = 0

        def prompts() -> Iterator[Prompt]:
            nonlocal count, placed
            for bucket in BUCKETS:
                placed = count
                for row in self.rows(bucket):
                    if bucket == "removed" and "prompt" not in row:
                        positions.setdefault(row["id"], None)
                    else:
                        positions.setdefault(row["id"], count)
                        count += 1
                        yield prompt_of(row)

        pool = self._open.enter_context(Pool.of(prompts()))
        return Contents(pool, pool[:placed], positions)

    @cached_property
    def measured(self) -> Pool:
        """The prompts that reached measuring, in the order that the schedule was given them."""
        ids, (pool, _, positions) = self.decisions.ids, self.contents
        order = list(map(positions.get, ids))
        if None in order:
            raise PassbandError(f"{ids[order.index(None)]} was in the build, but is in no output file")
        return self._open.enter_context(Pool.of(pool.view(order)))
