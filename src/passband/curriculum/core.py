"""The curriculum that a trainer draws from and reports to."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from passband._support.logging import log
from passband.curriculum import state as saved
from passband.curriculum.arrangement import Arrangement
from passband.curriculum.choosing import Chooser
from passband.curriculum.evidence import FOR_GOOD, NEVER, UNKNOWN, Evidence, Id
from passband.curriculum.inputs import (
    read_id,
    read_outcomes,
    read_shares,
    whole_number,
)
from passband.curriculum.progress import Progress
from passband.curriculum.rules import Rules, rules_for
from passband.errors import PassbandError
from passband.recipe.keywords import CurriculumKeywords
from passband.recipe.signatures import checks_keywords, takes
from passband.statistics.grid import COARSE_RATES
from passband.types import Band, Bucket, Content

LOST_AFTER = 100
"""Steps after which a group that has not come back no longer keeps its prompt from being drawn. Set by hand."""


class _LoadKeywords(CurriculumKeywords, total=False):
    group_size: int
    seed: int
    recipe: str
    texts: Iterable[Content] | Mapping[Id, Content] | None
    features: ArrayLike | Mapping[Id, ArrayLike] | None
    measured: Mapping[Any, Sequence[Any]] | None
    domains: Iterable[str] | Mapping[Id, str] | None
    mix: Mapping[str, float] | None


class Curriculum:
    """Chooses each batch of prompts from how earlier groups turned out.

        curriculum = Curriculum(ids, group_size=8)
        for id in curriculum.sample(64):
            belongs_in_loss = curriculum.observe(id, [True, False, ...])

    `texts` (strings or chat messages) and `features` (numbers), in the order of `ids` or keyed by them, let
    what is seen of some prompts carry to the rest. `measured` maps ids to (successes, rollouts) from before
    training. `domains` gives each prompt's domain, and `mix` each domain's share of every batch, by default its share
    of `ids`. `recipe` names a preset of `Rules`, and further keywords change single rules. The same calls give the
    same batches. Call it from one thread at a time.
    """

    @takes(Rules)
    def __init__(
        self,
        ids: Iterable[Id],
        group_size: int = 8,
        seed: int = 0,
        *,
        recipe: str = "default",
        texts: Iterable[Content] | Mapping[Id, Content] | None = None,
        features: ArrayLike | Mapping[Id, ArrayLike] | None = None,
        measured: Mapping[Any, Sequence[Any]] | None = None,
        domains: Iterable[str] | Mapping[Id, str] | None = None,
        mix: Mapping[str, float] | None = None,
        **settings: Unpack[CurriculumKeywords],
    ) -> None:
        self.preset, self.rules = recipe, rules_for(recipe, **settings)
        self.group_size = whole_number("group_size", group_size, least=2)
        self.seed = whole_number("seed", seed, least=0)
        self._pool = pool = Arrangement(ids, texts, features, measured, domains, mix)
        self.ids, self._positions, self._domains = pool.given, pool.positions, pool.domains
        self.source: dict[str, Any] | None = None
        """The build that the prompts came from, for the record of training."""
        if self.rules.keep and not self.rules.prune and not pool.measured:
            raise PassbandError(
                "A static band needs pass rates from before training. Start from a build with "
                "Curriculum.load(folder), or pass measured={id: (successes, rollouts)}."
            )
        self._evidence = self._first_evidence()
        self._rng = np.random.default_rng(self.seed)
        self._progress = Progress()
        self._in_flight: dict[Id, int] = {}

    @classmethod
    @checks_keywords
    def load(
        cls,
        build: str | os.PathLike[str],
        *,
        buckets: Sequence[Bucket] | None = None,
        **options: Unpack[_LoadKeywords],
    ) -> Self:
        """Start from a build's usable prompts (or only these `buckets`), with their text, rollouts and domains."""
        from passband.curriculum.builds import read_build

        start = read_build(build, buckets)
        usual: _LoadKeywords = {"texts": start.texts, "measured": start.measured}
        if options.get("recipe") == "static":
            usual["keep"] = start.band
        if "domains" not in options:
            usual["domains"], usual["mix"] = start.domains, start.mix_of(start.ids)
        curriculum = cls(start.ids, **(usual | options))
        curriculum.source = start.source
        return curriculum

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def step(self) -> int:
        """The step of the latest draw; 0 before the first."""
        return self._progress.step

    @property
    def band(self) -> Band | None:
        """The current stage's band, where the rules have bands."""
        bands = self.rules.bands
        return Band(*bands[min(self._progress.stage, len(bands) - 1)]) if bands else None

    @property
    def mix(self) -> dict[str, float] | None:
        """Each domain's share of a batch, where there are several."""
        domains = self._domains
        return dict(zip(domains.names, domains.shares.tolist(), strict=True)) if len(domains) > 1 else None

    @property
    def in_flight(self) -> list[Id]:
        """Prompts that were drawn and have not been observed."""
        return list(self._in_flight)

    @property
    def retired(self) -> list[Id]:
        """Prompts that are not drawn for now, or for good."""
        return [self._pool.ids[at] for at in np.flatnonzero(self._evidence.retired_until > self.step)]

    @property
    def schedule(self) -> list[dict[str, Any]]:
        """Every stage, band change, retirement and warning so far: `step`, `event` and its details."""
        return self._progress.schedule

    def domain_of(self, id: Id) -> str | None:
        """None where there are not several domains, or for a prompt that is not in the pool."""
        domains, position = self._domains, self._positions.get(id)
        return None if position is None or len(domains) == 1 else domains.names[domains.of.item(position)]

    def sample(
        self, count: int, *, step: int | None = None, mix: Mapping[str, float] | None = None
    ) -> list[Id]:
        """`count` distinct ids. Each call is a new step, unless `step` says which it is.

        `mix` gives the domains other weights for this draw alone, as a refill needs. Those not named get none.
        """
        count = whole_number("The number of prompts to draw", count, least=0)
        if count > len(self):
            raise PassbandError(
                f"Cannot draw {count} distinct prompts from {len(self)}. Use a smaller batch or more prompts."
            )
        if not count:
            return []
        progress, domains, weights = self._progress, self._domains, None
        if mix is not None:
            shares = read_shares(dict.fromkeys(domains.names, 0) | dict(mix), domains.names)
            weights = [shares[name] for name in domains.names]
        step = self.step + 1 if step is None else whole_number("step", step, least=0)
        if step < self.step:
            self._renumber(step - 1)
        if not progress.batch:
            # Only now is the length of a pass known, for prompts retired before the first draw.
            for domain, span in enumerate(domains.spans):
                until = self._evidence.retired_until[span]
                np.minimum(until, self._retirement_ends(domain, count), out=until)
        if progress.advance(step, count, self.rules):
            self._begin_stage()
        self._in_flight = {id: when for id, when in self._in_flight.items() if step - when < LOST_AFTER}
        waiting = np.array([self._positions[id] for id in self._in_flight if id in self._positions], np.intp)
        places, chosen, expected = domains.allot(count, weights), {}, 0.0
        for domain, quota in sorted(Counter(places).items()):
            chooser, tally = self._chooser(domain), domains.progress[domain]
            first = domains.spans[domain].start
            choice = chooser.choose(quota, waiting[domains.of[waiting] == domain] - first)
            chooser.evidence.drew(choice.positions, choice.replayed, step)
            chosen[domain] = iter((first + choice.positions).tolist())
            expected += choice.expected * (quota / count)
            tally.drawn, tally.in_use, tally.supply = tally.drawn + quota, choice.in_use, choice.supply
            if len(domains) > 1:
                progress.watch_domain(domains.names[domain], tally, chooser.share * progress.batch)
        in_use = sum(each.in_use for each in domains.progress)
        supply = sum(each.supply for each in domains.progress)
        progress.drew(count, in_use, supply, expected)
        drawn = [self._pool.ids[next(chosen[domain])] for domain in places]
        self._in_flight.update(dict.fromkeys(drawn, step))
        return drawn

    def observe(self, id: Id, outcomes: Iterable[bool | float | None]) -> bool:
        """Take one group's outcomes, and say whether the group belongs in the loss.

        An outcome is whether a rollout was solved, or its reward from 0 to 1, or None if that is not known. Groups may
        come late, in any order and size, or never, and from prompts that were not drawn.
        """
        id, earned = read_id(id), read_outcomes(outcomes)
        position = self._positions.get(id)
        if self._in_flight.pop(id, None) is None and position is None:
            raise PassbandError(f"The curriculum has no prompt {id!r}. Its ids look like {self.ids[0]!r}.")
        if not earned.rollouts:
            return False
        self._progress.observed(earned)
        if position is not None:
            self._domains.progress[self._domains.of.item(position)].observed(earned)
            self._evidence.add(position, earned, self.step, self.rules)
            self._review_retirement(position, earned.successes < earned.rollouts)
        admit = self.rules.admit
        return earned.mixed and (not admit or bool(Band(*admit).holds(earned.mean)))

    def pass_rates(self) -> dict[Id, float]:
        """Each prompt's expected pass rate, or mean reward, now: the mean of its belief."""
        beliefs = [self._chooser(at).beliefs(np.arange(size)) for at, size in enumerate(self._domains.sizes)]
        rates = (COARSE_RATES @ np.hstack(beliefs)).tolist()
        return {id: rates[self._positions[id]] for id in self.ids}

    def metrics(self) -> dict[str, float]:
        """Figures to log, and with several domains each one's as `NAME/DOMAIN`."""
        metrics = self._progress.metrics() | self._evidence.usage(self.step)
        if len(self._domains) > 1:
            for (domain, own), span in zip(self._domains.metrics().items(), self._domains.spans, strict=True):
                own |= self._evidence.part(span).usage(self.step)
                metrics |= {f"{name}/{domain}": value for name, value in own.items()}
        return metrics

    def describe(self) -> dict[str, Any]:
        """How the curriculum was set up, for provenance."""
        return {
            "recipe": self.preset,
            "rules": self.rules.model_dump(mode="json"),
            "group_size": self.group_size,
            "seed": self.seed,
            "prompts": len(self),
            "mix": self.mix,
            "source": self.source,
        }

    def state_dict(self) -> dict[str, Any]:
        """Everything learned and pending, as JSON values."""
        return {
            "version": saved.STATE_VERSION,
            "rules": self.rules.model_dump(mode="json"),
            "measured": deepcopy(self._measured_on),
            "random": saved.saved_generator(self._rng),
            "domains": self._domains.save(),
            "progress": deepcopy(vars(self._progress)),
            "in_flight": [[id, when] for id, when in self._in_flight.items()],
            "prompts": self._evidence.save(self._pool.ids),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Carry on from a saved state. Prompts are matched by id: new ones start afresh, missing ones go.

        If this curriculum was measured later than the saved one, as by a re-band, the two are merged by age.
        """
        evidence, now = self._first_evidence(), self._measured_on
        try:
            state = saved.upgraded(state)
            then, differs = state["measured"], evidence.differs_from(state["prompts"], self._positions)
            progress, in_flight = Progress(**deepcopy(state["progress"])), dict(state["in_flight"])
            later = saved.is_later(now, then, progress.step) if now else True
            measured_again = later and (differs or bool(now and then))
            evidence = Evidence(len(self)) if measured_again else evidence
            evidence.restore(state["prompts"], self._positions)
            rng, tallies = saved.restored_generator(state["random"]), self._domains.restored(state["domains"])
            changed = self.rules.changes_from(state["rules"])
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise PassbandError(
                f"This is not a whole state from Curriculum.state_dict(): {error!r}."
            ) from None
        self._evidence, self._rng, self._progress, self._in_flight = evidence, rng, progress, in_flight
        self._domains.progress = tallies
        if measured_again:
            step, prompts = saved.step_measured(now, self.step), len(self._pool.measured)
            self._pool.measure(evidence, step, self.rules)
            log.info("The curriculum adds new measurements of %d prompts, as of step %d.", prompts, step)
            progress.note("measured", prompts=prompts, at_step=step)
        elif differs and now != then:
            log.warning(
                "The curriculum keeps the checkpoint's estimates, since nothing shows that the build measured later "
                "weights. If it did, build with --checkpoint checkpoint-STEP."
            )
        if changed:
            log.warning("The curriculum carries on with other settings than it was saved with: %s.", changed)
            progress.note("rules", changed=changed)
        if gone := sum(id not in self._positions for id in state["prompts"]["id"]):
            log.warning(
                "%d of the %d saved prompts are no longer in the pool.", gone, len(state["prompts"]["id"])
            )
            progress.note("pool", gone=gone, prompts=len(self))

    @property
    def _measured_on(self) -> dict[str, Any] | None:
        """The policy that the build measured, and when."""
        return (self.source or {}).get("measured")

    def _first_evidence(self) -> Evidence:
        return self._pool.measure(Evidence(len(self)), 0, self.rules)

    def _chooser(self, domain: int) -> Chooser:
        span, share = self._domains.spans[domain], self._domains.shares.item(domain)
        features = None if self._pool.features is None else self._pool.features[span]
        return Chooser(
            self._evidence.part(span),
            features,
            self.rules,
            self.group_size,
            self.band,
            self.step,
            self._rng,
            share,
        )

    def _renumber(self, step: int) -> None:
        """Call the current step `step`: a new run counts from the start, with what the last one learned."""
        shift = step - self.step
        self._evidence.shift(shift)
        self._in_flight = {id: when + shift for id, when in self._in_flight.items()}
        self._progress.stage_began += shift
        self._progress.step = step
        self._progress.note("renumbered", was=step - shift)

    def _begin_stage(self) -> None:
        evidence = self._evidence
        self._progress.note("stage", stage=self._progress.stage, band=self.band and list(self.band))
        if self.rules.prune:
            for position in np.flatnonzero((evidence.stage_low == 1) & (evidence.retired_until <= self.step)):
                self._retire(int(position))
        evidence.stage_low[:] = UNKNOWN

    def _review_retirement(self, position: int, failed: bool) -> None:
        evidence = self._evidence
        until, streak = evidence.retired_until.item(position), evidence.streak.item(position)
        if until <= self.step and streak >= self.rules.retire_after:
            self._retire(position)
        elif self.step < until < FOR_GOOD and failed and not streak:
            evidence.retired_until[position] = NEVER
            self._progress.note_prompt("returned", self._pool.ids[position])

    def _retirement_ends(self, domain: int, batch: int) -> int:
        # In passes, not steps: a policy that trains on a small pool without its easy prompts soon unlearns them.
        passes, places = self.rules.retire_for, batch * self._domains.shares.item(domain)
        if not passes or not places:
            return FOR_GOOD
        return math.ceil(min(self.step + passes * self._domains.sizes.item(domain) / places, FOR_GOOD))

    def _retire(self, position: int) -> None:
        until = self._retirement_ends(self._domains.of.item(position), self._progress.batch or 1)
        self._evidence.retired_until[position] = until
        self._progress.note_prompt("retired", self._pool.ids[position])
