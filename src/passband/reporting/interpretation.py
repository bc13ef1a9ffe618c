"""A build's result in a few sentences, for its closing summary and its report."""

from collections.abc import Iterator

from passband._support.wording import counted
from passband.errors import FAILURES
from passband.records.measuring import Estimate, PoolShares
from passband.records.provenance import Provenance
from passband.reporting import domains
from passband.reporting.sources import Sources

HEALTHY_SHARE = 0.3
"""A pool with this share of its prompts in the band suits the policy. A judgement."""
_NOTABLE_SHARE = 0.2
"""From this share of cut-off or answerless rollouts on, the report says so. A judgement."""
_WIDEST_TO_ADVISE_ON = 0.15
"""A range of the in-band share that holds `HEALTHY_SHARE` gives no advice if it is wider. A judgement."""


def interpretation(record: Provenance, sources: Sources) -> list[str]:
    """The pool's shares, the advice that follows from them, and what to know before relying on the set."""
    if not record.counts.measured:
        return [
            "Every row was set aside before it was measured. removed.jsonl gives each one's reason.",
            *_caveats(record),
        ]
    (lead, shares), guessed = _shares(record), sources.guessed()
    advice = _unheard(record)
    if not advice and 2 * sum(test.prompts for test in guessed.values()) > record.counts.measured:
        advice = "That says little about the pool: most of it is solved no more often than by guessing."
    constant = record.counts.reasons["reserve"].get("constant_reward", 0)
    if not advice and 2 * constant > record.counts.measured:
        advice = (
            "Most prompts always earn the same reward. Check that the verifier tells their responses apart."
        )
    return [
        lead,
        *_partial_credit(record, constant),
        advice or _advice(shares),
        *sources.warnings(guessed),
        *_caveats(record),
    ]


def _partial_credit(record: Provenance, constant: int) -> Iterator[str]:
    if record.measuring.value and record.measuring.value.graded:
        yield "Rewards are graded, so the band is about each prompt's mean reward."
    if constant:
        yield f"{counted(constant, 'prompt')} earned the same partial credit every time, which teaches nothing."


def _shares(record: Provenance) -> tuple[str, PoolShares | None]:
    """Counted where every prompt was placed, and estimated elsewhere."""
    counts, measuring, (low, high) = record.counts, record.measuring.value, record.recipe.band
    band, reserve = f"the band {low:g} to {high:g}", counts.reasons["reserve"]
    if shares := measuring and measuring.shares:
        inside, above, below = (
            f"{each.value:.0%} ({each.low:.0%} to {each.high:.0%})"
            for each in (shares.inside, shares.above, shares.below)
        )
        return (
            f"An estimated {inside} of the pool is in {band}; {above} is above it and {below} below (90% ranges).",
            shares,
        )
    if reserve.get("not_measured") or _hides_giving_up(record):
        return (
            f"This build stopped short of the whole pool, and cannot tell how much of it is in {band}.",
            None,
        )
    in_band = (
        counts.buckets["prompts"] + reserve.get("over_keep", 0) + reserve.get("over_mix", 0)
    ) / counts.measured
    easy = (counts.buckets["always_solved"] + reserve.get("too_easy", 0)) / counts.measured
    hard = (counts.buckets["never_solved"] + reserve.get("too_hard", 0)) / counts.measured
    exact = {"below": hard, "inside": in_band, "above": easy}
    return (
        f"{in_band:.0%} of the measured prompts are in {band}; {easy:.0%} are above it and {hard:.0%} below.",
        PoolShares(**{name: Estimate(value=share, low=share, high=share) for name, share in exact.items()}),
    )


def _hides_giving_up(record: Provenance) -> bool:
    """Format 1 filed a prompt that was given up on as if it had been placed."""
    measuring, recipe = record.measuring.value, record.recipe
    adaptive = measuring is not None and measuring.method == "adaptive"
    return record.schema_version == 1 and adaptive and bool(recipe.keep or recipe.budget)


def _unheard(record: Provenance) -> str | None:
    counts = record.counts
    cut, answerless = (counts.outcomes[name] / counts.rollouts for name in ("truncated", "no_answer"))
    if cut >= _NOTABLE_SHARE:
        return (
            f"{cut:.0%} of rollouts were cut off, so prompts look harder than they are. Raise --max-tokens."
        )
    if answerless >= _NOTABLE_SHARE and record.environment and record.environment.gives_reward:
        return f"{answerless:.0%} of episodes ran out of turns, so tasks look harder than they are. Raise --max-turns."
    if answerless >= _NOTABLE_SHARE:
        return f"{answerless:.0%} of rollouts gave no final answer. An --instruction or --examples can ask for one."
    return None


def _advice(shares: PoolShares | None) -> str:
    if shares is None or (
        shares.inside.low < HEALTHY_SHARE <= shares.inside.high
        and shares.inside.high - shares.inside.low > _WIDEST_TO_ADVISE_ON
    ):
        return "To learn whether the pool suits this policy, measure more of it. These rollouts are reused."
    if shares.inside.value >= HEALTHY_SHARE:
        return "The pool suits this policy."
    less, more = sorted((shares.above, shares.below), key=lambda share: share.value)
    if more.value < 1.5 * less.value or more.low <= less.high:
        return "The pool is split between too easy and too hard for this policy. Add prompts in between."
    if more is shares.above:
        return "The pool is mostly too easy for this policy. Add harder prompts."
    return "The pool is mostly too hard for this policy. Add easier prompts; `passband review` checks golds."


def fixed_cost(record: Provenance) -> tuple[int, int] | None:
    """The fixed K whose accuracy was matched and its rollouts in all, where the build took fewer.

    `--keep`, `--budget`, `--mix` and `--sample` give up on some prompts early, so their counts do not compare with it.
    """
    counts, measuring, recipe = record.counts, record.measuring.value, record.recipe
    if not measuring or recipe.keep or recipe.budget or recipe.sample or recipe.mix:
        return None
    fixed = measuring.matched * counts.measured
    return (measuring.matched, fixed) if counts.rollouts < fixed else None


def _caveats(record: Provenance) -> Iterator[str]:
    """What a reader must know before relying on the set."""
    measuring, removed = record.measuring.value, record.counts.reasons["removed"]
    short = list(domains.shortfalls(record))
    yield from short
    if measuring and measuring.shortfall and not short:
        cause = "The budget ran out" if measuring.stopped == "budget" else "The pool ran out"
        kept = record.counts.buckets["prompts"]
        yield f"{cause}: {counted(kept, 'prompt')} kept, {measuring.shortfall:,} short of --keep {record.recipe.keep}."
    elif measuring and measuring.stopped == "budget":
        yield "The budget ran out. What was not measured is in the reserve; a larger --budget goes on from here."
    if _hides_giving_up(record):
        yield (
            "passband 0.1.0 filed the prompts that it gave up on as always solved, never solved or outside the "
            "band, and many of them may be inside. Building it again files them apart, and estimates the pool."
        )
    if failed := sum(removed.get(reason, 0) for reason in FAILURES):
        yield f"{counted(failed, 'prompt')} kept failing; see removed.jsonl. The same command tries again."
    if record.corrections:
        yield f"Reviewers' verdicts changed {counted(len(record.corrections), 'row')}."
    if record.no_eval:
        yield "No eval suite was given, so nothing was decontaminated."
