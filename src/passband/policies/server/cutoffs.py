"""Telling a completion that reached its limit from one that the server ended at a limit of its own."""

import asyncio
from collections.abc import Awaitable, Callable

from passband.errors import PassbandError, PromptTooLong
from passband.policies.server.description import ServerDescription
from passband.policies.server.http import Fault
from passband.policies.server.signs import FEWEST_TOKENS
from passband.policies.server.wire import Answer, Dialect
from passband.types import PolicyInput

DEFAULT_COMPLETION_TOKENS = 16
"""The `max_tokens` that OpenAI's completions API applies when none is sent."""
# These three are judgements.
_REDRAWS = 8
"""Tries at getting a prompt cut off again. The first does it on a server that honours seeds."""
_EARLY_CUTS_BORNE = 2
"""So many are taken for accidents, and drawn again."""
_NEARLY_ALL = 0.99
"""Servers keep back a few tokens of the context."""

DrawAnswer = Callable[[PolicyInput, int, int | None], Awaitable[Answer]]
"""One completion that is not kept, from a prompt, a seed and a limit."""


class CutOffs:
    """Checks one endpoint's truncated completions. One that a trainer would have gone on with is no rollout."""

    def __init__(self, url: str, description: ServerDescription, dialect: Dialect, draw: DrawAnswer) -> None:
        self._url, self._description, self._dialect, self._draw = url, description, dialect, draw
        self._reached: set[int | None] = set()
        """The limits that a completion has been seen to reach."""
        self._hidden_context: int | None = None
        self._counts_exactly: bool | None = None
        self._early = 0
        self._checking = asyncio.Lock()

    async def check(self, prompt: PolicyInput, seeds: range, limit: int | None, answer: Answer) -> None:
        """For an answer with a truncated choice. A `Fault` has it drawn again."""
        if limit is None and self._dialect.needs_limit:
            raise self._default_length()
        if not (answer.counted and answer.prompt_tokens) or self._counts_exactly is False:
            return
        if len(answer.rollouts) == 1:
            await self._check_alone(prompt, seeds.start, limit, answer)
            return
        # Choices share one token count, so only a request for one shows where it was cut.
        seed = next(seed for seed, rollout in zip(seeds, answer.rollouts, strict=False) if rollout.truncated)
        if limit not in self._reached:
            async with self._checking:
                alone = None if limit in self._reached else await self._cut_again(prompt, seed, limit)
                if not alone or self._is_full(alone, limit):
                    return
            await self._check_alone(prompt, seed, limit, alone)

    def require_context(self) -> int:
        if self._description.context is None:
            raise PassbandError(
                f"{self._url} cuts completions at a length of its own unless it is given one, and does not "
                "say how long its context is. Set --max-tokens."
            )
        return self._description.context

    async def _check_alone(self, prompt: PolicyInput, seed: int, limit: int | None, answer: Answer) -> None:
        tokens, found = answer.rollouts[0].tokens, self._description
        if self._is_full(answer, limit) or tokens <= FEWEST_TOKENS:  # `Health` judges one cut off at once.
            return
        if limit is None:
            at_default = tokens == DEFAULT_COMPLETION_TOKENS and isinstance(prompt, str)
            if at_default or (found.server == "vllm" and not self._dialect.open_limit):
                raise self._default_length()
        async with self._checking:
            if self._counts_exactly is None and (half := await self._cut_again(prompt, seed, tokens // 2)):
                # Some services leave hidden reasoning out of the usage, or count with another tokenizer.
                self._counts_exactly = half.counted and half.rollouts[0].tokens == tokens // 2
            if self._counts_exactly is False:
                return
            length = answer.prompt_tokens + tokens
            if not found.context and (length == self._hidden_context or not await self._holds_more(length)):
                self._hidden_context = length
                if limit:
                    raise PromptTooLong(
                        f"{answer.prompt_tokens} tokens and {limit} more to generate exceed the context of {length}"
                    )
                self._reached.add(None)
                return
        self._early += 1
        if self._early <= _EARLY_CUTS_BORNE:
            raise Fault("failed", f"the server cut a completion off at {tokens} tokens")
        raise PassbandError(
            f"{self._url} cuts completions off at {tokens} tokens, although they are allowed "
            f"{limit or 'the whole context'}. Those are not kept. Raise the server's own limit and run the same "
            f"command to resume, or measure and train with --max-tokens {tokens}."
        )

    def _is_full(self, answer: Answer, limit: int | None) -> bool:
        """Whether one completion had all that it was allowed. Notes it if so."""
        context = self._description.context or self._hidden_context
        if not (limit or context):
            return False
        least = limit - 1 if limit else _NEARLY_ALL * ((context or 0) - answer.prompt_tokens) - 2
        if full := answer.rollouts[0].tokens >= least:
            self._reached.add(limit)
        return full

    def _default_length(self) -> Fault:
        self.require_context()
        self._dialect.needs_limit = True
        return Fault("failed", "the server applied its default length")

    async def _cut_again(self, prompt: PolicyInput, seed: int, limit: int | None) -> Answer | None:
        for tried in range(_REDRAWS):
            if (answer := await self._draw(prompt, seed + tried, limit)).rollouts[0].truncated:
                return answer
        return None

    async def _holds_more(self, tokens: int) -> bool:
        """Whether the server takes a longer prompt whole. If not, its context ends there."""
        try:
            return (await self._draw(" word" * (tokens + 1), 0, 1)).prompt_tokens > tokens
        except (Fault, PromptTooLong) as error:
            if isinstance(error, Fault) and error.cause != "rejected":
                raise
            return False
