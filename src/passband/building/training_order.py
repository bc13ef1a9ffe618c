"""The order in which a set is trained on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from math import ceil

import numpy as np
from numpy.typing import NDArray

from passband.contamination.corpus import SAMPLE_ROWS
from passband.contamination.families import families_of, signatures_of
from passband.contamination.normalization import digest
from passband.recipe.matching import Matching
from passband.types import Prompt

SIMILARITIES = (0.5, 0.75, 1.0)
"""Prompts this alike are one family. A family too large to be spread is parted at the next value. A judgement."""


def training_order(
    prompts: Sequence[Prompt], p_hat: Sequence[float], settings: Matching, seed: int, *, mixed: bool = False
) -> list[int]:
    """Positions in training order, whatever order the prompts come in.

    The order is cut into windows of `accumulation_window` prompts. No window holds two of one family, unless the
    family has more members than there are windows. Within that, prompts stay near their shuffled or sorted place.
    Domains are spread evenly through a shuffled set, and through a sorted one if it holds a mix.
    """
    draws, domains = np.empty(len(prompts), np.uint64), np.empty(len(prompts), np.int32)
    numbers: dict[str, int] = {}
    for at, prompt in enumerate(prompts):
        draws[at], domains[at] = (
            digest(f"{seed}:{prompt.id}"),
            numbers.setdefault(prompt.domain, len(numbers)),
        )
    wanted = shuffled = draws.argsort(kind="stable")
    if settings.order == "easy_to_hard":
        wanted = shuffled[(-np.asarray(p_hat, dtype=np.float64)[shuffled]).argsort(kind="stable")]
    if len(numbers) > 1 and (mixed or settings.order != "easy_to_hard"):
        wanted = wanted[_interleaved(domains[wanted])]
    window = settings.accumulation_window
    if not 1 < window < len(prompts):
        return [int(position) for position in wanted]
    signatures = signatures_of(prompts, [prompts[at] for at in shuffled[:SAMPLE_ROWS].tolist()])[wanted]
    ranks = _spread(list(_teams(signatures, list(range(len(prompts))), window, len(prompts))), window)
    return [int(position) for position in wanted[ranks]]


def _interleaved(domains: NDArray[np.int32]) -> NDArray[np.intp]:
    """The k-th of a domain's n prompts goes (k + 1/2) / n of the way through, so any stretch holds the shares."""
    sizes, grouped = np.bincount(domains), domains.argsort(kind="stable")
    ranks = np.empty(len(domains))
    ranks[grouped] = np.arange(len(domains)) - (np.cumsum(sizes) - sizes)[domains[grouped]]
    # Domains of one size tie, and take their turns in the order of their first prompts.
    first = np.unique(domains, return_index=True)[1]
    return np.lexsort((first[domains], (ranks + 0.5) / sizes[domains]))


def _teams(
    signatures: NDArray[np.uint16], ranks: list[int], window: int, size: int, level: int = 0
) -> Iterator[list[int]]:
    """Sorted lists of ranks that should not meet, none longer than the number of windows."""
    room = size // window
    if level == len(SIMILARITIES):
        count = ceil(len(ranks) / room)
        yield from (ranks[start::count] for start in range(count))
        return
    families = defaultdict(list)
    for rank, label in zip(ranks, families_of(signatures[ranks], SIMILARITIES[level]).tolist(), strict=True):
        families[label].append(rank)
    # The last window may be short, and then has places for only so many families.
    spare = size % window if level == 0 else 0
    for family in families.values():
        if len(family) == room + 1 and spare:
            spare -= 1
        elif len(family) > room:
            parts = _teams(signatures, family, window, size, level + 1)
            yield from _packed(parts, ceil(len(family) / room), room) if level == 0 else parts
            continue
        yield family


def _packed(parts: Iterable[list[int]], count: int, room: int) -> list[list[int]]:
    """Deal whole parts to the emptiest of `count` teams, so that a large family is still spread evenly."""
    teams: list[list[int]] = [[] for _ in range(count)]
    sizes = [(0, number) for number in range(count)]
    for part in sorted(parts, key=lambda part: (-len(part), part[0])):
        if sizes[0][0] + len(part) > room:
            teams.append(part)
        else:
            _, number = heappop(sizes)
            teams[number] += part
            heappush(sizes, (len(teams[number]), number))
    return [sorted(team) for team in teams if team]


def _spread(teams: list[list[int]], window: int) -> list[int]:
    """Fill windows from the last to the first, with the latest ranks left and at most one of each team.

    A team with a member left for every window left goes first. So no team ever has more members than windows,
    and then there are always enough teams to fill a window.
    """
    total = sum(map(len, teams))
    left = ceil(total / window)
    latest = [(-team[-1], number) for number, team in enumerate(teams)]
    heapify(latest)
    by_size = defaultdict(set)
    for number, team in enumerate(teams):
        by_size[len(team)].add(number)
    backwards: list[int] = []
    while left:
        places = total - len(backwards) - (left - 1) * window
        chosen = set(by_size[left])
        while len(chosen) < places:
            rank, number = heappop(latest)
            if teams[number] and teams[number][-1] == -rank:
                chosen.add(number)
        backwards += sorted((teams[number][-1] for number in chosen), reverse=True)
        for number in chosen:
            team = teams[number]
            by_size[len(team)].discard(number)
            team.pop()
            if team:
                by_size[len(team)].add(number)
                heappush(latest, (-team[-1], number))
        left -= 1
    return backwards[::-1]
