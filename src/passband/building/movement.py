"""Finding an earlier build's prompts in this one, and telling what became of each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from passband._support.logging import log
from passband.building.measuring import Placed
from passband.building.screening import Screening
from passband.environments.base import state_of
from passband.measurement import REASONS
from passband.records.folder import Folder
from passband.records.keys import prompt_key
from passband.records.provenance import Movement
from passband.records.rows import prompt_of, total_reward
from passband.statistics.changes import changes
from passband.text.messages import context_of
from passband.types import USABLE, Prompt, question_of

_LISTED_REGRESSIONS = 100
_PLACES = np.array([*("prompts" if reason == "in_band" else reason for reason in REASONS), "new"], object)
"""The name in `Movement.moves` of each of `REASONS`, and last that of a prompt that the earlier build lacked."""


class _Identity(NamedTuple):
    id_and_gold: bytes
    question: bytes


class Alignment:
    """An earlier build's rows, joined to this build's prompts by id and gold, else by question."""

    def __init__(self, earlier: Folder | None, prompts: Sequence[Prompt]) -> None:
        self._earlier = earlier
        self.table = np.tile(np.array([[0.0], [0.0], [-1.0], [np.nan]]), len(prompts) if earlier else 0)
        """The earlier total reward, rollouts, bucket and p_hat of each prompt. Empty without an earlier build."""
        self._places = np.full(self.table.shape[1], -1)
        self._unmatched: list[tuple[int, _Identity]] = []
        if earlier:
            self._join(earlier, prompts)

    def _join(self, earlier: Folder, prompts: Sequence[Prompt]) -> None:
        positions = {key: at for at, prompt in enumerate(prompts) for key in self._identity(prompt)}
        by_question = []
        for bucket, name in enumerate(USABLE):
            for row in earlier.rows(name):
                place, identity = REASONS.index(row["reason"]), self._identity(prompt_of(row))
                found = total_reward(row), row.get("rollouts", 0), bucket, row.get("p_hat", np.nan)
                at = positions.get(identity.id_and_gold)
                if at is None:
                    by_question.append((place, identity, found))
                else:
                    self.table[:, at], self._places[at] = found, place
        for place, identity, found in by_question:
            at = positions.get(identity.question)
            if at is None or self._places[at] >= 0:
                self._unmatched.append((place, identity))
            else:
                self.table[:, at], self._places[at] = found, place
        if len(prompts) and not self.table[1].any():
            log.warning("--from %s measured none of these prompts, so it saves nothing.", earlier.path)

    def _identity(self, task: Prompt) -> _Identity:
        environment = self._earlier and self._earlier.provenance.environment
        state = state_of(task) if environment and environment.stateful else ""
        asked = question_of(task.prompt) + context_of(task.prompt, task.tools) + state
        return _Identity(prompt_key("id", f"{task.id}\n{task.gold}"), prompt_key("question", asked))

    def movement(self, placed: Placed, screening: Screening) -> Movement | None:
        if self._earlier is None:
            return None
        now, (rewards, rollouts) = placed.placements, self.table[:2]
        was, became = _PLACES[self._places], _PLACES[now.reasons]
        became[list(placed.dropped)] = "removed"
        moves = Counter(zip(was, became, strict=True))
        del moves["new", "removed"]
        removed = Counter(removal.reason for at, removal in placed.dropped.items() if was[at] != "new")
        for place, reason in self._fates(screening):
            moves[place, "removed" if reason else "absent"] += 1
            removed.update([reason] if reason else [])
        changed = changes((rewards, rollouts.astype(int)), (now.rewards, now.rollouts))
        compared, archived = (rollouts > 0) & (now.rollouts > 0), was == "always_solved"
        worst = sorted(np.flatnonzero(archived & (changed < 0)).tolist(), key=lambda at: now.p_hat[at])
        table: dict[str, dict[str, int]] = defaultdict(dict)
        for (before, after), count in sorted(moves.items()):
            table[before][after] = count
        return Movement(
            moves=table,
            removed=_sorted(removed.elements()),
            compared=int(compared.sum()),
            easier=_sorted(was[changed > 0]),
            harder=_sorted(was[changed < 0]),
            rechecked=int((archived & compared).sum()),
            regressed=len(worst),
            regressions=[
                {
                    "id": placed.decisions.ids[at],
                    "earlier_rollouts": int(rollouts[at]),
                    "successes": int(now.successes[at]),
                    "rollouts": int(now.rollouts[at]),
                }
                | (
                    {"mean_reward": round(now.rewards.item(at) / now.rollouts.item(at), 4)}
                    if now.record.graded
                    else {}
                )
                for at in worst[:_LISTED_REGRESSIONS]
            ],
        )

    def _fates(self, screening: Screening) -> Iterator[tuple[str, str | None]]:
        """For each earlier row that did not reach measuring: its place, and why this build removed it, if it did."""
        wanted, reasons = {key for _, identity in self._unmatched for key in identity}, {}
        for at, removal in sorted(screening.removed.items()) if wanted else ():
            for key in wanted.intersection(self._identity(screening.pool[at])):
                reasons[key] = removal.reason
        for place, identity in self._unmatched:
            yield _PLACES[place], reasons.get(identity.id_and_gold) or reasons.get(identity.question)


def _sorted(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))
