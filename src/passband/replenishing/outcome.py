"""`replenish`: the outlook, the brief and the generated batches of one build."""

import itertools
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from passband._support.files import json_line, replacing
from passband._support.logging import printed_notes
from passband.policies.base import Policy
from passband.recipe.keywords import ReplenishKeywords
from passband.recipe.signatures import takes
from passband.records.folder import Folder
from passband.replenishing import summary
from passband.replenishing.batches import GeneratedBatch, answer_request, find_rung, fresh_rows
from passband.replenishing.brief import brief
from passband.replenishing.generating import Generators
from passband.replenishing.outlook import Outlook, outlook_of
from passband.replenishing.probing import probing
from passband.replenishing.settings import MOST_DRAWN, Replenishing
from passband.reporting.row_statistics import RowStatistics

_DEFAULT_IN_BAND = 100
"""In-band prompts to generate where the set is not short. A judgement."""


@dataclass(frozen=True, repr=False)
class Replenished:
    """What `replenish` returns. Printing it gives the command's output."""

    folder: Folder
    settings: Replenishing
    outlook: Outlook
    brief: Path | None
    """None if no subject is short."""
    batches: list[GeneratedBatch]
    rollouts: int
    """What the search paid. Rollouts found in the ledger are free."""

    @property
    def command(self) -> list[str] | None:
        """The command that has the generated batches join the build."""
        return summary.joining(self.folder, self.batches, self.settings.endpoint)

    def __repr__(self) -> str:
        lines = [*summary.supply(self.folder, self.outlook, self.settings, self.brief)]
        lines += summary.generated(self.folder, self.batches, self.rollouts, self.command)
        return "\n".join(lines)


@takes(Replenishing)
def replenish(
    build: str | os.PathLike[str],
    *,
    policy: Policy | None = None,
    progress: bool = True,
    **settings: Unpack[ReplenishKeywords],
) -> Replenished:
    """Say which subjects of a build are running out of in-band prompts, and write a brief for problem authors.

    With `generator`, it also draws fresh prompts. If the build was given a `policy` object, give it here too. The
    build's outputs are never changed.
    """
    asked = Replenishing.of(**settings)
    with printed_notes(progress), Folder(build) as folder:
        out = Path(asked.out or folder.path / "replenish")
        stats = RowStatistics(folder)
        outlook = outlook_of(stats, asked)
        batches, rollouts = _generate(stats, outlook, asked, policy, out) if asked.generator else ([], 0)
        written = _save(out / "brief.md", brief(stats, outlook).encode()) if outlook.short else None
        return Replenished(folder, asked, outlook, written, batches, rollouts)


def _generate(
    stats: RowStatistics, outlook: Outlook, asked: Replenishing, policy: Policy | None, out: Path
) -> tuple[list[GeneratedBatch], int]:
    folder, record = stats.folder, stats.folder.provenance
    # Another checkpoint may have been trained on the last search's prompts, so it is tried on others.
    salt = f"{record.recipe.seed} {record.policy.key}"
    with Generators(salt, answer_request(record.recipe)) as generators:
        batches = [GeneratedBatch(name, generators.ladder(name)) for name in dict.fromkeys(asked.generator)]
        with probing(folder, asked.endpoint, policy) as prober:
            for batch in batches:
                find_rung(batch, generators, prober)
        taken = {*stats.ids, *(row["id"] for row in folder.rows("removed"))}
        suited = [batch for batch in batches if batch.rung is not None]
        for batch in suited:
            share = (outlook.short_overall or _DEFAULT_IN_BAND) / len(suited)
            wanted = asked.count or min(math.ceil(share / batch.expected_yield), MOST_DRAWN)
            if rows := fresh_rows(batch, generators, wanted, taken):
                batch.path = _save(out / f"{batch.generator}.jsonl", b"".join(map(json_line, rows)))
    return batches, prober.drawn


def _save(first: Path, content: bytes) -> Path:
    """Under a numbered name if need be: an earlier batch is a build's source, and a brief may have been edited."""
    numbered = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
    path = next(p for p in itertools.chain([first], numbered) if not p.exists() or p.read_bytes() == content)
    with replacing(path) as file:
        file.write(content)
    return path
