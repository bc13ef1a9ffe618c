"""Verifiers against the reviewers' verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from passband.errors import PassbandError
from passband.recipe import Verifying
from passband.records.keys import judge_key
from passband.reviewing.desk import Desk
from passband.reviewing.queue import Item
from passband.verifiers import Judge


@dataclass
class Agreement:
    """A reviewer judges prompts, not rollouts, so a verifier is scored by the prompts whose verdicts it changes."""

    verifier: str
    sound: int = 0
    """Prompts whose stored verdicts the reviewers found right."""
    contradicted: list[str] = field(default_factory=list)
    """Those on which this verifier changes a verdict."""
    failures: int = 0
    """Prompts that the reviewers found misjudged."""
    repeated: list[str] = field(default_factory=list)
    """Those on which this verifier changes nothing."""

    def __str__(self) -> str:
        line = (
            f"{self.verifier}: agrees on {self.sound - len(self.contradicted):,} of {self.sound:,} sound prompts, and "
            f"changes the verdicts of {self.failures - len(self.repeated):,} of {self.failures:,} verifier failures."
        )
        listed = {"contradicts": self.contradicted, "repeats the failure on": self.repeated}
        return line + "".join(f"\n  {what}: {', '.join(ids[:10])}" for what, ids in listed.items() if ids)


def compare(desk: Desk, verifiers: Sequence[str]) -> list[Agreement]:
    """Judge the stored rollouts of the reviewed prompts again with each verifier."""
    reviewed = [(item, reviews[0]) for item in desk.queue.ranked() if (reviews := desk.reviews_of(item))]
    # A verdict speaks of the rollouts' verdicts as they were shown, which a rebuild may have replaced.
    labelled = [
        (item, review.verdict)
        for item, review in reviewed
        if review.verdict in ("hard", "verifier_failure") and item.groups and review.judge == item.judge
    ]
    if not labelled:
        raise PassbandError(
            "There is nothing to compare with: no prompt was found sound, or misjudged, under this build's verifier. "
            "Review some first."
        )
    settings = desk.folder.provenance.recipe.model_dump(include=set(Verifying.model_fields))
    results = []
    for name in verifiers:
        result = Agreement(name)
        with Judge(Verifying.of(**settings | {"verifier": name})) as judge:
            for item, verdict in labelled:
                changes = _changes(desk, item, judge)
                if verdict == "hard":
                    result.sound += 1
                    result.contradicted += [item.id] * changes
                else:
                    result.failures += 1
                    result.repeated += [item.id] * (not changes)
        results.append(result)
    return results


def _changes(desk: Desk, item: Item, judge: Judge) -> bool:
    prompt = desk.queue.prompt(item)
    if judge.is_paid(prompt) and judge_key(judge.fingerprint(prompt)) == item.judge:
        return False
    return any(
        judge.judge(prompt, desk.queue.rollout(item, sample)).reward != group.reward
        for group in item.groups
        for sample in group.samples
    )
