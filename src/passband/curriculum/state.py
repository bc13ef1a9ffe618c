"""A saved curriculum's format, and how its age compares with a build's."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np

from passband.errors import refuse_newer

STATE_VERSION = 2
_RNG_EXTRAS = ("has_uint32", "uinteger")
"""What a numpy generator holds beside its main state."""
_CHECKPOINT_STEP = re.compile(r"(?:checkpoint|step)[-_](\d{1,9})\b")
"""A step in a name, as in TRL's checkpoint-60 and verl's global_step_60."""


def upgraded(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """The state in the current format. Format 1 had no graded rewards or domains, and did not name its build."""
    refuse_newer("This curriculum state", state["version"], STATE_VERSION)
    if state["version"] == STATE_VERSION:
        return state
    prompts = state["prompts"]
    added = {name: [0] * len(prompts["id"]) for name in ("inner", "graded", "first_flat", "last_flat")}
    added["minority"] = np.minimum(prompts["successes"], prompts["failures"]).tolist()
    return {**state, "prompts": {**prompts, **added}, "domains": {}, "measured": None}


def saved_generator(rng: np.random.Generator) -> dict[str, str]:
    """As text, since the generator's 128-bit numbers do not survive every JSON reader."""
    state = rng.bit_generator.state
    words = {**state["state"], **{name: state[name] for name in _RNG_EXTRAS}}
    return {name: str(value) for name, value in words.items()}


def restored_generator(saved: Mapping[str, str]) -> np.random.Generator:
    rng, words = np.random.default_rng(), {name: int(value) for name, value in saved.items()}
    rng.bit_generator.state = {"bit_generator": "PCG64", "state": words, **{n: words[n] for n in _RNG_EXTRAS}}
    return rng


def is_later(measured: Mapping[str, Any], earlier: Mapping[str, Any] | None, step: int) -> bool:
    """Whether a build measured later weights than a saved state's build. A rebuild has seen nothing new.

    Where the state names no build, only a name with one of the run's steps shows that the new one comes from it.
    """
    if earlier is None:
        return any(int(named) <= step for named in _CHECKPOINT_STEP.findall(measured["model"])[-1:])
    finished, before = (datetime.fromisoformat(each["finished"]) for each in (measured, earlier))
    return bool(measured["weights"] != earlier["weights"]) and finished > before


def step_measured(measured: Mapping[str, Any] | None, step: int) -> int:
    """The step whose policy a re-band measured: the one in its checkpoint's name, or else `step`, the resumed one."""
    named = _CHECKPOINT_STEP.findall(measured["model"]) if measured else []
    return min(int(named[-1]), step) if named else step
