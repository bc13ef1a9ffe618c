"""What a prompt's rollouts suggest is wrong with it. Triage only suggests: it changes no gold."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from passband.records.reviews import Opinion
from passband.text.messages import has_images
from passband.triage.evidence import AnswerGroup, count
from passband.triage.failed_tests import commonest_later_failure
from passband.triage.figures import missing_figure
from passband.types import Prompt, Rollout
from passband.verifiers import Judge, lenient, same_answer

SuspicionKind: TypeAlias = Literal[
    "wrong_gold", "verifier_failure", "conflicting_gold", "unverifiable", "missing_figure", "format", "truncation",
    "flagged", "none",
]  # fmt: skip

# Every figure in this module is a judgement.
RARE_PASS_RATE = 1 / 8
"""Up to this pass rate a prompt is always queued: a wrong gold is often hit now and then."""

_ORDER = (
    "verifier_failure", "conflicting_gold", "unverifiable", "missing_figure", "wrong_gold", "flagged", "format",
    "truncation", "none",
)  # fmt: skip
# A wrong gold rewards mistakes. A failing verifier only withholds rewards.
_HARM = {"wrong_gold": 1.0, "verifier_failure": 0.6}
_LIKELY_WEIGHT, _OVERWHELMING_DOUBT = 0.4, 0.75
"""A prompt this suspect heads the queue; and doubt this strong outweighs a missing figure."""
_GROUPS_READ_AGAIN = 4
_UNANSWERED_READ_AGAIN = 3
_OPINION_VOTES = 6
"""How many of the policy's rollouts a stronger model's answer counts as."""


class Suspicion(NamedTuple):
    suspect: SuspicionKind
    why: str
    """In words for a reviewer."""
    doubt: float = 0.0
    """See `doubt_of`. It serves to rank."""
    suggested_gold: str | None = None

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the most suspect first: a likely fault of gold or verifier, and then kind by kind."""
        weight = _HARM.get(self.suspect, 0) * self.doubt
        return (-1, -weight) if weight >= _LIKELY_WEIGHT else (_ORDER.index(self.suspect), -self.doubt)


