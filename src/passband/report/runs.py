"""A training log, as arrays with an item for each group."""

from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from passband.curriculum.log import FOLDER, GROUPS, PROVENANCE, read_provenance
from passband.errors import PassbandError

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Run:
    path: Path
    record: dict[str, Any]
    """The curriculum's provenance. Empty for a log that has none."""
    step: Ints
    prompt: Ints
    """Numbers the distinct ids."""
    successes: Ints
    rollouts: Ints
    used: Ints
    from_rewards: bool
    """Some group did not say which rollouts were solved, so a reward of 1 or more was taken as solved."""


def read_run(path: Path) -> Run:
    """`path` is a log, its folder, or the trainer's output folder above that."""
    file = next((each for each in (path, path / GROUPS, path / FOLDER / GROUPS) if each.is_file()), None)
    if file is None:
        raise PassbandError(
            f"{path} holds neither a finished build (provenance.json) nor a training log ({GROUPS})."
        )
    # The provenance is about this one log, and not about others that may lie beside it.
    record = (read_provenance(file.parent) if file.name == GROUPS else None) or {}
    if not isinstance(record.get("schedule", []), list):
        raise PassbandError(f"{file.with_name(PROVENANCE)} is damaged: its schedule is not a list.")
    numbers: dict[Any, int] = {}
    table, from_rewards = array("q"), False
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                group = orjson.loads(line)
                if (solved := group.get("solved")) is None:
                    solved, from_rewards = [None if r is None else r >= 1 for r in group["rewards"]], True
                if size := len(solved) - solved.count(None):
                    prompt = numbers.setdefault(group["id"], len(numbers))
                    table.extend((group["step"], prompt, solved.count(True), size, group.get("used", True)))
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
                # A run that is still going, or was killed, may have half a line at the end.
                if line.strip() and (line.endswith(b"\n") or number == 1):
                    raise PassbandError(
                        f"{file}, line {number}, is not a group. A training log has one JSON object a line, "
                        'such as {"id": "a", "step": 1, "rewards": [0, 1]}.'
                    ) from None
    if not table:
        raise PassbandError(f"{file} holds no groups yet. Ask again after the first training step.")
    step, prompt_of, successes, rollouts, used = np.asarray(table).reshape(-1, 5).T
    return Run(file, record, step, prompt_of, successes, rollouts, used, from_rewards)
