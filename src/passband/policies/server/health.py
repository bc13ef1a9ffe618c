"""Noticing a server that still answers, but no longer as the policy."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import cycle, groupby, islice

import orjson

from passband.errors import PromptTooLong
from passband.policies.server.endpoint import Endpoint
from passband.policies.server.http import Fault, backoff
from passband.policies.server.signs import FEWEST_EQUAL_PROBES, Sign, Suspect, equal_probes_needed
from passband.types import PolicyInput, Rollout

GARBLED, GREEDY = "its completions are empty or garbled", "it gives one text whatever the seed"
# All of these are judgements.
_UNPROVEN_ROLLOUTS = 128
"""Rollouts after which the server is probed, if no two of one prompt have differed. That takes two short probes."""
_UNPROVEN_AT_THE_END = 16
_GARBLED_PROBES = 4
"""Probes in a row that show that fault."""
_REDRAWS = 8
_SHORTEST_STRETCH = 4
"""Suspects in a row. Where seeds do not repeat a text, fewer cannot be told from the policy's own."""
_PROMPTS_REMEMBERED = 8192
_ENDS = 64
"""Characters at each end of a text that, with its length, stand for it."""
_TRIES = 3


Ticket = tuple[int, int]
"""When a request was sent: its number, and how many rollouts had been delivered."""


