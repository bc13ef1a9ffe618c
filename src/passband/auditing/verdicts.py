"""Checks of what was judged: the golds, and the verdicts on the stored rollouts."""

from collections.abc import Iterator
from itertools import islice

from passband.auditing.findings import Unchecked
from passband.auditing.rows import Audited
from passband.records.decisions import by_position
from passband.records.keys import judge_key
from passband.types import Prompt, Rollout
from passband.verifiers import Judge
from passband.verifiers.fingerprints import RecordedVerifiers

_JUDGED_AT_ONCE = 512
"""Rollouts held in memory. Not tuned: any number well above the cores keeps them busy."""


def check_golds(folder: Audited) -> Iterator[str]:
    """Each key is derived from the verifiers' recorded hashes, so it does not matter what they are today."""
    then = RecordedVerifiers(folder.provenance.verifier.value or {})
    for prompt, key in zip(folder.measured, folder.decisions.judges.tolist(), strict=True):
        if key not in map(judge_key, then.fingerprints(prompt)):
            yield f"{prompt.id}: its gold is not the one that was judged, or the verifier's record was changed"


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
    with Judge(recipe) as judge:
        pairs = zip(folder.measured, folder.decisions.judges.tolist(), strict=True)
        other_version = {prompt.id for prompt, key in pairs if judge_key(judge.fingerprint(prompt)) != key}
        judged, flipped, cases = 0, 0, _cases(folder, judge)
        while batch := list(islice(cases, _JUDGED_AT_ONCE)):
            calls = [judge.submit(c[0], judge.judge, *c[:2]) if judge.blocks(c[0]) else None for c in batch]
            for (prompt, rollout, sample, reward), call in zip(batch, calls, strict=True):
                verdict = call.result() if call else judge.judge(prompt, rollout)
                if prompt.id in other_version:
                    judged += 1
                    flipped += verdict.reward != reward
                elif verdict.reward != reward:
                    now = (
                        f"{verdict.outcome}, with a reward of {verdict.partial:g}"
                        if verdict.partial
                        else verdict.outcome
                    )
                    yield f"{prompt.id}, sample {sample}: judged {now}, unlike its stored verdict"
        if any(map(judge.is_paid, folder.measured)):
            yield Unchecked(f"the verdicts of the judge, {recipe.judge_model}, were taken from the ledger")
    if judged:
        version = (record.packages.value or {}).get("passband")
        yield Unchecked(
            f"{judged:,} verdicts were judged by another version of the verifier (in passband {version}). "
            f"{flipped:,} of them would now differ"
        )


def _cases(folder: Audited, judge: Judge) -> Iterator[tuple[Prompt, Rollout, int, float]]:
    ledger, decisions = folder.ledger, folder.decisions
    for position, used in by_position(decisions.used).items():
        prompt, key = folder.measured[position], decisions.key(position)
        if judge.is_paid(prompt):
            continue
        rewards = ledger.rewards(key, decisions.judges.item(position), used)
        for sample, rollout in ledger.rollouts(ledger.find(key) or 0, 0, used).items():
            yield prompt, rollout, sample, rewards.get(sample, 0)
