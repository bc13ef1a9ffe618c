"""Checking what a user hands to a curriculum."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from passband._support.arrays import Floats
from passband.curriculum.earned import Earned
from passband.curriculum.evidence import Id, Measured
from passband.errors import PassbandError
from passband.recipe.mixing import shares_of
from passband.types import Verdict, as_text


def _plain(values: Any) -> list[Any]:
    """Arrays, tensors and series as lists of Python values."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _is_list(values: Any) -> bool:
    """Whether these are several values in an order. Text, a dict, a set and an array of no dimension are not."""
    listlike = isinstance(values, Iterable) and not isinstance(values, (str, Mapping, set, frozenset))
    return listlike and getattr(values, "ndim", 1) > 0


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise PassbandError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def read_ids(ids: Iterable[Id]) -> dict[Id, int]:
    """Each id's position."""
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise PassbandError(
            f"Give a list of ids, not {ids!r}. To start from a build, use Curriculum.load(folder)."
        )
    listed = [id.item() if isinstance(id, np.generic) else id for id in _plain(ids)]
    if not listed:
        raise PassbandError("A curriculum needs at least one prompt, and the list of ids is empty.")
    if others := set(map(type, listed)) - {str, int}:
        raise PassbandError(f"An id must be a string or an integer, not {others.pop().__name__}.")
    if isinstance(ids, set | frozenset):
        # A set of strings has another order in each process, and the batches would differ with it.
        listed.sort(key=repr)
    positions = {id: position for position, id in enumerate(listed)}
    if len(positions) < len(listed):
        id, times = Counter(listed).most_common(1)[0]
        raise PassbandError(f"The id {id!r} occurs {times} times. Give each prompt an id of its own.")
    return positions


def read_id(id: Any) -> Id:
    """One id, which a trainer may hand back as an item of an array or a tensor."""
    plain = id.tolist() if hasattr(id, "tolist") else id
    if not isinstance(plain, str | int):
        raise PassbandError(f"Give one prompt's id, a string or an integer, not {id!r:.60}.")
    return plain


def read_measured(measured: Mapping[Id, Sequence[Any]], positions: Mapping[Id, int]) -> dict[int, Measured]:
    if not isinstance(measured, Mapping):
        raise PassbandError(f"measured must be a dict of id: (successes, rollouts), not {measured!r:.60}.")
    found = {}
    for id, given in measured.items():
        counts = _plain(given) if _is_list(given) else []
        numbers = 2 <= len(counts) <= 4 and all(
            isinstance(count, Real) or (at > 1 and count is None) for at, count in enumerate(counts)
        )
        if not numbers or not 0 <= counts[0] <= counts[1]:
            raise PassbandError(f"measured maps an id to (successes, rollouts), which {given!r} cannot be.")
        if id in positions:
            found[positions[id]] = Measured(*counts)
    if measured and not found:
        raise PassbandError(f"No key of measured, such as {next(iter(measured))!r}, is among the ids.")
    return {position: counts for position, counts in found.items() if counts.rollouts}


def _aligned(name: str, values: Any, ids: Sequence[Id]) -> Any:
    if isinstance(values, Mapping):
        if missing := [id for id in ids if id not in values]:
            raise PassbandError(f"{name} has nothing for {len(missing)} of the ids, such as {missing[0]!r}.")
        return [values[id] for id in ids]
    if not _is_list(values):
        raise PassbandError(f"Give {name} as a list in the order of the ids, or a dict, not {values!r:.60}.")
    aligned = values if isinstance(values, np.ndarray) else _plain(values)
    if len(aligned) != len(ids):
        raise PassbandError(f"There are {len(ids)} ids and {len(aligned)} {name}. Give one for each id.")
    return aligned


def read_features(ids: Sequence[Id], texts: Any, numbers: Any) -> Floats | None:
    if texts is None and numbers is None:
        return None
    from passband.curriculum.features import from_numbers, from_texts

    parts = []
    if numbers is not None:
        parts.append(from_numbers(_aligned("features", numbers, ids)))
    if texts is not None:
        try:
            strings = [as_text(text) for text in _aligned("texts", texts, ids)]
        except (TypeError, KeyError):
            raise PassbandError(
                "Each of texts must be a string, or chat messages with text content."
            ) from None
        parts.append(from_texts(strings))
    return np.hstack(parts)


def read_domains(domains: Any, ids: Sequence[Id]) -> list[str]:
    """Each prompt's domain."""
    names = [
        name.item() if isinstance(name, np.generic) else name for name in _aligned("domains", domains, ids)
    ]
    if not set(map(type, names)) <= {str, int}:
        at = next(at for at, name in enumerate(names) if type(name) not in (str, int))
        raise PassbandError(f"A domain is a name, and that of the prompt {ids[at]!r} is {names[at]!r:.60}.")
    return list(map(str, names))


def read_shares(mix: Any, domains: Collection[str]) -> dict[str, float]:
    """Each domain's share, scaled so that they sum to 1."""
    if not isinstance(mix, Mapping):
        raise PassbandError(f"mix must be a dict of domain: share, not {mix!r:.60}.")
    for name, share in mix.items():
        if str(name) not in domains:
            raise PassbandError(
                f"mix names {name!r}, which is not among the domains: {', '.join(domains):.200}."
            )
        if not isinstance(share, Real) or not 0 <= float(share) < math.inf:
            raise PassbandError(f"The share of {name!r} must be a number of 0 or more, not {share!r:.60}.")
    shares = {str(name): float(share) for name, share in mix.items()}
    if unnamed := [name for name in domains if name not in shares]:
        raise PassbandError(
            f"mix has nothing for the domain {unnamed[0]!r}. Give it a share, which may be 0."
        )
    if not any(shares.values()):
        raise PassbandError("Every share in mix is 0. Give at least one domain more.")
    return shares_of(shares)


def listed_rewards(rewards: Any) -> list[Any]:
    """A group's rewards as Python values, with None for each that is missing."""
    if not _is_list(rewards):
        raise PassbandError(f"Give a group's outcomes as a list, one for each rollout, not {rewards!r}.")
    listed = [each.tolist() if hasattr(each, "tolist") else each for each in _plain(rewards)]
    # NaN, which is how a tensor says "missing", is the one value unequal to itself.
    return [each.reward if isinstance(each, Verdict) else each if each == each else None for each in listed]


def read_outcomes(outcomes: Iterable[bool | float | None]) -> Earned:
    rewards = listed_rewards(outcomes)
    for reward in rewards:
        if reward is not None and not (isinstance(reward, int | float) and 0 <= reward <= 1):
            raise PassbandError(
                f"An outcome is True, False or None, or a reward from 0 to 1, not {reward!r:.60}. "
                "Pass what the verifier gave, not a shaped reward."
            )
    return Earned.of(rewards)
