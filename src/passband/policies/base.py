"""What the measuring loop needs from a source of rollouts."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from typing import Protocol

from pydantic import BaseModel, ConfigDict

from passband.errors import PassbandError
from passband.types import Content, PolicyInput, Rollout


class Policy(Protocol):
    """A source of rollouts that a user can write. `generate` may be `async`.

    class Guess:
        def generate(self, prompt, seeds):
            return [Rollout(f"#### {Random(seed).randrange(10)}", tokens=2) for seed in seeds]

    It is sent prompts with tools only if `generate` has a parameter `tools`, and then returns a call as
    `Rollout("", messages=[reply])`. It is sent images only if it has the attribute `takes_images = True`.
    A pool's own token limit is passed as `max_tokens` if there is such a parameter, and longer rollouts are cut off.
    """

    def generate(self, prompt: Content, seeds: range) -> Sequence[Rollout] | Awaitable[Sequence[Rollout]]:
        """One rollout per seed, in order."""
        ...


class Identity(BaseModel):
    """What could be observed about a policy. None means that it could not be."""

    model_config = ConfigDict(frozen=True)

    server: str
    """Such as `vllm`, `llama-server`, `openai-compatible`, `transformers` or `custom`."""
    model: str | None = None
    """The name that the policy goes by."""
    server_version: str | None = None
    weights_sha256: str | None = None
    loaded: str | None = None
    """The path or Hub name that a server says it loaded: for an adapter, `ADAPTER on BASE`."""
    revision: str | None = None
    """The commit, for a Hub model; the digest that Ollama reports, for one of its models."""
    chat_template: str | None = None
    context: int | None = None
    """Most tokens in a prompt and its completion together."""
    device: str | None = None
    """In-process: the device and number format, such as `cpu, bfloat16`."""
    unsent: tuple[str, ...] = ()
    """Sampling settings that this server cannot be told. Its own values apply."""
    end_of_turn: str | None = None
    """The token with which the chat template ends a turn, unless it is known to be an end-of-sequence token."""
    bos: str | None = None
    """Under `--api completions`: the special tokens that are put before a prompt. Empty if there are none."""


def overflow(prompt_tokens: int, max_tokens: int | None, context: int | None) -> str | None:
    """Why a prompt and a completion of full length do not fit in the context, if they do not."""
    if context is None or prompt_tokens + (max_tokens or 1) <= context:
        return None
    return f"{prompt_tokens} tokens and {max_tokens or 1} more to generate exceed the context of {context}"


def require_room(max_tokens: int | None, context: int | None, option: str = "--max-tokens") -> None:
    if overflow(1, max_tokens, context):
        raise PassbandError(
            f"{option} {max_tokens} leaves no room for a prompt in the policy's context of {context} "
            f"tokens. Lower {option}, or serve the model with a longer context."
        )


class Engine(ABC):
    """A policy as the loop drives it: `open`, then `preflight` before the first `generate`, then `close`."""

    capacity: int = 1
    """How many completions the loop should keep outstanding right now. It may change at any time."""
    group: int = 1
    """Most completions to ask for in one call right now."""
    probes: int = 0
    """Completions spent on checks, in `preflight` and after failures."""

    @abstractmethod
    async def open(self) -> Identity:
        """Find out what the policy is, without a rollout, and refuse one that is not what was asked for."""

    def require_support(self, prompt: PolicyInput) -> None:  # noqa: B027
        """Raise `PromptUnsupported` for a prompt's tools or images, where that shows without a request."""

    def too_long(self, prompt: PolicyInput, max_tokens: int | None = None) -> str | None:
        """Why this prompt cannot fit, where a tokenizer can tell without a request."""
        return None

    def believes(
        self, refusal: str, prompt: PolicyInput, context: int | None, max_tokens: int | None = None
    ) -> bool:
        """Whether a stored refusal shows that the prompt is too long. 0.1.0 took other errors for that too."""
        return True

    async def preflight(self, prompts: Sequence[PolicyInput]) -> None:  # noqa: B027
        """Learn the policy's limits and refuse one that would give wrong pass rates.

        `prompts` are about ten of those to be measured. They are sampled only if a probe settles nothing.
        """

    @abstractmethod
    async def generate(
        self, prompt: PolicyInput, seeds: range, max_tokens: int | None = None
    ) -> list[Rollout]:
        """Rollouts for the first few seeds, at least one, in order. The loop asks again for the rest.

        A reply with tool calls has the assistant's whole message in `messages`. Images are sent as data URLs.
        `max_tokens` is the prompt's own limit, as `Prompt.max_tokens` holds it.

        Raises `PromptTooLong` or `PromptFailed` for this prompt, or `PassbandError` when the policy is lost.
        `RolloutsSpoiled` means that the `doubted` rollouts are not the policy's.
        """

    async def can_continue(self, prompts: Sequence[Content]) -> bool:
        """Whether `continued` works. It may try these few prompts, so a server's `preflight` comes first."""
        return False

    async def continued(self, prompt: Content, head: str, seed: int, max_tokens: int) -> Rollout:
        """What follows `head`, the start of a reply, in at most so many more tokens. 0 is no limit."""
        raise NotImplementedError

    @property
    def doubted(self) -> int:
        """How many of the latest rollouts may have come from a server that had gone bad."""
        return 0

    async def vouch(self) -> None:  # noqa: B027
        """After the last rollout: clear all doubt, or raise `RolloutsSpoiled`."""

    def forget_doubts(self) -> None:  # noqa: B027
        """The caller has dealt with the `doubted` rollouts. They, and all before them, are not doubted again."""

    async def close(self) -> None:  # noqa: B027
        """Release connections and memory."""
