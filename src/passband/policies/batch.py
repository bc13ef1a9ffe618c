"""A policy that is reached only through batch files, and so is never called."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from passband.errors import PassbandError
from passband.policies import weights
from passband.policies.base import Engine, Identity
from passband.policies.server.description import ServerDescription
from passband.policies.server.special_tokens import end_of_turn_in_files
from passband.policies.server.wire import Dialect
from passband.recipe.policy import Serving
from passband.types import PolicyInput, Rollout

SERVER = "batch"
_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-(?!oss)\d|chatgpt-|o\d\b)")
_OPENAI_COMPLAINTS = ("top_k", "min_p", "repetition_penalty", "max_completion_tokens")
"""What OpenAI's API would name in refusing a request: three fields that it lacks, and its name for the limit."""


class BatchEngine(Engine):
    capacity = 256
    """Nothing is drawn, so this only sets how many stored rollouts may wait for their verdict."""

    def __init__(self, settings: Serving) -> None:
        self._settings, self._folder = settings, Path(settings.model or "")
        self._local = bool(settings.model and weights.checkpoint_files(self._folder))
        turn = end_of_turn_in_files(self._folder) if self._local and settings.api == "chat" else None
        self._found = ServerDescription(settings.model or "", SERVER, end_of_turn=turn)
        self._dialect = Dialect(settings, self._found)
        self.url = "/v1/chat/completions" if settings.api == "chat" else "/v1/completions"
        if _OPENAI_MODEL.match(self._found.model) and settings.api == "chat":
            self.reword(_OPENAI_COMPLAINTS)

    async def open(self) -> Identity:
        if self._local:
            self._found.weights_sha256 = await weights.checkpoint_sha256([self._folder])
            self._found.revision = weights.hub_revision(self._folder)
        return self._found.identity()

    def reword(self, complaints: Iterable[str]) -> set[str]:
        """Heed the complaints about a request's fields that leave its sampling as it is. Returns those."""
        return {complaint for complaint in complaints if self._dialect.adapt(complaint)}

    def body(self, prompt: PolicyInput, seeds: range, limit: int | None) -> dict[str, Any]:
        return self._dialect.body(prompt, seeds, limit)

    async def generate(
        self, prompt: PolicyInput, seeds: range, max_tokens: int | None = None
    ) -> list[Rollout]:
        raise PassbandError("An offline build calls no policy. Name a server with --endpoint.")
