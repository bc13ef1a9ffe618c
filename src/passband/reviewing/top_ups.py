"""More rollouts for the prompts that are drawn for review. Placements change only at the next build."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from passband._support.logging import log
from passband._support.wording import counted
from passband.building.measuring import schedule_of
from passband.errors import PassbandError, flags_renamed
from passband.measurement.connection import Connection
from passband.measurement.loop import Loop, Spent
from passband.measurement.prompts import KeyedPrompts
from passband.measurement.reconnection import BUILD_FLAGS, Reconnection
from passband.measurement.redrawing import until_sound
from passband.measurement.seeds import base_seeds
from passband.policies.base import Policy
from passband.pools import Pool
from passband.records.folder import Folder
from passband.records.ledger import Ledger
from passband.records.publishing import locked
from passband.reviewing.desk import Desk
from passband.reviewing.queue import Item
from passband.types import CONFIRMED_AT, Ask, Prompt
from passband.verifiers import Judge

DEFAULT_TOP_UPS = 200
"""How many prompts of a list are topped up, unless the user says otherwise. A judgement."""

_RERANKINGS = 3
"""Top-ups reorder the list, so its head is topped up this many times at most. A judgement."""


def is_short(item: Item) -> bool:
    return item.bucket != "removed" and item.rollouts < CONFIRMED_AT


def no_top_ups(error: Exception) -> str:
    return f"Prompts that stopped early are shown with the rollouts that they have. {error}"


def top_up_first(
    desk: Desk, listed: Callable[[], Sequence[Item]], count: int | None = None, endpoint: Sequence[str] = (),
    policy: Policy | None = None,
) -> None:  # fmt: skip
    """Top up the head of a list, and what then moves up into it. If that cannot be done, say so and go on."""
    if count == 0:
        return
    tried: set[str] = set()
    with TopUps(desk, endpoint=endpoint, policy=policy) as top_ups:
        for _ in range(_RERANKINGS):
            head = listed()[: DEFAULT_TOP_UPS if count is None else count]
            short = [item for item in head if is_short(item) and item.id not in tried]
            if not short:
                break
            tried.update(item.id for item in short)
            try:
                if count is None and top_ups.loads_a_model:
                    raise PassbandError(f"To load the policy here and draw more, pass --top-up {len(head)}.")
                top_ups.ready()
                if count is None and (stalled := top_ups.stalled()):
                    raise PassbandError(
                        f"{', '.join(stalled)} lists its model, but is not giving completions. "
                        f"If it is only busy, --top-up {len(head)} waits for it."
                    )
                log.info(
                    "Topping up %s to %s rollouts (--top-up 0 skips this).",
                    counted(len(short), "prompt"),
                    CONFIRMED_AT,
                )
                top_ups.draw(list(map(desk.queue.prompt, short)))
            except (PassbandError, OSError) as error:
                log.info(no_top_ups(error))
                break
            finally:
                desk.queue.reassess(short)


class TopUps(Reconnection):
    """The build's policy and verifier, met at the first top-up."""

    def __init__(self, desk: Desk, *, endpoint: Sequence[str] = (), policy: Policy | None = None) -> None:
        super().__init__(desk.folder, endpoint, policy, desk.environment, desk.environment_options)
        self._desk = desk

    @flags_renamed(BUILD_FLAGS)
    def ready(self) -> tuple[Connection, Judge]:
        """Raises `PassbandError` unless both can be had."""
        if self._desk.judge is None:
            raise PassbandError(self._desk.no_judge)
        return self.connect(), self._desk.judge

    def draw(self, prompts: Sequence[Prompt]) -> None:
        """Bring each to 16 rollouts. Raises `PassbandError` if the policy or the folder cannot be had."""
        (connection, judge), home = self.ready(), self._desk.store.path.parent
        with flags_renamed(BUILD_FLAGS), Pool.of(prompts) as pool:
            keyed = _Drawn(pool, connection.key_of, judge, self._seeds)

            def attempt(spent: Spent) -> None:
                asks = EvenAsks(len(pool), CONFIRMED_AT)
                try:
                    self.run(Loop(keyed, asks, connection, judge, ledger, seed=0, spent=spent).run())
                finally:
                    for position in asks.answered:
                        ledger.add_top_up(ledger.find(keyed.key(position)) or 0, CONFIRMED_AT)

            with locked(home), Ledger.open(home, write=True) as ledger:
                until_sound(attempt)

    @cached_property
    def _seeds(self) -> dict[str, int]:
        """Those that a build gives, which depend on all its prompts."""
        with Folder(self._desk.folder.path) as folder:
            recipe, given = folder.provenance.recipe, folder.decisions
            most = max(schedule_of(recipe, given).most, CONFIRMED_AT)
            return dict(
                zip(given.ids, base_seeds(given.keys.tolist(), recipe.seed, most).tolist(), strict=True)
            )


class _Drawn(KeyedPrompts):
    """Some of a build's prompts, with the seeds that they have among all of them."""

    def __init__(
        self, prompts: Pool, key_of: Callable[[Prompt], bytes], judge: Judge, seeds: dict[str, int]
    ) -> None:
        super().__init__(prompts, key_of, judge)
        self._seeds = np.array([seeds[id] for id in self.ids], np.int64)

    def seeds(self, seed: int, most: int) -> NDArray[np.int64]:
        return self._seeds


class EvenAsks:
    """The same number of rollouts of every prompt."""

    def __init__(self, prompts: int, rollouts: int) -> None:
        self.most = rollouts
        self.answered: list[int] = []
        self._unasked, self._open = deque(range(prompts)), prompts

    @property
    def finished(self) -> bool:
        return not self._open

    def next(self) -> Ask | None:
        return Ask(self._unasked.popleft(), 0, self.most) if self._unasked else None

    def tell(self, ask: Ask, rewards: Sequence[float], tokens: Sequence[int]) -> None:
        self.answered.append(ask.position)
        self._open -= 1

    def drop(self, ask: Ask) -> None:
        self._open -= 1
