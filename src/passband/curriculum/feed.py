"""What goes between a curriculum and any trainer: prompts one way, rewards the other."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from passband._support.files import write_jsonl
from passband._support.logging import log
from passband.curriculum.core import Curriculum
from passband.curriculum.evidence import Id
from passband.curriculum.log import FOLDER, STATE, Group, TrainingLog, read_json, step_metrics
from passband.curriculum.solved import ShapedRewards, Solved
from passband.errors import PassbandError


class Feed:
    """Draws each step's prompts, takes their rewards, refills the batch, and keeps the record of training.

        feed = Feed(curriculum)
        feed.begin("output")
        for step in range(1, 101):
            for count in feed.rounds(step, 64):
                for id in feed.draw(count):
                    feed.observe(id, rewards_of(id))
            used, metrics = feed.end_step()

    `solved` says how rewards tell a solved rollout. Errors put `prefix` before the names of its settings.
    """

    def __init__(self, curriculum: Curriculum, solved: Solved | None = None, prefix: str = "") -> None:
        self.curriculum, self.solved, self._prefix = curriculum, solved or Solved(), prefix
        self.step = 1
        """The step that prompts are now drawn for."""
        self.refills = 0
        """This step's rounds so far, after its first."""
        self._drawn: deque[Id] = deque()
        self._wanted = 0
        self._groups: list[Group | None] = []
        self._discarded: list[Group] = []
        self._record: TrainingLog | None = None
        self._restored = False

    def begin(
        self, output: str | Path, step: int = 0, checkpoint: Path | None = None, **trainer: str
    ) -> None:
        """Start the record under `output`, in one process only. `trainer` holds facts for it, such as `name`.

        A resumed run gives its checkpoint and that checkpoint's step. The record beside the checkpoint carries on.
        """
        if step and not self._restored:
            log.warning("The checkpoint was saved without a curriculum, so this one starts afresh.")
        earlier = checkpoint and checkpoint.resolve().parent / FOLDER
        self._record = TrainingLog(Path(output, FOLDER), self.curriculum, trainer | self.solved.model_dump())
        self._record.begin(step, earlier if earlier and earlier.is_dir() else None)

    def rounds(self, step: int, wanted: int, unit: int = 1) -> Iterator[int]:
        """How many groups to generate in each round, for a trainer that generates them in multiples of `unit`.

        First a whole batch, then enough to fill it at the yield so far, until it is full or the refills run out.
        """
        self.step, self.refills, self._wanted, self._groups = step, 0, wanted, []
        yield wanted
        while (kept := len(self._kept())) < wanted and self.refills < self.curriculum.rules.refills:
            self.refills += 1
            needed = (wanted - kept) * len(self._groups) / kept if kept else wanted
            yield math.ceil(min(needed, wanted) / unit) * unit

    def draw_ahead(self, count: int) -> None:
        """Have `count` prompts waiting. Choosing them together is much cheaper than one by one."""
        while (missing := count - len(self._drawn)) > 0:
            self._drawn.extend(self.curriculum.sample(min(missing, len(self.curriculum)), step=self.step))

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
            named = self.solved.solved_by
            cause = f"The trainer has no single reward {named!r}" if named else "There are several rewards"
            raise PassbandError(
                f"{cause}, and the curriculum needs the one that says whether a rollout is solved. "
                f"Pass {self._prefix}solved_by= with one of: {', '.join(others or rewards)}."
            ) from None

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
        solved = [self._outcome(reward) for reward in (rewards if deciding is None else deciding)]
        admitted, rules = self.curriculum.observe(id, solved), self.curriculum.rules
        kept = not discarded and (admitted or not (rules.drop or rules.refills))
        (self._discarded if discarded else self._groups).append(Group(id, self.step, rewards, solved, kept))

    def pass_through(self) -> None:
        """Give a place to a group whose prompt is not the curriculum's. It is trained on, and not recorded."""
        self._groups.append(None)

    def end_step(self, *, allow_empty: bool = True) -> tuple[set[int], dict[str, float]]:
        """Record the step. Gives the places of the groups for the loss, in the order observed, and its metrics.

        Without `allow_empty`, a step that kept no group uses its first round.
        """
        used = set(self._kept()[: self._wanted] or range(0 if allow_empty else self._wanted))
        placed = [group._replace(used=at in used) for at, group in enumerate(self._groups) if group]
        groups, self._discarded = self._discarded + placed, []
        if self._record:
            self._record.write(groups)
            self._record.save()
        self.step += 1
        return used, step_metrics(groups, self.refills)

    def save(self, checkpoint: Path) -> None:
        """Put the curriculum's state in a checkpoint's folder. Prompts drawn ahead need `state_dict`."""
        write_jsonl(checkpoint / STATE, [self.curriculum.state_dict()])

    def load(self, checkpoint: Path) -> None:
        self._restored = (checkpoint / STATE).exists()
        if self._restored:
            self.curriculum.load_state_dict(read_json(checkpoint / STATE))

    def state_dict(self) -> dict[str, Any]:
        return {"curriculum": self.curriculum.state_dict(), "step": self.step, "drawn": list(self._drawn)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.curriculum.load_state_dict(state["curriculum"])
        self.step, self._restored, known = state["step"], True, set(self.curriculum.ids)
        self._drawn = deque(id for id in state["drawn"] if id in known)

    def _kept(self) -> list[int]:
        return [at for at, group in enumerate(self._groups) if group is None or group.used]

    def _outcome(self, reward: float | None) -> bool | None:
        try:
            successes, known = self.solved.count([reward])
        except ShapedRewards:
            raise PassbandError(
                f"{self.solved.solved_by or 'The reward function'} gave {reward:g}, so it is not plain which "
                f"rollouts are solved. Pass {self._prefix}solved_at= with the least reward of a solved rollout, "
                f"or {self._prefix}solved_by= with a reward that is 1 for solved and 0 otherwise."
            ) from None
        return bool(successes) if known else None