class Health:
    """Watches one address for two signs: garbled rollouts, and twins, which are one prompt's equal rollouts.

    A healthy policy may show both, so a sign only leads to a check: a probe that varied in the preflight must
    still vary, and the suspects' seeds must give the same again. A rollout that fails this is drawn again with
    its seed. Those that were already delivered are taken back, as far as `doubted_since`.

    `delivered` counts the rollouts that the engine has returned, from all its endpoints.
    """

    def __init__(self, delivered: Callable[[], int]) -> None:
        self.illness: str | None = None
        self.spoiled_since: int | None = None
        self._delivered = delivered
        self._garbled, self._twins = Sign(), Sign()
        self._checking = asyncio.Lock()
        self._alert = False
        """Whether the check's first probes look bad. Then no reply is delivered, so nothing more is asked for."""
        self._latest: dict[int, tuple[int, object, bool, int, int]] = {}
        """By prompt, its last rollout's seed, outline, whether it was a twin, its number and `delivered` when sent."""
        self._requests = self._rollouts = 0
        self._proven = self._proven_rollouts = 0
        """`delivered`, and the rollouts from here, when the server was last seen to sample."""
        self._all_void = self._suspects_void = 0
        """The last request whose reply is not taken, and the last whose reply is not taken if it is suspect."""
        self._repeats_seeds, self._seed_trials = False, 0

    @property
    def doubted_since(self) -> int | None:
        """How many of the engine's rollouts come before the first that this server may have spoiled."""
        if not (self._garbled.replies or self._twins.replies):
            return self.spoiled_since
        return _earliest([sign for sign in (self._garbled, self._twins) if sign.doubtful], self.spoiled_since)

    def ticket(self) -> Ticket:
        self._requests += 1
        return self._requests, self._delivered()

    def screen(
        self, endpoint: Endpoint, ticket: Ticket, prompt: PolicyInput, seeds: range, rollouts: list[Rollout],
        max_tokens: int | None,
    ) -> Awaitable[None] | None:  # fmt: skip
        """None if these rollouts may be delivered at once, else a check to wait for. Either may raise a `Fault`."""
        limit = endpoint.settings.token_limit(max_tokens)
        garbled = [at for at, rollout in enumerate(rollouts) if endpoint.garbled(rollout, limit)]
        self._require_valid(ticket, bool(garbled))
        suspects = []
        if garbled:
            for at, rollout in enumerate(rollouts):
                suspects += [Suspect(prompt, max_tokens, seeds[at], rollout.text)] * (at in garbled)
                self._garbled.add(suspects[-1] if at in garbled else None)
        else:
            self._garbled.add_sound(len(rollouts))
            if endpoint.varied and rollouts[0].text:
                self._compare(ticket, prompt, max_tokens, seeds, rollouts)
        self._rollouts += len(rollouts)
        if suspects or self._alert or (self._due(endpoint) and not self._checking.locked()):
            return self._wait_for_check(endpoint, ticket, suspects)
        return None

    async def _wait_for_check(self, endpoint: Endpoint, ticket: Ticket, suspects: list[Suspect]) -> None:
        async with self._checking:
            self._require_valid(ticket, bool(suspects))
            try:
                if self._due(endpoint):
                    await self._check(endpoint)
            except Fault:
                if suspects:
                    raise
            finally:
                self._alert = False
        self._require_valid(ticket, bool(suspects))
        for suspect in suspects:
            suspect.since = self._delivered()

    async def vouch(self, endpoint: Endpoint) -> None:
        """After the last rollout: settle what is still open. What cannot be settled counts as spoiled."""
        async with self._checking:  # A request for a prompt that was set aside may still be in a check.
            unproven = endpoint.varied and self._rollouts - self._proven_rollouts > _UNPROVEN_AT_THE_END
            try:
                if not self.illness and (unproven or self.doubted_since is not None):
                    await self._check(endpoint)
            except Fault:
                self.spoiled_since = self.doubted_since

    async def require_recovery(self, endpoint: Endpoint) -> None:
        if illness := await self._diagnose(endpoint):
            raise Fault("unsound", illness)
        self._void(self.illness)
        self.illness = None

    def _require_valid(self, ticket: Ticket, suspect: bool) -> None:
        void = self._suspects_void if suspect else self._all_void
        if ticket[0] <= void or self.illness == GREEDY or (suspect and self.illness):
            raise Fault("unsound", self.illness or GARBLED)

    def _due(self, endpoint: Endpoint) -> bool:
        unproven = endpoint.varied and self._rollouts - self._proven_rollouts > _UNPROVEN_ROLLOUTS
        return bool(unproven or self._garbled.alarmed or self._twins.alarmed) and not self.illness

    def _compare(
        self,
        ticket: Ticket,
        prompt: PolicyInput,
        max_tokens: int | None,
        seeds: range,
        rollouts: list[Rollout],
    ) -> None:
        """One comparison a reply: between its first two choices, or else with the prompt's last reply."""
        seed, text, sent, number = seeds[0], rollouts[0].text, ticket[1], self._rollouts
        key, twin = _outline_of(prompt), None
        latest, outline = self._latest.get(key), (len(text), text[:_ENDS], text[-_ENDS:])
        if len(rollouts) > 1:
            twin, seed = text == rollouts[1].text, seeds[1]
        elif latest and latest[0] != seed:
            twin, number, sent = outline == latest[1], latest[3], min(sent, latest[4])
        if twin is False:  # One of the two was sampled, so any fault began after the first was sent.
            self._proven = max(self._proven, sent)
            self._proven_rollouts = max(self._proven_rollouts, number)
        if twin is not None and not (latest and latest[2]):  # A prompt with one answer counts once.
            self._twins.add(Suspect(prompt, max_tokens, seed, text, self._proven) if twin else None)
        if len(self._latest) >= _PROMPTS_REMEMBERED:
            self._latest.clear()
        self._latest[key] = (seeds[0], outline, bool(twin), self._rollouts, ticket[1])

    async def _check(self, endpoint: Endpoint) -> None:
        signs = [sign for sign in (self._garbled, self._twins) if sign.doubtful]
        counts = [len(sign.replies) for sign in signs]
        began, proven, self._proven_rollouts = self._delivered(), self._proven, self._rollouts
        for sign in signs:
            sign.hold()
        illness, passed = await self._diagnose(endpoint), None
        for sign, count in zip(signs, counts, strict=True):
            if not (illness or passed or await self._are_own(endpoint, sign, count)):
                passed = GARBLED if sign is self._garbled else GREEDY
        if signs and not (illness or passed):
            illness = await self._diagnose(
                endpoint
            )  # A fault that began meanwhile would repeat the suspects.
        if not (fault := illness or passed):
            self._proven = max(self._proven, began)
            for sign, count in zip(signs, counts, strict=True):
                sign.acquit(count)
            return
        since = _earliest([self._garbled, *signs], self.spoiled_since, proven if fault == GREEDY else None)
        self.illness, self.spoiled_since = illness, since
        if (
            passed == GREEDY
        ):  # Rounding on a GPU also changes a text now and then, and must not do this often.
            self._twins.acquit(counts[-1])
        self._garbled.strict |= fault == GARBLED
        for sign in (self._garbled, *signs):
            sign.reset()
        self._void(fault)

    def _void(self, fault: str | None) -> None:
        """Take no reply that the fault may have touched."""
        self._suspects_void = self._requests
        if fault == GREEDY:
            self._all_void = self._requests
            self._proven, self._proven_rollouts = self._delivered(), self._rollouts
            self._twins.reset()
            self._latest.clear()

    async def _diagnose(self, endpoint: Endpoint) -> str | None:
        """What is wrong with the server right now, if anything."""
        seen, texts, sound = set(), [], False
        for drawn in range(1, equal_probes_needed(endpoint.sampled) + 1):
            rollout = await _probe(endpoint)
            seen.add(rollout[:3])
            texts.append(rollout.text)
            sound = sound or not endpoint.garbled(rollout, endpoint.sampler.limit)
            if sound and (len(seen) > 1 or not endpoint.varied):
                if not self.illness:
                    endpoint.sampled.update(texts)
                self._alert = False
                return None
            self._alert = drawn > 1 and not self.illness
            if not sound and drawn == _GARBLED_PROBES:
                return GARBLED
        return GREEDY

    async def _are_own(self, endpoint: Endpoint, sign: Sign, count: int) -> bool:
        """Whether the server, which is well now, shows the sign again on the suspects among the first replies."""

        async def shows_again(suspect: Suspect) -> bool:
            again = await _insist(
                endpoint, lambda: endpoint.redraw(suspect.prompt, suspect.seed, suspect.max_tokens)
            )
            if sign is self._twins:
                return again.text == suspect.text
            return endpoint.garbled(again, endpoint.settings.token_limit(suspect.max_tokens))

        suspects = list(filter(None, sign.replies[:count]))
        repeats = await self._seeds_repeat(endpoint)
        if not suspects or not sign.replies:  # The server recovered meanwhile, which dealt with them.
            return True
        if repeats:
            spread = suspects if sign.strict else suspects[:: -(-len(suspects) // _REDRAWS)]
            # A server that flickers may garble a redraw too.
            for suspect in spread * _TRIES if sign is self._garbled else spread:
                if not await shows_again(suspect):
                    return False
            return True
        longest = max((len(list(run)) for shown, run in groupby(sign.replies, bool) if shown), default=0)
        if longest < _SHORTEST_STRETCH:
            return True
        for suspect in islice(cycle(filter(None, sign.replies)), _REDRAWS):
            if await shows_again(suspect):
                return True
        return False

    async def _seeds_repeat(self, endpoint: Endpoint) -> bool:
        """Whether two seeds that give different texts each give theirs again."""
        if endpoint.description.server in ("vllm", "llama-server", "ollama"):
            return True
        if endpoint.varied and self._seed_trials < _TRIES and not self._repeats_seeds:
            self._seed_trials += (
                1  # A fault may fall on these probes too, so one trial does not show that none do.
            )
            seeds: dict[str, int] = {}
            for seed in range(2**31 - FEWEST_EQUAL_PROBES, 2**31):
                seeds.setdefault((await _probe(endpoint, seed)).text, seed)
                if len(seeds) > 1:
                    again = [(await _probe(endpoint, s)).text for s in seeds.values()]
                    self._repeats_seeds = again == list(seeds)
                    break
        return self._repeats_seeds


def _outline_of(prompt: PolicyInput) -> int:
    """Two prompts must not share it, or their different replies would pass for proof that the server samples."""
    if isinstance(prompt, str):
        return hash(prompt)
    if isinstance(prompt, list) and len(prompt) <= 2 and type(last := prompt[-1]["content"]) is str:
        return hash(last)
    return hash(orjson.dumps(prompt))


def _earliest(signs: list[Sign], *others: int | None) -> int | None:
    marks = [suspect.since for sign in signs for suspect in sign.replies if suspect]
    return min((mark for mark in (*marks, *others) if mark is not None), default=None)


async def _probe(endpoint: Endpoint, seed: int | None = None) -> Rollout:
    prompt, limit, fields = endpoint.sampler
    fields = fields | ({"seed": seed} if seed and endpoint.dialect.seeded else {})

    async def attempt() -> Rollout:
        return (await endpoint.probe(prompt, 1, limit, **fields)).rollouts[0]

    return await _insist(endpoint, attempt)


async def _insist(endpoint: Endpoint, attempt: Callable[[], Awaitable[Rollout]]) -> Rollout:
    failures = 0
    while True:
        try:
            return await attempt()
        except PromptTooLong as error:
            raise Fault("failed", str(error)) from None
        except Fault as fault:
            if (failures := failures + 1) == _TRIES or fault.cause in ("unreachable", "hung"):
                raise
            await asyncio.sleep(backoff(endpoint.settings, failures, fault))
