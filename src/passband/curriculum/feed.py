"""What goes between a curriculum and any trainer: prompts one way, rewards the other."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from passband._support.files import write_jsonl
from passband._support.logging import log
from passband.curriculum.core import Curriculum
from passband.curriculum.evidence import Id
from passband.curriculum.inputs import listed_rewards, read_id, whole_number
from passband.curriculum.log import FOLDER, STATE, Group, TrainingLog, read_json, step_metrics
from passband.curriculum.solved import ShapedRewards, Solved
from passband.errors import PassbandError
from passband.recipe import Sampling


class Feed:
    """Draws each step's prompts, takes their rewards, refills the batch, and keeps the record of training.

        feed = Feed(curriculum)
        feed.begin("output")
        for step in range(1, 101):
            for count in feed.rounds(step, 64):
                for id in feed.draw(count):
                    feed.observe(id, rewards_of(id))
            used, metrics = feed.end_step()

    Rewards are from 0 to 1, unless `solved_at` gives the least reward of a solved rollout. The other two keywords are
    for adapters: `solved_by` names the deciding reward, and errors put `prefix` before the names of both settings.
    """

    def __init__(
        self,
        curriculum: Curriculum,
        *,
        solved_at: float | None = None,
        solved_by: str | None = None,
        prefix: str = "",
    ) -> None:
        if not isinstance(curriculum, Curriculum):
            raise PassbandError(f"A feed needs a passband.Curriculum, not {curriculum!r:.40}.")
        self.curriculum, self._prefix = curriculum, prefix
        self.solved = Solved.of(solved_at=solved_at, solved_by=solved_by)
        self.step = 1
        """The step that prompts are now drawn for."""
        self.refills = 0
        """This step's rounds so far, after its first."""
        self._drawn: deque[Id] = deque()
        self._wanted = 0
        self._groups: list[Group | None] = []
        self._differing: list[int] = []
        """The places of groups whose deciding rewards differ, but all fall on one side of `solved_at`."""
        self._refill_mix: dict[str, float] | None = None
        self._facts: dict[str, Any] = {}
        self._warned: set[str] = set()
        self._discarded: list[Group] = []
        self._record: TrainingLog | None = None
        self._restored = False

    def compare_sampling(self, **settings: Any) -> None:
        """Warn, and note in the record, where the trainer samples otherwise than the curriculum's build did.

        `settings` have the names of the build's, such as `temperature` and `max_tokens`.
        """
        if unknown := ", ".join(name for name in settings if name not in Sampling.model_fields):
            raise PassbandError(
                f"A build has no setting {unknown}. It has {', '.join(Sampling.model_fields)}."
            )
        built = (self.curriculum.source or {}).get("sampling") or {}
        unlike = [
            f"{name} is {value!r} and was {'not set' if built[name] is None else repr(built[name])}"
            for name, value in settings.items()
            if name in built and value != built[name]
        ]
        if unlike:
            self._facts["unlike_the_build"] = unlike
            log.warning(
                "The trainer samples otherwise than the build was measured: %s. The build's pass rates may not hold, "
                "and the curriculum will spend rollouts on learning new ones. Train with the settings that "
                "`passband export` prints, or build again with the trainer's.",
                "; ".join(unlike),
            )

    def begin(
        self, output: str | Path, step: int = 0, checkpoint: str | Path | None = None, **trainer: str
    ) -> None:
        """Start the record under `output`, in one process only. `trainer` holds facts for it, such as `name`.

        A resumed run gives its checkpoint and that checkpoint's step. The record beside the checkpoint carries on.
        """
        if step and not self._restored:
            log.warning("The checkpoint was saved without a curriculum, so this one starts afresh.")
        earlier = Path(checkpoint).resolve().parent / FOLDER if checkpoint else None
        facts = trainer | self.solved.model_dump() | self._facts
        self._record = TrainingLog(Path(output, FOLDER), self.curriculum, facts)
        self._record.begin(step, earlier if earlier and earlier.is_dir() else None)

    def rounds(self, step: int, wanted: int, unit: int = 1) -> Iterator[int]:
        """How many groups to generate in each round, for a trainer that generates them in multiples of `unit`.

        First a whole batch, then enough to fill it at the yield so far, until it is full or the refills run out.
        Refills are drawn from the domains that lost groups.
        """
        self.step, self.refills, self._wanted = whole_number("step", step, least=1), 0, wanted
        self._groups, self._differing, self._refill_mix = [], [], None
        yield wanted
        while len(self._kept()) < wanted and self.refills < self.curriculum.rules.refills:
            if len(self._stand_ins()) == wanted and self.curriculum.metrics()["silent_so_far"] == 1:
                return  # No group of the whole run has straddled `solved_at`, so refills would find none.
            self.refills += 1
            needed = self._needed()
            self._refill_mix = {name: count for name, count in needed.items() if name is not None} or None
            yield math.ceil(min(sum(needed.values()) or wanted, wanted) / unit) * unit

    def draw_ahead(self, count: int) -> None:
        """Have `count` prompts waiting. Choosing them together is much cheaper than one by one."""
        while (missing := count - len(self._drawn)) > 0:
            most = min(missing, len(self.curriculum))
            self._drawn.extend(self.curriculum.sample(most, step=self.step, mix=self._refill_mix))

    def draw(self, count: int, ahead: int = 0) -> list[Id]:
        """The next prompts. When too few are waiting, at least `ahead` are chosen."""
        if len(self._drawn) < count:
            self.draw_ahead(max(count, ahead))
        return [self._drawn.popleft() for _ in range(count)]

    def deciding_reward(self, rewards: Sequence[str], others: Sequence[str] = ()) -> str:
        """Which of a trainer's rewards says that a rollout is solved. Its `others` count only when named."""
        try:
            return self.solved.column(rewards, others)
        except PassbandError:
            raise self.undecided(others or rewards, self.solved.solved_by) from None

    def undecided(self, rewards: Sequence[str], named: str | None = None) -> PassbandError:
        """The error for a trainer with these rewards, none of which plainly decides."""
        cause = f"The trainer has no single reward {named!r}" if named else "There are several rewards"
        return PassbandError(
            f"{cause}, and the curriculum needs the one that says whether a rollout is solved. "
            f"Pass {self._prefix}solved_by= with one of: {', '.join(rewards)}."
        )

    def observe(
        self,
        id: Id,
        rewards: Sequence[float | None],
        deciding: Sequence[float | None] | None = None,
        *,
        discarded: bool = False,
    ) -> None:
        """Take one group: the rewards that it is trained on and, if those are shaped, the deciding reward's values.

        A group that the trainer has `discarded` is evidence and is recorded, but takes no place in the step.
        """
        id, rewards = read_id(id), listed_rewards(rewards)
        deciding = rewards if deciding is None else listed_rewards(deciding)
        credit = self._credit(deciding)
        admitted, rules = self.curriculum.observe(id, credit), self.curriculum.rules
        kept = not discarded and (admitted or not (rules.drop or rules.refills))
        if not discarded and _differ(deciding) and not _differ(credit) and self.solved.solved_at is not None:
            self._differing.append(len(self._groups))
        if _differ(rewards) and all(each is None for each in credit):
            self._warn_once(
                f"{self.solved.solved_by or 'The deciding reward'} gave no value for a group that other rewards "
                "scored. The curriculum learns nothing from such groups, and recipes that drop groups drop them."
            )
        solved = [None if each is None else each == 1 for each in credit]
        graded = credit if credit != solved else None
        group = Group(id, self.step, rewards, solved, kept, graded, self.curriculum.domain_of(id))
        (self._discarded if discarded else self._groups).append(group)

    def pass_through(self) -> None:
        """Give a place to a group whose prompt is not the curriculum's. It is trained on, and not recorded."""
        self._groups.append(None)

    def end_step(self, *, allow_empty: bool = True) -> tuple[set[int], dict[str, float]]:
        """Record the step. Gives the places of the groups for the loss, in the order observed, and its metrics.

        Without `allow_empty`, a step that kept no group uses its first round.
        """
        if not self._wanted:
            raise PassbandError(
                "No step has begun. Draw and observe inside `for count in feed.rounds(step, size)`."
            )
        if stand_ins := self._stand_ins():
            self._warn_once(
                f"With {self._prefix}solved_at={self.solved.solved_at:g}, no group of a step had both solved and "
                "unsolved rollouts. Such steps train on the groups whose rewards differ. If the rewards are from 0 "
                "to 1, leave out solved_at, so that the curriculum follows them too."
            )
        used = set(self._kept() or stand_ins or range(0 if allow_empty else self._wanted))
        if not used:
            self._warn_once(
                "A step kept no group, so it trains on nothing. The metric `dropped` is 1 in such steps."
            )
        placed = [group._replace(used=at in used) for at, group in enumerate(self._groups) if group]
        groups, self._discarded = self._discarded + placed, []
        if self._record:
            self._record.write(groups)
        self.step += 1
        self._refill_mix, self._wanted = None, 0
        return used, step_metrics(groups, self.refills)

    def save(self, checkpoint: str | Path) -> None:
        """Put the curriculum's state in a checkpoint's folder. Prompts drawn ahead need `state_dict`."""
        write_jsonl(Path(checkpoint, STATE), [self.curriculum.state_dict()])

    def load(self, checkpoint: str | Path) -> None:
        """Restore what `save` put there. If it holds no state, `begin` warns that the curriculum starts afresh."""
        if not Path(checkpoint).is_dir():
            raise PassbandError(f"{checkpoint} is not a folder. Give the checkpoint's folder.")
        self._restored = Path(checkpoint, STATE).exists()
        if self._restored:
            self.curriculum.load_state_dict(read_json(Path(checkpoint, STATE)))

    def state_dict(self) -> dict[str, Any]:
        return {"curriculum": self.curriculum.state_dict(), "step": self.step, "drawn": list(self._drawn)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.curriculum.load_state_dict(state["curriculum"])
        self.step, self._restored, known = state["step"], True, set(self.curriculum.ids)
        self._drawn = deque(id for id in state["drawn"] if id in known)

    def _domain_at(self, place: int) -> str | None:
        group = self._groups[place]
        return group.domain if group else None

    def _quotas(self) -> Counter[str | None]:
        """Each domain's places in the step: those that it had in the first round."""
        if not self.curriculum.mix:
            return Counter({None: self._wanted})
        return Counter(map(self._domain_at, range(min(self._wanted, len(self._groups)))))

    def _within_quotas(self, places: Iterable[int]) -> list[int]:
        room, taken = self._quotas(), []
        for place in places:
            if room[domain := self._domain_at(place)]:
                room[domain] -= 1
                taken.append(place)
        return taken

    def _kept(self) -> list[int]:
        return self._within_quotas(at for at, group in enumerate(self._groups) if group is None or group.used)

    def _stand_ins(self) -> list[int]:
        """What a step that kept no group trains on: rewards that differ have a gradient, whatever the threshold."""
        return self._within_quotas(self._differing) if self._differing and not self._kept() else []

    def _needed(self) -> dict[str | None, float]:
        """The groups that each domain must generate to fill its places, at its yield so far."""
        tried = Counter(map(self._domain_at, range(len(self._groups))))
        kept = Counter(map(self._domain_at, self._kept()))
        return {
            domain: lacking * tried[domain] / kept[domain] if kept[domain] else max(tried[domain], lacking)
            for domain, lacking in (self._quotas() - kept).items()
        }

    def _credit(self, rewards: Sequence[float | None]) -> list[float | None]:
        try:
            return self.solved.credit(rewards)
        except ShapedRewards:
            odd = next(each for each in rewards if each is not None and each != -1 and not 0 <= each <= 1)
            raise PassbandError(
                f"{self.solved.solved_by or 'The reward function'} gave {odd:g}, which is not from 0 to 1, so it is "
                f"not plain how well a rollout did. Pass {self._prefix}solved_at= with the least reward of a solved "
                f"rollout, or {self._prefix}solved_by= with a reward from 0 to 1."
            ) from None

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("Step %d: %s", self.step, message)


def _differ(rewards: Iterable[float | None]) -> bool:
    return len(set(rewards) - {None}) > 1
