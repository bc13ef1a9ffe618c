"""Checking what a user hands to a curriculum."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from passband._support.arrays import Floats
from passband.curriculum.evidence import Id, Measured
from passband.errors import PassbandError
from passband.types import as_text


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
        numbers = len(counts) in (2, 3) and all(isinstance(count, Real) for count in counts[:2])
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


def counted(outcomes: Iterable[bool | float | None]) -> tuple[int, int]:
    """A group's successes and known outcomes."""
    if not _is_list(outcomes):
        raise PassbandError(f"Give a group's outcomes as a list, one for each rollout, not {outcomes!r}.")
    listed = [each.tolist() if hasattr(each, "tolist") else each for each in _plain(outcomes)]
    # NaN, which is how a tensor says "missing", is the one value unequal to itself.
    known = [outcome for outcome in listed if outcome is not None and outcome == outcome]
    known = [getattr(outcome, "solved", outcome) for outcome in known]
    successes = known.count(1)
    if successes + known.count(0) < len(known):
        odd = next(outcome for outcome in known if outcome not in (0, 1))
        raise PassbandError(
            f"An outcome says whether a rollout was solved: True, False or None, not {odd!r}. "
            "Pass the verifier's decision, not a shaped reward."
        )
    return successes, len(known)