@dataclass(frozen=True)
class Triage:
    usual_tokens: float
    """The mean length of the build's rollouts."""
    second: Judge | None = None

    def read_again(
        self, prompt: Prompt, groups: Sequence[AnswerGroup], load: Callable[[int], Rollout]
    ) -> None:
        """Mark the rejected groups that a lenient reading, or the second verifier, accepts."""
        rejected = [group for group in groups if group.counts_as in ("wrong", "no_answer")]
        total = sum(map(len, groups))
        often_solved = count(groups, "solved") > RARE_PASS_RATE * total
        for group in rejected[:_GROUPS_READ_AGAIN]:
            if often_solved and (len(group) < 2 or 4 * len(group) < total):
                break
            if group.answer:
                # The last has the rarest spelling. If 0.9 passes for 8/9 but 9/10 does not, neither is right.
                reason = self._accepts(prompt, load(group.samples[0]))
                group.accepted = reason and self._accepts(prompt, load(group.samples[-1])) and reason
            else:
                reasons = (self._accepts(prompt, load(n)) for n in group.samples[:_UNANSWERED_READ_AGAIN])
                group.accepted = next(filter(None, reasons), None)

    def suspicion(
        self,
        prompt: Prompt,
        question: str,
        groups: Sequence[AnswerGroup],
        opinion: Opinion | None,
        verifier: str,
    ) -> Suspicion:
        gold, choice = prompt.gold, verifier == "choice"
        total, solved = sum(map(len, groups)), count(groups, "solved")
        rarely = solved <= RARE_PASS_RATE * total
        accepted = [group for group in groups if group.accepted]
        misjudged = sum(map(len, accepted))
        rivals = [
            group for group in groups if group.counts_as == "wrong" and group.answer and not group.accepted
        ]
        agreeing = len(rivals[0]) if rivals else 0
        advised = majority(opinion.answers) if opinion else None
        disputed = bool(advised and not same_answer(advised, gold))
        on_gold, votes = solved + misjudged, [len(group) for group in rivals]
        if advised and not disputed:
            on_gold += _OPINION_VOTES
        elif advised and rivals and same_answer(advised, rivals[0].answer or ""):
            votes[0] += _OPINION_VOTES
        elif advised:
            votes.append(_OPINION_VOTES)
        length = rivals[0].tokens / agreeing / self.usual_tokens if rivals and self.usual_tokens else 0
        doubt = doubt_of(on_gold, votes, total + _OPINION_VOTES * bool(advised), length or 1, choice=choice)

        answered, runner_up = solved + count(groups, "wrong"), len(rivals[1]) if rivals[1:] else 0
        stands_out = 2 * agreeing == answered or (rarely and agreeing >= 2 * max(runner_up, solved))
        leads = 2 * agreeing > answered or (agreeing >= 4 and stands_out)
        # Agreement among the few rollouts that finished says little while most were cut off.
        consensus = agreeing >= 2 and leads and 4 * agreeing >= total
        if accepted and (misjudged >= agreeing or not consensus):
            return _misjudged(accepted[0], total, doubt_of(solved, [misjudged], total))
        # A policy that nearly always gives one answer has probably not needed the figure.
        may_lack_figure = rarely and doubt < _OVERWHELMING_DOUBT and not has_images(prompt.prompt)
        if may_lack_figure and (pointer := missing_figure(question)):
            why = f"The statement says “{pointer}”, but holds no figure that the policy could read."
            return Suspicion("missing_figure", why, doubt)
        if consensus and (disputed or not advised):
            why = f"{agreeing} of {total} attempts agree on another answer, and {solved or 'none'} gave the reference."
            return Suspicion("wrong_gold", why, doubt, rivals[0].answer)
        if disputed:
            return Suspicion(
                "wrong_gold", "A second model gives another answer (model-labelled).", doubt, advised
            )
        if rarely and verifier == "code" and (broken := _broken_test(groups, gold)):
            return broken
        if rarely and (cut := count(groups, "truncated")) and 4 * cut >= 3 * (total - solved):
            return Suspicion(
                "truncation", f"{cut} of {total} attempts were cut off at the length limit.", doubt
            )
        if rarely and (mute := count(groups, "no_answer")) and 4 * (total - answered) >= 3 * (total - solved):
            why = f"{mute} of {total} attempts give no final answer in a form that the verifier reads."
            if verifier == "environment":
                why = f"{mute} of {total} episodes reached the limit on turns."
                return Suspicion("truncation", why, doubt)
            return Suspicion("format", why, doubt)
        return Suspicion("none", "", doubt)

    def _accepts(self, prompt: Prompt, rollout: Rollout) -> str | None:
        if self.second and self.second.judge(prompt, rollout):
            return f"the verifier {self.second.name_for(prompt)} accepts it"
        verdict = lenient(rollout.text, prompt.gold, prompt.prompt)
        return f"a lenient reading accepts it ({verdict.reason})" if verdict else None


def doubt_of(
    on_gold: int, others: Sequence[int], total: int, length: float = 1, *, choice: bool = False
) -> float:
    """How far the commonest other answer leads the gold, from -1 to 1: (a - g - b / 4 - 0.3 log L) / (n + 2).

    Of n rollouts, g gave the gold, and a and b the two commonest other answers. The 2 discounts a few rollouts, and
    is 6 among options, where mistakes coincide by chance. L is the length of the a rollouts over the usual length:
    a policy writes less where it is right. It is worth under half a vote, so it only settles near ties.
    """
    first, second = [*sorted(others, reverse=True), 0, 0][:2]
    laboured = 0.3 * min(1.5, max(-1.5, math.log(length)))
    return (first - on_gold - second / 4 - laboured) / (total + (6 if choice else 2))


def majority(answers: Sequence[str | None]) -> str | None:
    """The answer that more than half of them mean."""
    for answer, _ in Counter(filter(None, answers)).most_common():
        if 2 * sum(other is not None and same_answer(answer, other) for other in answers) > len(answers):
            return answer
    return None


def _broken_test(groups: Sequence[AnswerGroup], gold: str) -> Suspicion | None:
    """A hard edge case looks the same, so the doubt is that of a vote among options."""
    test, failing = commonest_later_failure(groups, gold) or (None, 0)
    total = sum(map(len, groups))
    if test is None or failing < 2 or 4 * failing < 3 * total:
        return None
    why = f"{failing} of {total} attempts pass the tests before {test.place}, and fail there."
    return Suspicion("wrong_gold", why, doubt_of(count(groups, "solved"), [failing], total, choice=True))


def _misjudged(group: AnswerGroup, total: int, doubt: float) -> Suspicion:
    if group.outcome == "no_answer":
        why = f"In {len(group)} of {total} attempts the verifier found no answer. In one at least, {group.accepted}."
        return Suspicion("format", why, doubt)
    why = f"The verifier rejected an answer that {len(group)} of {total} attempts gave, but {group.accepted}."
    return Suspicion("verifier_failure", why, doubt)
