"""Verifiers against the reviewers' verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from passband._support.logging import log
from passband._support.wording import counted
from passband.errors import PassbandError
from passband.recipe import Verifying
from passband.records.keys import judge_key
from passband.records.reviews import Review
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
    labelled, unseen = [], 0
    for item in desk.queue.ranked():
        # Not `reviews_of`: a verifier failure that another verifier has since mended is still a fair test.
        review = next((r for r in desk.reviews.get(item.id, ()) if desk.is_about(r, item)), None)
        if review and review.verdict in ("hard", "verifier_failure") and item.groups:
            if shown := _shown(desk, item, review):
                labelled.append((item, review, shown))
            else:
                unseen += 1
    if unseen:
        log.warning("Left out: %s whose review was of another build's rollouts.", counted(unseen, "prompt"))
    if not labelled:
        raise PassbandError(
            "There is nothing to compare with: no prompt was found sound, or misjudged, on this build's rollouts. "
            "Review some first."
        )
    settings = desk.folder.provenance.recipe.model_dump(include=set(Verifying.model_fields))
    results = []
    for name in verifiers:
        result = Agreement(name)
        with Judge(Verifying.of(**settings | {"verifier": name})) as judge:
            for item, review, shown in labelled:
                changes = _changes(desk, item, review, shown, judge)
                if review.verdict == "hard":
                    result.sound += 1
                    result.contradicted += [item.id] * changes
                else:
                    result.failures += 1
                    result.repeated += [item.id] * (not changes)
        results.append(result)
    return results


def _shown(desk: Desk, item: Item, review: Review) -> dict[int, float]:
    """By sample, the rewards that the reviewer saw. The ledger keeps them after a rebuild with another verifier."""
    if review.judge == item.judge:
        return {sample: group.reward for group in item.groups for sample in group.samples}
    stored = desk.folder.ledger.samples(item.entry or 0, review.judge or 0, 0, 2**31)
    return {each.sample: each.reward for each in stored if each.outcome}


def _changes(desk: Desk, item: Item, review: Review, shown: dict[int, float], judge: Judge) -> bool:
    prompt = replace(desk.queue.prompt(item), gold=review.corrected_gold or review.gold)
    if judge.is_paid(prompt) and judge_key(judge.fingerprint(prompt)) == review.judge:
        return False
    return any(
        judge.judge(prompt, desk.queue.rollout(item, sample)).reward != reward
        for sample, reward in shown.items()
    )
