"""A batch of fresh prompts from a generator, at the settings that suit a build's policy."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from passband._support.logging import log
from passband.building.framing import framed
from passband.pools.values import Row
from passband.recipe import Recipe
from passband.replenishing.generating import Generators, GeneratorUnusable, TooSlow
from passband.replenishing.probing import Prober
from passband.replenishing.search import PROMPTS_PER_RUNG, Trial, search
from passband.types import Band, as_text

_REQUEST = "Give your final answer, and nothing else, between <answer> and </answer>."
_ASKS_FOR_A_MARK = re.compile(r"boxed|<answer>|####")


@dataclass
class GeneratedBatch:
    """What came of one generator."""

    generator: str
    ladder: list[dict[str, int]]
    """The curriculum's levels at each rung, from the easiest."""
    trials: dict[int, Trial] = field(default_factory=dict)
    unusable: dict[int, str] = field(default_factory=dict)
    """Rungs that were skipped, and why."""
    rung: int | None = None
    """The one that was drawn from. None if none has prompts in the band."""
    expected_yield: float = 0.0
    prompts: int = 0
    path: Path | None = None
    note: str = ""
    """Why there are fewer prompts than were asked for, or none."""


def answer_request(recipe: Recipe) -> str:
    """A scorer reads a bare answer, so the question asks for a marked one, unless the recipe's framing does."""
    return "" if _ASKS_FOR_A_MARK.search(as_text(framed("", recipe))) else _REQUEST


def find_rung(batch: GeneratedBatch, generators: Generators, prober: Prober) -> None:
    band, samples = Band(*prober.recipe.band), dict[int, list[Row]]()
    ceiling = len(batch.ladder)

    def measure(rung: int, rollouts: int) -> Trial | None:
        nonlocal ceiling
        if rung >= ceiling:
            return None
        try:
            if rung not in samples:
                samples[rung] = list(
                    islice(generators.rows(batch.generator, batch.ladder[rung]), PROMPTS_PER_RUNG)
                )
            trial = prober.trial(samples[rung], rollouts)
        except GeneratorUnusable as cause:
            ceiling = rung if isinstance(cause, TooSlow) else ceiling
            trial = str(cause)
        if isinstance(trial, str):
            if trial not in batch.unusable.values():
                log.info("%s, rung %d: skipped, since %s.", batch.generator, rung + 1, trial)
            batch.unusable[rung] = trial
            return None
        log.info(
            "%s, rung %d: %.0f%% solved, at %d rollouts a prompt.",
            batch.generator,
            rung + 1,
            100 * trial.pass_rate,
            rollouts,
        )
        return trial

    batch.trials, batch.rung = search(len(batch.ladder), band, measure)
    if batch.rung is None:
        batch.note = _why_none(batch, band)
    else:
        batch.expected_yield = batch.trials[batch.rung].expected_yield(band)


def fresh_rows(
    batch: GeneratedBatch, generators: Generators, wanted: int, taken: Collection[str]
) -> list[Row]:
    """Rows whose ids are not `taken`. The search's own come first, since their rollouts are paid for."""
    assert batch.rung is not None
    rows: list[Row] = []
    try:
        for row in generators.rows(batch.generator, batch.ladder[batch.rung]):
            if row["id"] not in taken:
                rows.append(row)
                if len(rows) >= wanted:
                    break
    except GeneratorUnusable as cause:
        batch.note = f"{wanted:,} were wanted, but at these settings {cause}."
    batch.prompts = len(rows)
    return rows


def _why_none(batch: GeneratedBatch, band: Band) -> str:
    rates = [trial.pass_rate for trial in batch.trials.values()]
    if not rates:
        return f"None of its settings can be used: {next(iter(batch.unusable.values()))}."
    if min(rates) > band.high:
        return "Even its hardest usable settings are too easy for this policy."
    if max(rates) < band.low:
        return "Even its easiest usable settings are too hard for this policy, or it answers in another form."
    return "The policy solves each of its prompts nearly always or nearly never."
