"""What an environment is."""

import hashlib
from typing import Any, NamedTuple, Protocol

import orjson
from pydantic import BaseModel, ConfigDict

from passband.environments.conversation import Conversation
from passband.types import Prompt


class Environment(Protocol):
    """Plays one episode of a task with the policy. Many calls of `run` are under way at once.

        class Echo:
            version = "1"  # stored episodes are reused while this stays

            async def run(self, task, chat):
                reply = await chat([{"role": "user", "content": task.text}])
                return reply["content"] == task.columns["word"]

    If it is an async context manager, it is entered before its first episode and left after its last.
    If it has a method `tasks()`, the rows that this returns are the pool of a build that names none.

    A task has `id`, `prompt`, `text`, `columns` and `tools`. `Folder.stored(row)` gives its stored episodes, each
    with `reward`, `tokens`, `stop`, `episode.opening` (what the policy was first sent) and `messages` (all that
    followed).
    """

    async def run(self, task: Prompt, chat: Conversation) -> Any:
        """The episode's reward, from 0 to 1."""
        ...


class EnvironmentFacts(BaseModel):
    """What the provenance says about an environment."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    """Of its class, its functions or its taskset, wherever they are kept."""
    version: str
    """Its own `version`, or else a hash of its code."""
    options: dict[str, Any] = {}
    max_turns: int
    stateful: bool = True
    """Whether it is shown a task's gold and columns. Plain tools are not."""
    gives_reward: bool = True
    """Otherwise a verifier judges the policy's last message."""
    passed: list[str] = []
    """The settings that were objects in the builder's program, so that the recipe lacks them."""

    def key_of(self, task: Prompt) -> str:
        """What an episode depends on, beside the policy and the task's messages."""
        state = state_of(task) if self.stateful else None
        return _digest([self.name, self.version, self.options, self.max_turns, state])


class Loaded(NamedTuple):
    environment: Environment
    facts: EnvironmentFacts


def state_of(task: Prompt) -> str:
    """A hash of what tells two tasks with one text apart."""
    return _digest([task.gold, task.columns])


def _digest(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
