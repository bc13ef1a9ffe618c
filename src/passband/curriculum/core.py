"""The curriculum that a trainer draws from and reports to."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from passband._support.logging import log
from passband.curriculum.choosing import Chooser
from passband.curriculum.evidence import FOR_GOOD, NEVER, UNKNOWN, Evidence, Id
from passband.curriculum.inputs import counted, read_features, read_id, read_ids, read_measured, whole_number
from passband.curriculum.progress import Progress
from passband.curriculum.rules import Rules, rules_for
from passband.errors import PassbandError, refuse_newer
from passband.recipe.keywords import CurriculumKeywords
from passband.recipe.signatures import takes
from passband.statistics.grid import COARSE_RATES
from passband.types import Band, Bucket, Content

STATE_VERSION = 1
_RNG_EXTRAS = ("has_uint32", "uinteger")
"""What a numpy generator holds beside its main state."""
LOST_AFTER = 100
"""Steps after which a group that has not come back no longer keeps its prompt from being drawn. Set by hand."""


class _Options(CurriculumKeywords, total=False):
    group_size: int
    seed: int
    recipe: str
    texts: Iterable[Content] | Mapping[Id, Content] | None
    features: ArrayLike | Mapping[Id, ArrayLike] | None
    measured: Mapping[Any, Sequence[Any]] | None


class Curriculum:
    """Chooses each batch of prompts from how earlier groups turned out.

        curriculum = Curriculum(ids, group_size=8)
        for id in curriculum.sample(64):
            belongs_in_loss = curriculum.observe(id, [True, False, ...])

    `texts` (strings or chat messages) and `features` (numbers), in the order of `ids` or keyed by them, let
    what is seen of some prompts carry to the rest. `measured` maps ids to (successes, rollouts) from before
    training. `recipe` names a preset of `Rules`, and further keywords change single rules. The same calls give
    the same batches. Call it from one thread at a time.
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
        **settings: Unpack[CurriculumKeywords],
    ) -> None:
        self.preset, self.rules = recipe, rules_for(recipe, **settings)
        self.group_size = whole_number("group_size", group_size, least=2)
        self.seed = whole_number("seed", seed, least=0)
        if isinstance(ids, set | frozenset) and not all(
            isinstance(v, Mapping | None) for v in (texts, features)
        ):
            raise PassbandError("A set has no order to match texts or features to. Give the ids as a list.")
        self._positions = read_ids(ids)
        self.ids = list(self._positions)
        self.source: dict[str, Any] | None = None
        """The build that the prompts came from, for the record of training."""
        self._measured = read_measured({} if measured is None else measured, self._positions)
        if self.rules.keep and not self.rules.prune and not self._measured:
            raise PassbandError(
                "A static band needs pass rates from before training. Start from a build with "
                "Curriculum.load(folder), or pass measured={id: (successes, rollouts)}."
            )
        self._features = read_features(self.ids, texts, features)
        self._evidence = self._first_evidence()
        self._rng = np.random.default_rng(self.seed)
        self._progress = Progress()
        self._in_flight: dict[Id, int] = {}

    @classmethod
    def load(
        cls,
        build: str | os.PathLike[str],
        *,
        buckets: Sequence[Bucket] | None = None,
        **options: Unpack[_Options],
    ) -> Self:
        """Start from a build's prompts and reserve (or other `buckets`), with their text and rollouts."""
        from passband.curriculum.builds import read_build

        start = read_build(build, buckets)
        if options.get("recipe") == "static":
            options.setdefault("keep", start.band)
        options = {"texts": start.texts, "measured": start.measured, **options}
        curriculum = cls(start.ids, **options)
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
    def in_flight(self) -> list[Id]:
        """Prompts that were drawn and have not been observed."""
        return list(self._in_flight)

    @property
    def retired(self) -> list[Id]:
        return [self.ids[position] for position in np.flatnonzero(self._evidence.retired_until > self.step)]

    @property
    def schedule(self) -> list[dict[str, Any]]:
        """Every stage, band change, retirement and warning so far: `step`, `event` and its details."""
        return self._progress.schedule

    def sample(self, count: int, *, step: int | None = None) -> list[Id]:
        """`count` distinct ids. Each call is a new step, unless `step` says which it is."""
        count = whole_number("The number of prompts to draw", count, least=0)
        if count > len(self):
            raise PassbandError(
                f"Cannot draw {count} distinct prompts from {len(self)}. Use a smaller batch or more prompts."
            )
        if not count:
            return []
        progress = self._progress
        step = self.step + 1 if step is None else whole_number("step", step, least=0)
        if step < self.step:
            self._renumber(step - 1)
        if not progress.batch:
            # Only now is the length of a pass known, for prompts retired before the first draw.
            until = self._evidence.retired_until
            np.minimum(until, self._retirement_ends(count), out=until)
        if progress.advance(step, count, self.rules):
            self._begin_stage()
        self._in_flight = {id: when for id, when in self._in_flight.items() if step - when < LOST_AFTER}
        waiting = [self._positions[id] for id in self._in_flight if id in self._positions]
        choice = self._chooser().choose(count, np.array(waiting, np.intp))
        self._evidence.drew(choice.positions, choice.replayed, step)
        progress.drew(count, choice.in_use, choice.supply, choice.expected)
        drawn = [self.ids[position] for position in choice.positions.tolist()]
        self._in_flight.update(dict.fromkeys(drawn, step))
        return drawn

    def observe(self, id: Id, outcomes: Iterable[bool | float | None]) -> bool:
        """Take one group's outcomes, and say whether the group belongs in the loss.

        An outcome is whether a rollout was solved, or None if that is not known. Groups may come late, in any
        order and size, or never, and from prompts that were not drawn.
        """
        id, (successes, rollouts) = read_id(id), counted(outcomes)
        position = self._positions.get(id)
        if self._in_flight.pop(id, None) is None and position is None:
            raise PassbandError(f"The curriculum has no prompt {id!r}. Its ids look like {self.ids[0]!r}.")
        if not rollouts:
            return False
        self._progress.observed(successes, rollouts)
        if position is not None:
            self._evidence.add(position, successes, rollouts, self.step, self.rules)
            self._review_retirement(position, successes < rollouts)
        admit = self.rules.admit
        return 0 < successes < rollouts and (not admit or bool(Band(*admit).holds(successes / rollouts)))

    def pass_rates(self) -> dict[Id, float]:
        """Each prompt's expected pass rate now: the mean of its belief."""
        rates = COARSE_RATES @ self._chooser().beliefs(np.arange(len(self)))
        return dict(zip(self.ids, rates.tolist(), strict=True))

    def metrics(self) -> dict[str, float]:
        """Figures to log. Effective prompts are (sum of visits)^2 / sum of visits^2."""
        visits = self._evidence.visits[self._evidence.visits > 0].astype(float)
        return {
            **self._progress.metrics(),
            "retired": int((self._evidence.retired_until > self.step).sum()),
            "prompts_seen": len(visits),
            "effective_prompts": float(visits.sum() ** 2 / max(visits @ visits, 1)),
        }

    def describe(self) -> dict[str, Any]:
        """How the curriculum was set up, for provenance."""
        return {
            "recipe": self.preset,
            "rules": self.rules.model_dump(mode="json"),
            "group_size": self.group_size,
            "seed": self.seed,
            "prompts": len(self),
            "source": self.source,
        }

    def state_dict(self) -> dict[str, Any]:
        """Everything learned and pending, as JSON values."""
        return {
            "version": STATE_VERSION,
            "rules": self.rules.model_dump(mode="json"),
            # As text, since the generator's 128-bit numbers do not survive every JSON reader.
            "random": {name: str(value) for name, value in self._rng_words().items()},
            "progress": deepcopy(vars(self._progress)),
            "in_flight": [[id, when] for id, when in self._in_flight.items()],
            "prompts": self._evidence.save(self.ids),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Carry on from a saved state. Prompts are matched by id: new ones start afresh, missing ones go."""
        evidence, rng = self._first_evidence(), np.random.default_rng()
        try:
            refuse_newer("This curriculum state", state["version"], STATE_VERSION)
            evidence.restore(state["prompts"], self._positions)
            words = {name: int(value) for name, value in state["random"].items()}
            rng.bit_generator.state = {
                "bit_generator": "PCG64",
                "state": words,
                **{n: words[n] for n in _RNG_EXTRAS},
            }
            progress, in_flight = Progress(**deepcopy(state["progress"])), dict(state["in_flight"])
            rules = self.rules.model_dump(mode="json")
            changed = {name: value for name, value in rules.items() if state["rules"][name] != value}
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise PassbandError(
                f"This is not a whole state from Curriculum.state_dict(): {error!r}."
            ) from None
        self._evidence, self._rng, self._progress, self._in_flight = evidence, rng, progress, in_flight
        if changed:
            log.warning("The curriculum carries on with other settings than it was saved with: %s.", changed)
            progress.note("rules", changed=changed)
        if gone := sum(id not in self._positions for id in state["prompts"]["id"]):
            log.warning(
                "%d of the %d saved prompts are no longer in the pool.", gone, len(state["prompts"]["id"])
            )
            progress.note("pool", gone=gone, prompts=len(self))

    def _rng_words(self) -> dict[str, int]:
        state = self._rng.bit_generator.state
        return {**state["state"], **{name: state[name] for name in _RNG_EXTRAS}}

    def _first_evidence(self) -> Evidence:
        evidence = Evidence(len(self))
        for position, measured in self._measured.items():
            evidence.start(position, measured)
        return evidence

    def _chooser(self) -> Chooser:
        return Chooser(
            self._evidence, self._features, self.rules, self.group_size, self.band, self.step, self._rng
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
            self._progress.note_prompt("returned", self.ids[position])

    def _retirement_ends(self, batch: int) -> int:
        # In passes, not steps: a policy that trains on a small pool without its easy prompts soon unlearns them.
        passes = self.rules.retire_for
        return math.ceil(min(self.step + passes * len(self) / batch, FOR_GOOD)) if passes else FOR_GOOD

    def _retire(self, position: int) -> None:
        self._evidence.retired_until[position] = self._retirement_ends(self._progress.batch or 1)
        self._progress.note_prompt("retired", self.ids[position])
