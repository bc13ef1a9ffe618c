"""Refusing a file that says of itself that it is not this policy's."""

import re
from collections.abc import Mapping
from typing import Any

from passband.measurement.connection import Connection
from passband.pools.values import BadRow, spelling
from passband.recipe import Recipe

PRIOR = "To use it as a hint, put its pass rates in a column of the pool and name that with --prior-column."
_NO_NAME = ("default", "policy_model", "model")
"""What SGLang's clients and NeMo Gym call whichever model is served."""
_DECORATION = re.compile(r"-20\d\d-?\d\d-?\d\d$|:latest$|@main$|/snapshots/[0-9a-f]+$|\.gguf$")
_LIMITS = ("max_tokens", "max_output_tokens", "max_completion_tokens")


class Claims:
    def __init__(self, recipe: Recipe, policy: Connection) -> None:
        identity = policy.identity
        known = (
            recipe.model,
            identity.model,
            (identity.loaded or "").partition(" on ")[0],
            recipe.checkpoint,
        )
        self._recipe, self._names = recipe, [_parts(name) for name in known if name]
        self._accepted = set(_NO_NAME)

    def check(self, model: Any, sampling: Mapping[str, Any] | None) -> None:
        recipe = self._recipe
        self._check_model(model, PRIOR)
        if not sampling:
            return
        for setting in ("temperature", "top_p"):
            value = sampling.get(setting)
            if value not in (None, "") and abs(float(spelling(value)) - getattr(recipe, setting)) > 1e-6:
                raise BadRow(
                    f"it was sampled with {setting} {spelling(value)}, and this build has "
                    f"{getattr(recipe, setting):g}. Set --{setting.replace('_', '-')} to match. {PRIOR}"
                )

    def check_job(self, model: str | None) -> None:
        """For the results of this build's own requests. A hosted API may answer for an alias under another name."""
        self._check_model(model, f"If both name the same weights, delete `model` from the results. {PRIOR}")

    def _check_model(self, model: Any, advice: str) -> None:
        if model and (name := spelling(model)) not in self._accepted:
            theirs = _parts(name)
            if not any(ours[-len(theirs) :] == theirs[-len(ours) :] for ours in self._names):
                raise BadRow(f"it came from the model {name!r:.100}, not {self._recipe.model}. {advice}")
            self._accepted.add(name)


def check_limit(sampling: Mapping[str, Any], ours: int | None) -> None:
    """For a rollout that was cut off: under a higher limit it might have been solved."""
    for limit in filter(None, map(sampling.get, _LIMITS)):
        if not ours or limit < ours:
            raise BadRow(
                f"it was cut off at {limit} tokens, and this build allows more. Set --max-tokens {limit}."
            )


def _parts(name: str) -> list[str]:
    """A name is the same with a folder or an owner before it, in the Hub's cache, and with a date after it."""
    return _DECORATION.sub("", name.strip().rstrip("/").casefold()).replace("--", "/").split("/")
