"""The prompts of a build that training should leave out."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from passband._support.logging import log
from passband.records import ledger
from passband.records.folder import Folder, home_of
from passband.records.reviews import Review, Reviews, text_key
from passband.records.rows import mean_reward, prompt_of
from passband.triage.evidence import grouped
from passband.triage.suspicion import RARE_PASS_RATE, Triage
from passband.types import Bucket, question_of
from passband.verifiers import Judge

_LEAST_AGREEING = 3
"""Two rollouts of a hard prompt often share a mistake, and most unsolved prompts have only two. A judgement."""
_MOST_WRONG_SHARE, _ALWAYS_PLAUSIBLE = 0.1, 5
"""More suspects than this share of a build, and this number, more likely show a policy that repeats its mistakes."""


class Unfit:
    """Asks of a row whether a reviewer rejected it, or triage strongly suspects its gold. `folder` must be open."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._reviews = folder, Reviews(folder.path).by_id()
        counts = folder.provenance.counts
        self._triage = Triage(counts.tokens / max(1, counts.rollouts))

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

    def suspects(self, buckets: Sequence[Bucket]) -> set[str]:
        """The ids outside the set whose golds are probably wrong.

        In doubt there are none: a wrong gold that the policy never gives wastes rollouts, but a hard prompt that is
        left out can never teach.
        """
        folder = self._folder
        if not (home_of(folder.path) / ledger.FILE).is_file():
            if "never_solved" in buckets:
                log.warning(
                    "%s has no ledger, so its unsolved prompts are not checked for wrong golds.", folder.path
                )
            return set()
        outside = (row for bucket in buckets if bucket != "prompts" for row in folder.rows(bucket))
        found = {row["id"] for row in outside if self._suspected(row)}
        rows = sum(folder.provenance.counts.buckets[bucket] for bucket in buckets)
        if len(found) <= max(_MOST_WRONG_SHARE * rows, _ALWAYS_PLAUSIBLE):
            return found
        log.warning(
            "On %d of %d prompts the policy agrees on another answer than the gold. So many are more likely its own "
            "mistakes than wrong golds, and they stay in. Check some with `passband review %s`.",
            len(found),
            rows,
            folder.path,
        )
        return set()

    def _suspected(self, row: Mapping[str, Any]) -> bool:
        """Whether an unreviewed, rarely solved row would head the review's queue as a likely wrong gold."""
        if row.get("rollouts", 0) < _LEAST_AGREEING or mean_reward(row) > RARE_PASS_RATE:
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
