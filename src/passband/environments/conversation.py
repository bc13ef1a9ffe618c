"""The policy as an environment sees it, and the transcript that this leaves."""

import asyncio
import copy
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import orjson

from passband.text.tool_calls import reply_in
from passband.types import Content, Episode, Message, Rollout, Stop, Tool, as_messages


class EpisodeOver(Exception):
    """The policy has no more turns, or its context is full. Unless this is caught, the episode earns 0.

    The episode's stop reason is then `max_turns` or `context`. It is `length` if the last reply was cut off. A task
    whose first turn does not fit is set aside as `too_long`.
    """


class Turn(NamedTuple):
    """One call of the policy."""

    messages: list[Message]
    tools: list[Tool] | None
    seed: int
    max_tokens: int | None
    """None leaves the limit to the task and the recipe."""


def turn_seed(seed: int, turn: int) -> int:
    """The first turn has its episode's seed, as a single completion has. Later ones are hashed into 30 bits."""
    if not turn:
        return seed
    return int.from_bytes(hashlib.sha256(f"{seed} {turn}".encode()).digest()[:4]) >> 2


class Conversation:
    """The `chat` of one episode. `draw` answers a turn, with None if the policy's context cannot hold it."""

    def __init__(self, draw: Callable[[Turn], Awaitable[Rollout | None]], seed: int, max_turns: int) -> None:
        self.seed = seed
        """For the environment's own random choices. It is the same whenever this episode is played."""
        self.turns_left = max_turns
        self.tokens = 0
        """Those that the policy has written so far."""
        self.truncated = False
        """Whether the last reply was cut off."""
        self._draw, self._one_at_a_time = draw, asyncio.Lock()
        self._first: Turn | None = None
        self._added: list[Message] = []
        self._replies: list[tuple[int, int, bool]] = []
        self._latest: list[Message] = []
        self._theirs: Content = []
        self._text = ""
        self._stop: Stop | None = None

    async def __call__(
        self, messages: Content, tools: Sequence[Tool] | None = None, *, max_tokens: int | None = None
    ) -> Message:
        """The assistant's next message, in OpenAI's form. `max_tokens` replaces the build's limit for this reply."""
        sent, offered = _snapshot(messages), orjson.loads(orjson.dumps(list(tools))) if tools else None
        async with self._one_at_a_time:
            if self.turns_left <= 0:
                self._stop = "max_turns"
                raise EpisodeOver("the policy has had all its turns")
            turn = Turn(sent, offered, turn_seed(self.seed, len(self._replies)), max_tokens)
            if (drawn := await self._draw(turn)) is None:
                self._stop = "context"
                raise EpisodeOver("the conversation no longer fits in the policy's context")
            if self._first:
                self._added += self._news(sent)
            self._first, reply = self._first or turn, reply_in(drawn)
            self._replies.append((len(self._added), drawn.tokens, drawn.truncated))
            self._added.append(reply)
            self._latest, self._theirs, self._text, self._stop = [*sent, reply], messages, drawn.text, None
            self.turns_left -= 1
            self.tokens += drawn.tokens
            self.truncated = drawn.truncated
        return copy.deepcopy(reply)

    @property
    def refused(self) -> bool:
        """Whether the last call raised `EpisodeOver`."""
        return self._stop is not None

    def end(self, stop: Stop) -> None:
        """Record that the environment itself ends the episode at a limit."""
        self._stop = stop

    def rollout(self, reward: float | None) -> Rollout | None:
        """The finished episode. None if the policy never spoke."""
        if self._first is None:
            return None
        # What the environment appended after the last reply, such as a final tool result.
        last = _snapshot(self._theirs) if len(self._theirs) > len(self._latest) else []
        goes_on = isinstance(self._theirs, list) and self._shared(last) == len(self._latest)
        messages = self._added + (self._news(last) if goes_on else [])
        stop = self._stop or ("length" if self.truncated else "done")
        episode = Episode(self._first.messages, self._first.tools, self._replies, stop)
        return Rollout(self._text, self.tokens, stop in ("length", "context"), messages, reward, episode)

    def _news(self, messages: list[Message]) -> list[Message]:
        """An environment that rewrites the history has all from its first change recorded again."""
        return messages[self._shared(messages) :]

    def _shared(self, messages: list[Message]) -> int:
        """How many messages these have in common with the last call. A reply may come back in another form."""
        for at, (ours, theirs) in enumerate(zip(self._latest, messages, strict=False)):
            if ours != theirs and not (at + 1 == len(self._latest) and theirs["role"] == "assistant"):
                return at
        return min(len(self._latest), len(messages))


def _snapshot(messages: Any) -> list[Message]:
    """A copy, since the environment goes on changing its list."""
    listed = as_messages(messages)
    if not (listed and isinstance(listed, list) and all(isinstance(m, dict) and "role" in m for m in listed)):
        raise TypeError(f"chat takes a list of messages with `role` and `content`, not {messages!r:.200}")
    copied: list[Message] = orjson.loads(orjson.dumps(listed))
    return copied
