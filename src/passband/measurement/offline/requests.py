"""Turning what the ledger lacks into batch requests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from passband._support.files import json_line
from passband._support.wording import counted, one_line
from passband.errors import AwaitingResults, PromptFailed
from passband.measurement.connection import Connection
from passband.measurement.loop import Asks
from passband.measurement.offline.deferring import Deferring
from passband.measurement.offline.failures import Failures
from passband.measurement.offline.request_ids import RequestId, build_tag
from passband.measurement.offline.shards import write_shards
from passband.measurement.prompts import KeyedPrompts
from passband.policies.batch import BatchEngine
from passband.policies.server.wire import CHARACTERS_PER_TOKEN
from passband.recipe import Recipe
from passband.records.ledger import Ledger
from passband.types import Ask, Removal, as_text, with_tools

_MOST_CHOICES = 64
"""In one request. OpenAI allows 128."""
_PROMPT_TOKEN_COST = 0.1
"""In generated tokens, and the next two in tokens and rollouts. All three are judgements that only balance shards."""
_USUAL_TOKENS, _POOL_WEIGHT = 1000, 0.5


class Requests:
    """Stands where the policy would: the loop answers `asks` from the ledger, and calls `defer` for what it lacks."""

    def __init__(
        self, asks: Asks, keyed: KeyedPrompts, recipe: Recipe, connection: Connection, ledger: Ledger
    ) -> None:
        assert isinstance(connection.engine, BatchEngine)
        # A guess at the next round may buy rollouts that are never used, which a budget must not.
        self.asks = Deferring(asks, look_ahead=not recipe.budget)
        self._keyed, self._recipe, self._connection, self._ledger = keyed, recipe, connection, ledger
        self._engine, self._failures = (
            connection.engine,
            Failures(ledger, keyed.keys.tolist(), connection.engine),
        )

    def defer(self, ask: Ask, start: int, stop: int) -> Removal | None:
        """Note that these samples are wanted, unless the prompt is to be set aside."""
        prompt = self._keyed.prompts[ask.position]
        sent, limit = with_tools(prompt.prompt, prompt.tools), self._recipe.token_limit(prompt.max_tokens)
        if removal := self._failures.removal(self._keyed.key(ask.position), start, sent, limit):
            return removal
        try:
            self._connection.request(prompt.prompt, prompt.tools)
        except PromptFailed as error:
            return Removal(error.reason, str(error))
        self.asks.defer(ask, start, stop)
        return None

    def write(self, out: Path) -> None:
        """Raises `AwaitingResults` once the files are written. Does nothing if nothing is wanted."""
        if not (wanted := self.asks.wanted()):
            return
        if not self._connection.runs(self._ledger):  # So that a build with a server knows their results.
            self._connection.start_run(self._ledger)
        choices = 1 if self._failures.one_choice else _MOST_CHOICES
        parts = [
            Ask(position, first, min(first + choices, stop))
            for position, start, stop in wanted
            for first in range(start, stop, choices)
        ]
        files = write_shards(out, self._lines(parts), self._recipe.shards)
        rollouts = sum(part.stop - part.start for part in parts)
        lines = [
            f"Waiting for {counted(rollouts, 'rollout')}. "
            f"Wrote {counted(len(parts), 'request')} to {counted(len(files), 'file')} in {files[0].parent}.",
            *self._notes(parts, len(files)),
            "Run them as batch jobs. Then repeat this command, adding --rollouts-from with their results.",
        ]
        raise AwaitingResults("\n".join(lines), files, len(parts), rollouts)

    def _lines(self, parts: Sequence[Ask]) -> Iterator[tuple[bytes, float]]:
        keyed, recipe, engine = self._keyed, self._recipe, self._engine
        tag, seeds = build_tag(self._connection.key, recipe.seed), keyed.seeds(recipe.seed, self.asks.most)
        for (position, start, stop), length in zip(parts, self._lengths(parts), strict=True):
            prompt, seed = keyed.prompts[position], int(seeds[position])
            sent, limit = (
                self._connection.request(prompt.prompt, prompt.tools),
                recipe.token_limit(prompt.max_tokens),
            )
            request = {
                "custom_id": str(RequestId(tag, keyed.key(position), start, stop, seed)),
                "method": "POST",
                "url": engine.url,
                "body": engine.body(sent, range(seed + start, seed + stop), limit),
            }
            reading = _PROMPT_TOKEN_COST * len(as_text(prompt.prompt)) / CHARACTERS_PER_TOKEN
            yield json_line(request), reading + (stop - start) * min(length, limit or length)

    def _lengths(self, parts: Sequence[Ask]) -> list[float]:
        """The tokens expected of a rollout: (its prompt's sum + w * the mean of all) / (its prompt's count + w)."""
        ledger, seen = self._ledger, []
        for position, start, _ in parts:
            stored = ledger.samples(ledger.find(self._keyed.key(position)) or 0, 0, 0, start) if start else []
            seen.append((sum(sample.tokens for sample in stored), len(stored)))
        tokens, rollouts = map(sum, zip(*seen, strict=True))
        mean = tokens / rollouts if tokens else _USUAL_TOKENS
        return [(own + _POOL_WEIGHT * mean) / (count + _POOL_WEIGHT) for own, count in seen]

    def _notes(self, parts: Sequence[Ask], files: int) -> Iterator[str]:
        if files > self._recipe.shards:
            yield "There are more files than --shards, so that each stays within 50,000 requests and 200 MB."
        earlier = (self._failures.reasons(self._keyed.key(part.position), part.start) for part in parts)
        if failed := list(filter(None, earlier)):
            ((commonest, _),) = Counter(why for reasons in failed for why in reasons).most_common(1)
            yield f"{len(failed):,} of them failed before, most often with: {one_line(commonest, 300)}"
