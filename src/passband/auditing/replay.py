"""Checks against the ledger: the schedule's decisions, and the verifier's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, zip_longest

import numpy as np

from passband.auditing.findings import Unchecked, unequal
from passband.auditing.rows import Audited
from passband.building.measuring import Placed, schedule_of
from passband.building.outputs import Row, placed_rows
from passband.errors import PassbandError
from passband.measurement import Schedule
from passband.records.decisions import by_position
from passband.records.folder import Folder, file_of
from passband.records.keys import judge_key, prompt_key
from passband.types import USABLE, Prompt, Removal, Rollout
from passband.verifiers import Judge

_JUDGED_AT_ONCE = 512
# Floating-point sums may differ in their last digits from one machine to another.
_ESTIMATES, _TOLERANCE = ("p_hat", "interval"), 2e-4


def check_placements(folder: Audited) -> Iterator[str]:
    record, decisions = folder.provenance, folder.decisions
    folder.ledger.hold()
    yield from (f"ledger: {complaint}" for complaint in folder.ledger.check())
    for position, prompt in enumerate(folder.measured):
        if prompt_key(record.policy.key, prompt.prompt) != decisions.key(position):
            yield f"{prompt.id}: its text is not the one that was measured"
    schedule = schedule_of(record.recipe, decisions, folder.measured)
    _answer(schedule, folder)
    dropped = dict.fromkeys(by_position(decisions.dropped), Removal("unmeasurable"))
    placed = Placed(folder.measured, schedule.result(), dropped, decisions)
    measuring = record.measuring.value.model_dump() if record.measuring.value else {}
    totals = placed.placements.record.model_dump(
        include={"method", "stopped", "measured", "rollouts", "tokens"}
    )
    yield from unequal(measuring, totals, "measuring")
    yield from unequal(record.counts.model_dump(), {"tokens": totals["tokens"]}, "counts")
    for bucket in USABLE:
        derived = placed_rows(bucket, placed, record.recipe, folder.ledger)
        yield from _unequal_rows(folder.rows(bucket), derived, file_of(bucket))


def _unequal_rows(rows: Iterator[Row], due: Iterator[Row], file: str) -> Iterator[str]:
    for line, (row, derived) in enumerate(zip_longest(rows, due), 1):
        if row == derived:
            continue
        if not row or not derived or row["id"] != derived["id"]:
            held, right = (either["id"] if either else "nothing" for either in (row, derived))
            yield f"{file}, line {line} holds {held}, but should hold {right}"
            return
        for name in _ESTIMATES:
            if name in row and name in derived and np.allclose(row[name], derived[name], 0, _TOLERANCE):
                derived[name] = row[name]
        yield from unequal(row, dict.fromkeys(row) | derived, f"{file}, line {line} ({row['id']})")


def _answer(schedule: Schedule, folder: Folder) -> None:
    ledger, decisions = folder.ledger, folder.decisions
    entries = [0] * len(decisions.ids)
    while ask := schedule.next():
        position, start, stop = ask
        if 0 < decisions.dropped.item(position) <= stop:
            schedule.drop(ask)
            continue
        entry = entries[position] = entries[position] or ledger.find(decisions.key(position)) or 0
        samples = [
            s for s in ledger.samples(entry, decisions.judges.item(position), start, stop) if s.outcome
        ]
        if len(samples) < stop - start:
            raise PassbandError(
                f"{decisions.ids[position]}: the ledger lacks some of its samples {start} to {stop - 1}"
            )
        schedule.tell(ask, [s.outcome == "solved" for s in samples], [s.tokens for s in samples])


def check_verdicts(folder: Audited, allowed: str | None, quick: bool) -> Iterator[str]:
    record = folder.provenance
    recipe = record.recipe
    own = set(record.own_verifiers) - set((allowed or "").split(","))
    if quick or own or record.verifier_object:
        why = f"they came from the builder's own code. To run it, pass --verifier {','.join(sorted(own))}"
        if record.verifier_object:
            why = f"they came from an object in the builder's program, {record.verifier_object}"
        yield Unchecked(f"verdicts were taken from the ledger: {'--quick was given' if quick else why}")
        return
    prompts = folder.measured
    with Judge(recipe) as judge, ThreadPoolExecutor(judge.workers) as threads:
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
        flipped, cases = 0, _cases(folder)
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


def _cases(folder: Audited) -> Iterator[tuple[Prompt, Rollout, int, bool]]:
    ledger, decisions = folder.ledger, folder.decisions
    for position, used in by_position(decisions.used).items():
        prompt, key = folder.measured[position], decisions.key(position)
        outcomes = ledger.outcomes(key, decisions.judges.item(position), used)
        for sample, rollout in ledger.rollouts(ledger.find(key) or 0, 0, used).items():
            yield prompt, rollout, sample, outcomes.get(sample) == "solved"
