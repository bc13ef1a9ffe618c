"""Checks against the ledger: the schedule's decisions, and the verifier's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, zip_longest

import numpy as np

from passband.auditing.findings import Unchecked, unequal
from passband.difficulty import Schedule
from passband.errors import PassbandError
from passband.pipeline.outputs import placed_rows
from passband.pipeline.placing import Placed, schedule_of
from passband.pools import Pool
from passband.records.decisions import by_position
from passband.records.folder import Folder, file_of
from passband.records.keys import judge_key, prompt_key
from passband.records.rows import prompt_of
from passband.types import BUCKETS, Prompt, Removal, Rollout
from passband.verifiers import Judge

_JUDGED_AT_ONCE = 512
# Floating-point sums may differ in their last digits from one machine to another.
_ESTIMATES, _TOLERANCE = ("p_hat", "interval"), 2e-4


def measured_prompts(folder: Folder) -> Pool:
    """The prompts that reached measuring, in the order that the schedule was given them."""
    positions = {id: position for position, id in enumerate(folder.decisions.ids)}
    found = np.full(len(positions), -1)

    def prompts() -> Iterator[Prompt]:
        rows = (row for bucket in BUCKETS for row in folder.rows(bucket) if row["id"] in positions)
        for at, row in enumerate(rows):
            found[positions[row["id"]]] = at
            yield prompt_of(row)

    with Pool.of(prompts()) as unordered:
        for position in np.flatnonzero(found < 0):
            raise PassbandError(
                f"{folder.decisions.ids[position]} was in the build, but is in no output file"
            )
        return Pool.of(unordered.view(found.tolist()))


def check_placements(folder: Folder) -> Iterator[str]:
    record, decisions = folder.provenance, folder.decisions
    yield from (f"ledger: {complaint}" for complaint in folder.ledger.check())
    with measured_prompts(folder) as prompts:
        for prompt, key in zip(prompts, decisions.keys.tolist(), strict=True):
            if prompt_key(record.policy.key, prompt.prompt) != key:
                yield f"{prompt.id}: its text is not the one that was measured"
        schedule = schedule_of(prompts, record.recipe, decisions, replay=True)
        _answer(schedule, folder)
        dropped = dict.fromkeys(by_position(decisions.dropped), Removal("unmeasurable"))
        placed = Placed(prompts, schedule.result(), dropped, decisions)
        measuring = record.measuring.value.model_dump() if record.measuring.value else {}
        totals = placed.placements.record.model_dump(
            include={"method", "stopped", "measured", "rollouts", "tokens"}
        )
        yield from unequal(measuring, totals, "measuring")
        yield from unequal(record.counts.model_dump(), {"tokens": totals["tokens"]}, "counts")
        for bucket in BUCKETS[:-1]:
            pairs = zip_longest(
                folder.rows(bucket), placed_rows(bucket, placed, record.recipe, folder.ledger)
            )
            for line, (row, derived) in enumerate(pairs, 1):
                where = f"{file_of(bucket)}, line {line}"
                if not row or not derived or row["id"] != derived["id"]:
                    held, due = (either["id"] if either else "nothing" for either in (row, derived))
                    yield f"{where} holds {held}, but should hold {due}"
                    break
                for name in _ESTIMATES:
                    if (
                        name in row
                        and name in derived
                        and np.allclose(row[name], derived[name], 0, _TOLERANCE)
                    ):
                        derived[name] = row[name]
                yield from unequal(row, dict.fromkeys(row) | derived, f"{where} ({row['id']})")


def _answer(schedule: Schedule, folder: Folder) -> None:
    ledger, decisions = folder.ledger, folder.decisions
    while not schedule.finished and (ask := schedule.next()):
        position, start, stop = ask
        if 0 < decisions.dropped[position] <= stop:
            schedule.drop(ask)
            continue
        entry = ledger.find(bytes(decisions.keys[position])) or 0
        samples = [
            s for s in ledger.samples(entry, int(decisions.judges[position]), start, stop) if s.outcome
        ]
        if len(samples) < stop - start:
            raise PassbandError(
                f"{decisions.ids[position]}: the ledger lacks some of its samples {start} to {stop - 1}"
            )
        schedule.tell(ask, [s.outcome == "solved" for s in samples], [s.tokens for s in samples])


def check_verdicts(folder: Folder, allowed: str | None, quick: bool) -> Iterator[str]:
    record = folder.provenance
    recipe = record.recipe
    own = set(record.own_verifiers) - set((allowed or "").split(","))
    if quick or own or record.verifier_object:
        why = f"they came from the builder's own code. To run it, pass --verifier {','.join(sorted(own))}"
        if record.verifier_object:
            why = f"they came from an object in the builder's program, {record.verifier_object}"
        yield Unchecked(f"verdicts were taken from the ledger: {'--quick was given' if quick else why}")
        return
    with (
        measured_prompts(folder) as prompts,
        Judge(recipe) as judge,
        ThreadPoolExecutor(judge.workers) as threads,
    ):
        changed_golds = [
            prompt.id
            for prompt, key in zip(prompts, folder.decisions.judges.tolist(), strict=True)
            if judge_key(judge.fingerprint(prompt)) != key
        ]
        # If no row has its recorded key, it is the verifier that differs, not a gold.
        same_verifier = len(changed_golds) < len(prompts)
        if same_verifier:
            yield from (
                f"{id}: its gold is not the one that its rollouts were judged against" for id in changed_golds
            )
        flipped, cases = 0, _cases(folder, prompts)
        while batch := list(islice(cases, _JUDGED_AT_ONCE)):
            run = threads.map if any(judge.blocks(case[0]) for case in batch) else map
            for (prompt, _, sample, solved), verdict in zip(
                batch, run(lambda c: judge.judge(*c[:2]), batch), strict=True
            ):
                if verdict.solved != solved:
                    flipped += 1
                    if same_verifier:
                        yield f"{prompt.id}, sample {sample}: judged {verdict.outcome}, unlike its stored verdict"
        if flipped and not same_verifier:
            version = (record.packages.value or {}).get("passband")
            yield (
                f"{flipped:,} verdicts differ, and the verifier or every gold is not the build's. It was built with "
                f"passband {version}: audit it with that, or pass --quick to take verdicts from the ledger"
            )


def _cases(folder: Folder, prompts: Pool) -> Iterator[tuple[Prompt, Rollout, int, bool]]:
    ledger, decisions = folder.ledger, folder.decisions
    for position, used in by_position(decisions.used).items():
        prompt, entry = prompts[position], ledger.find(bytes(decisions.keys[position])) or 0
        rollouts = ledger.rollouts(entry, 0, used)
        for sample in ledger.samples(entry, int(decisions.judges[position]), 0, used):
            yield prompt, rollouts[sample.sample], sample.sample, sample.outcome == "solved"
