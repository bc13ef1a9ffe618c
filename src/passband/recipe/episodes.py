"""Settings for rollouts of several turns."""

from typing import Any

from pydantic import Field

from passband.recipe.base import Settings, Several

TASKSET = "verifiers:"
"""How the name of a taskset of the `verifiers` library starts."""

CODE = ("environment", "tools", "environment_factory", "reward_funcs")
"""The settings that name code. From Python they may be the objects themselves."""


class Acting(Settings):
    """The environment in which the policy acts, and the limits on an episode."""

    environment: str | None = None
    """`module:name`, `file.py:name` or `verifiers:TASKSET`. A rollout is then an episode in it."""
    environment_options: dict[str, Any] = Field(default_factory=dict)
    """Keywords for the environment's class, or the `verifiers` library's settings, such as `agent.runtime.type`."""
    tools: Several[str] = ()
    """Functions that the policy may call, as in TRL. Each `module:name` names one function or a list."""
    environment_factory: str | None = None
    """A class whose public methods are tools, as in TRL: `module:name`."""
    reward_funcs: Several[str] = ()
    """TRL reward functions for episodes with tools, each as `module:name`."""
    max_turns: int = Field(100, ge=1)
    """The most replies of the policy in an episode."""
    episode_timeout: float = Field(900.0, gt=0)
    """Seconds that the environment may take over an episode. Waiting for the policy does not count."""
    episodes_in_flight: int | None = Field(None, gt=0)
    """The most episodes under way at once. Default: 64, or for a `verifiers` taskset twice the cores if that is
    less."""
