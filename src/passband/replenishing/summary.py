"""What `passband replenish` prints."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from passband._support.wording import counted, one_line, text_table
from passband.recipe.mixing import shares_of
from passband.records.folder import Folder
from passband.replenishing.batches import GeneratedBatch
from passband.replenishing.outlook import ODDS_PER_STAGE, Outlook
from passband.replenishing.rows import COLUMN, SCORER
from passband.replenishing.search import FINE_ROLLOUTS
from passband.replenishing.settings import Replenishing
from passband.reporting.interpretation import HEALTHY_SHARE
from passband.types import Band

_LICENSE = "Apache-2.0"


def supply(folder: Folder, outlook: Outlook, settings: Replenishing, brief: Path | None) -> Iterator[str]:
    record, subjects = folder.provenance, outlook.subjects
    names = ("prompts", "in_band", "just_above", "forecast", "target", "short", "write")
    numbers = [[getattr(subject, name) for name in names] for subject in subjects]
    lines = [(one_line(s.subject, 40), row, s.status) for s, row in zip(subjects, numbers, strict=True)]
    totals = [sum(column) for column in zip(*numbers, strict=True)]
    if len(subjects) > 1:
        lines.append(("total", totals, ""))
    head = (
        "subject",
        "prompts",
        "in band",
        "share",
        "just above",
        "next stage",
        "target",
        "short",
        "write",
        "",
    )
    rows = (
        (name, f"{size:,}", f"{inside:,}", f"{inside / size:.0%}", *(f"{n:,}" for n in rest), status)
        for name, (size, inside, *rest), status in lines
    )
    yield from text_table(head, rows, left=(0, 9))
    yield ""
    yield "just above  the policy's reach: a little below the band, and the next to enter it"
    if outlook.basis == "movement":
        since = one_line(record.chain[-1].checkpoint, 40)
        yield f"next stage  in the band if the odds change as they did since {since}, about {outlook.odds:.2g}-fold"
    else:
        yield (
            f"next stage  in the band if each prompt's odds grow {ODDS_PER_STAGE}-fold "
            "(a guess; --from builds measure it)"
        )
    given = "as asked" if settings.target else "the build's --keep" if record.recipe.keep else None
    why = given or f"{HEALTHY_SHARE:.0%} of the prompts (--keep or --steps fixes it)"
    yield f"target      {totals[4]:,} in all, {why}, shared by the subjects' sizes"
    if unmeasured := sum(subject.prompts - subject.measured for subject in subjects):
        estimated = record.measuring.value and record.measuring.value.shares
        bias = "" if estimated else ", which errs high if the likeliest were measured first"
        yield f"\n{counted(unmeasured, 'prompt')} without rollouts are counted at an estimate{bias}."
    if outlook.sampled:
        yield f"\nThe counts of clustered subjects are estimates, scaled up from a random {outlook.sampled:,} prompts."
    if brief is None:
        yield "\nNo subject is short, so no brief was written."
    else:
        yield f"\nThe brief for authors: {brief}"
        yield f"Their batch joins with: {shlex.join(_adding(folder, [_batch(folder, 'FILE', 'DOMAIN')]))}"


def generated(
    folder: Folder, batches: Sequence[GeneratedBatch], rollouts: int, command: list[str] | None
) -> Iterator[str]:
    band = Band(*folder.provenance.recipe.band)
    for batch in batches:
        yield f"\n{batch.generator}, {counted(len(batch.ladder), 'rung')} from easy to hard:"
        rows = [
            (
                *(str(rung + 1), f"{len(trial.successes) * trial.rollouts:,}", f"{trial.pass_rate:.0%}"),
                f"{trial.in_band(band)} of {len(trial.successes)}" if trial.rollouts == FINE_ROLLOUTS else "",
                ", ".join(f"{key} {level}" for key, level in batch.ladder[rung].items())
                + " <-" * (rung == batch.rung),
            )
            for rung, trial in batch.trials.items()
        ]
        if rows:
            yield from text_table(("rung", "rollouts", "solved", "in band", "levels"), rows, left=(0, 4))
        if batch.path:
            fresh = counted(batch.prompts, "fresh prompt")
            yield f"{fresh}, about {batch.expected_yield:.0%} of them in the band: {batch.path}"
        if batch.note:
            yield batch.note
    if batches:
        yield f"\nThe search drew {counted(rollouts, 'rollout')}. All of its rollouts are in the ledger."
    if command:
        yield (
            "This build has one verifier for all rows, so the generated prompts make a set of their own:"
            if _has_one_verifier(folder)
            else "The generated prompts join the build with:"
        )
        yield f"  {shlex.join(command)}"


def joining(folder: Folder, batches: Sequence[GeneratedBatch], endpoint: Sequence[str]) -> list[str] | None:
    recipe = folder.provenance.recipe
    drawn = {batch.path: batch for batch in batches if batch.path}
    if not drawn:
        return None
    sources = [
        f"{_batch(folder, str(path), batch.generator, 'id')}::license={_LICENSE}"
        for path, batch in drawn.items()
    ]
    if _has_one_verifier(folder):
        out = next(iter(drawn)).with_suffix("")
        command = ["passband", "build", *sources, "--config", str(folder.path)]
        command += ["--out", str(out), "--verifier", SCORER]
    else:
        command = _adding(folder, sources)
        if SCORER not in recipe.row_verifiers:
            command += _flags("--row-verifiers", [*recipe.row_verifiers, SCORER])
    if recipe.columns is not None and COLUMN not in recipe.columns:
        command += _flags("--columns", [*recipe.columns, COLUMN])
    if recipe.mix:
        mix = {} if _has_one_verifier(folder) else shares_of(recipe.mix)
        command += _mix_flags(mix, folder.provenance.counts.buckets["prompts"], list(drawn.values()))
    return command + _flags("--endpoint", endpoint)


def _mix_flags(mix: dict[str, float], size: int, batches: Sequence[GeneratedBatch]) -> list[str]:
    """Each generator is a domain, with room for its prompts in the band. The others keep their proportions."""
    added = {b.generator: b.prompts * b.expected_yield for b in batches if not mix.get(b.generator)}
    widened = shares_of({domain: share * max(size, 1) for domain, share in mix.items()} | added)
    return _flags("--mix", [f"{domain}={share:.3g}" for domain, share in widened.items()] if added else [])


def _has_one_verifier(folder: Folder) -> bool:
    return folder.provenance.recipe.verifier not in (None, SCORER)


def _adding(folder: Folder, sources: Sequence[str]) -> list[str]:
    return ["passband", "build", "--config", str(folder.path), *_flags("--add", sources)]


def _batch(folder: Folder, path: str, domain: str, *more: str) -> str:
    """A batch as a source. It names its own columns where the recipe names others, and its domain where that counts."""
    recipe = folder.provenance.recipe
    parts = ("prompt", "gold", "subject", *more)
    path += f"::domain={domain}" if recipe.mix or recipe.domain_column else ""
    return path + "".join(f"::{part}={part}" for part in parts if getattr(recipe, f"{part}_column"))


def _flags(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
