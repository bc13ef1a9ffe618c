"""An environment's options, which may be nested or have dots in their names."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from passband.errors import PassbandError
from passband.recipe.base import typed


def flat(options: Mapping[str, Any]) -> dict[str, Any]:
    """Each value by its dotted name."""
    found = dict(_entries(options, ""))
    # The command reads the harness `null` as JSON's null, for which the `verifiers` library would take `bash`.
    return found | {name: "null" for name, v in found.items() if v is None and name.endswith("harness.id")}


def require_given(taskset: str, recorded: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse to run a taskset with options that only a build's folder gives, since it may be a stranger's.

    They say where its commands run, what it installs, and which server gets which key. No list of the harmless
    ones would stay right as the library and its tasksets grow, so the user gives them all.
    """
    recorded = flat(recorded)
    if recorded.keys() <= flat(given).keys():
        return
    flags = (shlex.quote(f"--environment-options.{name}={_as_typed(v)}") for name, v in recorded.items())
    lines = [
        f"A folder cannot choose how {taskset} runs on your machine. If you accept the build's options, give them "
        "yourself, or as environment_options= from Python:",
        *(f"  {flag}" for flag in flags),
    ]
    if "subprocess" in recorded.values():
        lines.append(
            "With subprocess, the policy's commands run on this machine with no sandbox. An audit can take docker "
            "in its place."
        )
    raise PassbandError("\n".join(lines))


def _entries(options: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        path = prefix + str(name).replace("-", "_")
        yield from _entries(value, f"{path}.") if isinstance(value, Mapping) else [(path, value)]


def _as_typed(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and typed(value) == value
    return value if is_plain else json.dumps(value)
