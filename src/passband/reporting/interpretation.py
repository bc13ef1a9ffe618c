"""A build's result in a few sentences, for its closing summary and its report."""

from collections.abc import Iterator

from passband._support.wording import counted
from passband.records.provenance import Provenance

HEALTHY_SHARE = 0.3
"""A pool with this share of its prompts in the band suits the policy. A judgement."""
_NOTABLE_SHARE = 0.2
"""From this share of cut-off or answerless rollouts on, the report says so. A judgement."""


def meaning(record: Provenance) -> str:
    """What the in-band share says about the pool: too easy, too hard, or cut off."""
    counts = record.counts
    if not counts.measured:
        return "Every row was set aside before it was measured. removed.jsonl gives each one's reason."
    reserve = counts.reasons["reserve"]
    in_band = (counts.buckets["prompts"] + reserve.get("over_keep", 0)) / counts.measured
    easy = (counts.buckets["always_solved"] + reserve.get("too_easy", 0)) / counts.measured
    hard = (counts.buckets["never_solved"] + reserve.get("too_hard", 0)) / counts.measured
    cut, answerless = (counts.outcomes[name] / counts.rollouts for name in ("truncated", "no_answer"))
    low, high = record.recipe.band
    lead = (
        f"{in_band:.0%} of the measured prompts are in the band {low:g} to {high:g}; "
        f"{easy:.0%} are above it and {hard:.0%} below."
    )
    if cut >= _NOTABLE_SHARE:
        advice = (
            f"{cut:.0%} of rollouts were cut off, so prompts look harder than they are. Raise --max-tokens."
        )
    elif answerless >= _NOTABLE_SHARE:
        advice = f"{answerless:.0%} of rollouts gave no final answer. An --instruction or --examples can ask for one."
    elif in_band >= HEALTHY_SHARE:
        advice = "The pool suits this policy."
    elif max(easy, hard) < 1.5 * min(easy, hard):
        advice = "The pool is split between too easy and too hard for this policy. Add prompts in between."
    elif easy > hard:
        advice = "The pool is mostly too easy for this policy. Add harder prompts."
    else:
        advice = (
            "The pool is mostly too hard for this policy. Add easier prompts; `passband review` checks golds."
        )
    return f"{lead}\n{advice}"


def fixed_cost(record: Provenance) -> tuple[int, int] | None:
    """The fixed K whose accuracy was matched and its rollouts in all, where the build took fewer.

    `--keep`, `--budget` and `--sample` give up on some prompts early, so their counts do not compare with it.
    """
    counts, measuring, recipe = record.counts, record.measuring.value, record.recipe
    if not measuring or recipe.keep or recipe.budget or recipe.sample:
        return None
    fixed = measuring.matched * counts.measured
    return (measuring.matched, fixed) if counts.rollouts < fixed else None


def caveats(record: Provenance) -> Iterator[str]:
    """What a reader must know before relying on the set."""
    measuring, removed = record.measuring.value, record.counts.reasons["removed"]
    if measuring and measuring.shortfall:
        cause = "The budget ran out" if measuring.stopped == "budget" else "The pool ran out"
        kept = record.counts.buckets["prompts"]
        yield f"{cause}: {counted(kept, 'prompt')} kept, {measuring.shortfall:,} short of --keep {record.recipe.keep}."
    elif measuring and measuring.stopped == "budget":
        yield "The budget ran out. What was not measured is in the reserve; a larger --budget goes on from here."
    if failed := removed.get("policy_error", 0) + removed.get("verifier_error", 0):
        yield f"{counted(failed, 'prompt')} kept failing; see removed.jsonl. The same command tries again."
    if record.corrections:
        yield f"Reviewers' verdicts changed {counted(len(record.corrections), 'row')}."
    if record.no_eval:
        yield "No eval suite was given, so nothing was decontaminated."
