"""Cutting requests into files of equal expected cost."""

import heapq
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from math import ceil
from pathlib import Path

from passband._support.files import replacing

FOLDER = "requests"
MOST_REQUESTS, MOST_BYTES = 50_000, 200_000_000
"""In one file: the limits of OpenAI's Batch API."""


def shared_out(costs: Sequence[float], sizes: Sequence[int], shards: int) -> list[list[int]]:
    """The items of each shard, in order. The dearest goes first, each to the cheapest shard that has room for it.

    There are more than `shards` only if the limits on a file need that, and none is empty.
    """
    shards = max(shards, ceil(len(sizes) / MOST_REQUESTS), ceil(sum(sizes) / MOST_BYTES))
    members: list[list[int]] = [[] for _ in range(min(shards, len(sizes)))]
    loads = [(0.0, shard, 0) for shard in range(len(members))]
    for item in sorted(range(len(costs)), key=lambda item: -costs[item]):
        while loads and (
            loads[0][2] + sizes[item] > MOST_BYTES or len(members[loads[0][1]]) == MOST_REQUESTS
        ):
            heapq.heappop(loads)
        if not loads:
            loads.append((0.0, len(members), 0))
            members.append([])
        cost, shard, size = loads[0]
        heapq.heapreplace(loads, (cost + costs[item], shard, size + sizes[item]))
        members[shard].append(item)
    return [sorted(items) for items in members if items]


def write_shards(out: Path, requests: Iterable[tuple[bytes, float]], shards: int) -> list[Path]:
    """Put these lines, which come with their costs, in the place of the folder's earlier requests."""
    costs, sizes, files = [], [], []
    with tempfile.TemporaryFile(dir=out) as spool:
        for line, cost in requests:
            costs.append(cost)
            sizes.append(spool.write(line))
        offsets = [0, *accumulate(sizes)]
        for number, items in enumerate(shared_out(costs, sizes, shards)):
            files.append(out / FOLDER / f"shard-{number}.jsonl")
            with replacing(files[-1]) as file:
                for item in items:
                    spool.seek(offsets[item])
                    file.write(spool.read(sizes[item]))
    remove_shards(out, keep=files)
    return files


def remove_shards(out: Path, keep: Sequence[Path] = ()) -> None:
    """Whatever else a user has put in the folder stays."""
    for file in set((out / FOLDER).glob("shard-*.jsonl")) - set(keep):
        if file.stem.removeprefix("shard-").isdigit():
            file.unlink()
    with suppress(OSError):
        (out / FOLDER).rmdir()
