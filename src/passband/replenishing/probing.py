"""Trying rows on a build's policy, through the build's ledger."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from passband.building.framing import as_trained
from passband.errors import PassbandError, flags_renamed
from passband.measurement import Schedule, make_schedule
from passband.measurement.connection import Connection
from passband.measurement.loop import Loop, Spent
from passband.measurement.prompts import KeyedPrompts
from passband.measurement.reconnection import BUILD_FLAGS, Reconnection
from passband.measurement.redrawing import until_sound
from passband.policies.base import Policy
from passband.pools import Pool, read_pools
from passband.recipe import Measuring, Reading, Recipe
from passband.records import ledger as ledgers
from passband.records.folder import Folder
from passband.records.ledger import Ledger
from passband.records.publishing import locked
from passband.replenishing.rows import SCORER
from passband.replenishing.search import Trial
from passband.verifiers import Judge


@dataclass
class Prober:
    recipe: Recipe
    connection: Connection
    judge: Judge
    ledger: Ledger
    drawn: int = 0
    """Rollouts that were not in the ledger."""

    def trial(self, rows: Sequence[dict[str, Any]], rollouts: int) -> Trial | str:
        """The rows are read and framed as a build would, so it finds these rollouts. A text says why most failed."""
        recipe, policy = self.recipe, self.connection
        with (
            read_pools([rows], Reading(), images_in=policy.images.home) as read,
            Pool.of(as_trained(p, recipe) for p in read) as prompts,
        ):
            keyed = KeyedPrompts(prompts, policy.key_of, self.judge)

            def attempt(spent: Spent) -> tuple[Schedule, Loop]:
                schedule = make_schedule(prompts, Measuring(rollouts=rollouts, band=(0, 1)))
                loop = Loop(keyed, schedule, policy, self.judge, self.ledger, seed=recipe.seed, spent=spent)
                policy.run(loop.run())
                return schedule, loop

            schedule, loop = until_sound(attempt)
        self.drawn += loop.spent.rollouts
        if 2 * len(loop.dropped) >= len(rows):
            return f"its prompts cannot be measured ({next(iter(loop.dropped.values())).detail})"
        placed = schedule.result()
        return Trial(placed.successes[placed.rollouts == rollouts], rollouts)


@contextmanager
def probing(folder: Folder, endpoint: Sequence[str], own: Policy | None) -> Iterator[Prober]:
    record = folder.provenance
    if record.environment:
        raise PassbandError(
            f"{folder.path} measured episodes in {record.environment.name}. Generators write only single-turn prompts."
        )
    if not (folder.path / ledgers.FILE).is_file():
        raise PassbandError(
            f"{folder.path} has no {ledgers.FILE} to keep rollouts in. Name the current build's folder."
        )
    recipe = record.recipe.model_copy(update={"verifier": None, "row_verifiers": (SCORER,), "columns": None})
    with flags_renamed(BUILD_FLAGS), ExitStack() as stack:
        stack.enter_context(locked(folder.path))
        connection = stack.enter_context(Reconnection(folder, endpoint, own)).connect(patient=True)
        ledger = stack.enter_context(Ledger.open(folder.path, write=True))
        yield Prober(recipe, connection, stack.enter_context(Judge(recipe)), ledger)
