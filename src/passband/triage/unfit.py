"""The prompts of a build that training should leave out."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from passband.records import ledger
from passband.records.folder import Folder, home_of
from passband.records.reviews import Review, Reviews, text_key
from passband.records.rows import mean_reward, prompt_of
from passband.triage.evidence import grouped
from passband.triage.suspicion import RARE_PASS_RATE, Triage
from passband.types import question_of
from passband.verifiers import Judge

_LEAST_AGREEING = 3
"""Two rollouts of a hard prompt often share a mistake, and most unsolved prompts have only two. A judgement."""


class Unfit:
    """Asks of a row whether a reviewer rejected it, or triage strongly suspects its gold. `folder` must be open."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._reviews = folder, Reviews(folder.path).by_id()
        counts = folder.provenance.counts
        self._triage = Triage(counts.tokens / max(1, counts.rollouts))
        self.has_rollouts = (home_of(folder.path) / ledger.FILE).is_file()
        """A build may be handed on without its ledger. Nothing is suspected then."""

    def rejected(self, row: Mapping[str, Any]) -> bool:
        """Whether a verdict condemns the row as it stands. The next build removes or corrects such rows."""
        review = self._review_of(row)
        if review is None or review.verdict == "hard":
            return False
        if review.verdict == "verifier_failure":
            # One from before this build had ended, or the build would have removed the row.
            finished = self._folder.provenance.finished.value
            return finished is None or review.at > finished
        return review.verdict == "ambiguous" or review.corrected_gold != row["gold"]

    def suspected(self, row: Mapping[str, Any]) -> bool:
        """Whether an unreviewed, rarely solved row would head the review's queue as a likely wrong gold."""
        if not self.has_rollouts or row.get("rollouts", 0) < _LEAST_AGREEING:
            return False
        if mean_reward(row) > RARE_PASS_RATE:
            return False
        prompt = prompt_of(row)
        verifier = self._judge.name_for(prompt)
        if verifier == "code" or self._review_of(row):
            return False
        groups = grouped(self._folder.samples(row), answers=True)
        if not any(
            group.outcome == "wrong" and group.answer and len(group) >= _LEAST_AGREEING for group in groups
        ):
            return False
        self._triage.read_again(prompt, groups, self._folder.stored(row).__getitem__)
        question = question_of(prompt.prompt)
        found = self._triage.suspicion(prompt, question, groups, None, verifier)
        return found.suspect == "wrong_gold" and found.rank[0] < 0

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._folder.provenance.recipe)

    def _review_of(self, row: Mapping[str, Any]) -> Review | None:
        """The newest verdict on this text and gold."""
        for review in self._reviews.get(row["id"], ()):
            if row["gold"] in (review.gold, review.corrected_gold) and review.text == text_key(row["prompt"]):
                return review
        return None
