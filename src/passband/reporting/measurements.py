"""The sections of a build's report that come from its rollouts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from passband._support.arrays import Flags, Floats
from passband._support.wording import counted, percent
from passband.records.imports import sentence
from passband.records.provenance import Provenance
from passband.reporting import charts
from passband.reporting.charts import Axes, stacked
from passband.reporting.page import Bars, Block, Paragraph, Series
from passband.reporting.row_statistics import KEPT, NEVER, SPARE, UNMEASURED, RowStatistics
from passband.statistics.silent_groups import silent_share

PLACE_SERIES = (
    Series("never solved", charts.RUST),
    Series("below the band", charts.SAND),
    Series("kept", charts.TEAL),
    Series("in the band, not needed", charts.PALE_TEAL),
    Series("uncertain", charts.GREY),
    Series("above the band", charts.PALE_BLUE),
    Series("always solved", charts.BLUE),
    Series("constant reward", charts.OLIVE),
    Series("given up on", charts.PLUM),
    Series("not measured", charts.PALE_GREY),
)
"""In the order of `row_statistics.PLACES`."""

_BINS = 20
_MOST_EXACT_BINS = 40
_MOST_AVERAGED = 50_000
_METHODS = {
    "fixed": "Every measured prompt got exactly {matched} rollouts.",
    "curtailed": "A prompt was stopped as soon as the verdict of {matched} rollouts was certain.",
    "adaptive": "Rollouts were allocated adaptively, aiming to misplace no more prompts than {matched} each would.",
}
_SOURCES_OF_PRIOR = {
    "text": "the prompt's text",
    "column": "the prior column",
    "earlier": "the earlier build",
}


def pass_rates(stats: RowStatistics, record: Provenance) -> Iterator[Block]:
    if not stats.measured.any():
        return
    (low, high), fixed = record.recipe.band, record.recipe.rollouts
    rates = stats.p_hat.copy()
    measuring = record.measuring.value
    graded = measuring is not None and measuring.graded
    rate = "mean reward" if graded else "pass rate"
    if fixed and not graded and fixed <= _MOST_EXACT_BINS:
        edges, bins = (np.arange(fixed + 2) - 0.5) / fixed, "a column for each count of successes"
    else:
        edges, bins = np.linspace(0, 1, _BINS + 1), f"in bins of {1 / _BINS:g}"
        # A rate on the band's end is in the band, and so belongs in the bin inside it.
        inside = np.isin(stats.place, (KEPT, SPARE))
        rates[inside] += ((low + high) / 2 - rates[inside]) * 1e-6
    layers = _by_place(stats, rates, edges)
    axes = Axes(
        rate.capitalize(),
        (edges[0], edges[-1]),
        "Prompts",
        np.max(sum(layers.values())),
        rates=True,
    )
    axes.shade(low, high, f"band {low:g} to {high:g}")
    axes.columns(edges, layers)
    estimate = (
        f"A prompt's {rate} is its {'total reward' if graded else 'successes'} over its rollouts."
        if fixed
        else f"A prompt's {rate} is the median of its posterior, so a never-solved one lies near 0, not on it. "
        "Few rollouts allow only some values, which can leave gaps."
    )
    yield axes.plot(
        f"{rate.capitalize()}s of the {counted(record.counts.measured, 'measured prompt')}, {bins}. {estimate}"
    )
    if graded:
        yield Paragraph(
            "Rewards are graded, and only a reward of 1 counts as solved. A prompt whose rewards were all equal gives "
            "no gradient, and is not kept wherever its mean lies."
        )
    if measuring and measuring.shares:
        yield Paragraph(
            "This build stopped short of the whole pool, so these counts are not the pool's shares. The estimate at "
            "the top of the report covers every prompt, whether it was placed, given up on or not measured."
        )
    if measuring and measuring.precision is not None and record.counts.buckets["prompts"]:
        yield Paragraph(
            f"Under the prior learned from this pool, {percent(measuring.precision)} of the kept prompts are "
            f"expected to have a true {rate} in the band."
        )


def spending(stats: RowStatistics, record: Provenance) -> Iterator[Block]:
    counts, measuring, cost = record.counts, record.measuring.value, record.cost
    if not (counts.measured and measuring):
        return
    text = [_METHODS[measuring.method].format(matched=measuring.matched)]
    if measuring.misplaced is not None and measuring.misplaced_fixed is not None:
        text.append(
            f"Under the learned prior, {percent(measuring.misplaced)} of the measured prompts are expected on the "
            f"wrong side of the band's ends, against {percent(measuring.misplaced_fixed)} "
            f"with {measuring.matched} rollouts each."
        )
    for source, share in measuring.trust.items():
        if share >= 0.005:
            text.append(
                f"Of the variance in difficulty, {_SOURCES_OF_PRIOR.get(source, source)} explained {share:.0%}."
            )
    text.append(
        f"The placements rest on {counted(counts.rollouts, 'rollout')} of {counted(counts.tokens, 'token')} in all."
    )
    drew = f"drew {counted(cost.rollouts, 'rollout')} in {cost.seconds:,.0f} s"
    drew += ", and found the rest in the ledger" * (cost.rollouts < counts.rollouts)
    text.append(
        f"The run that wrote these files {drew if cost.rollouts else 'found them all in the ledger'}."
    )
    if record.imports:
        text.append(sentence(record.imports))
    if record.environment:
        text.append("A rollout here is a whole episode.")
    yield Paragraph(" ".join(text))
    if measuring.method == "fixed" and counts.rollouts == measuring.matched * counts.measured:
        return
    prompts, spent = stats.total()[:UNMEASURED], stats.total(stats.rollouts)[:UNMEASURED]
    groups = [(s.label, n, r) for s, n, r in zip(PLACE_SERIES, prompts, spent, strict=False) if n]
    legend = Series("spent", charts.INK), Series("saved", charts.PALE_GREY)
    widest = max(measuring.matched, *(rollouts / n for _, n, rollouts in groups))
    rows = []
    for label, n, rollouts in [*groups, ("all measured", counts.measured, counts.rollouts)]:
        saved = measuring.matched * n - rollouts
        cells = f"{rollouts / n:.1f}", f"{rollouts:,.0f}", f"{saved:,.0f}".replace("-", "−")
        rows.append(stacked(label, legend, (rollouts / n, max(saved, 0) / n), widest, *cells))
    yield Bars(
        f"Rollouts per prompt, by where the prompt was placed. Saved is what {measuring.matched} rollouts for each of "
        "the same prompts would have taken, less what was spent; it is negative where more were spent."
        + " This build gave up early on unpromising prompts, so not all of that is at equal accuracy."
        * bool(record.recipe.keep or record.recipe.budget or record.recipe.mix),
        ("Placed as", "", "Per prompt", "Spent", "Saved"),
        rows,
        legend,
    )


def silent_before_and_after(stats: RowStatistics, group_size: int) -> tuple[float, float]:
    """The expected share of silent groups over the measured prompts, and over the kept ones."""

    def over(rows: Flags) -> float:
        if stats.graded:
            return stats.graded.silent_share(rows[stats.measured], group_size)
        at = np.flatnonzero(rows)
        if len(at) > _MOST_AVERAGED:
            at = np.random.default_rng(0).choice(at, _MOST_AVERAGED, replace=False)
        return silent_share(stats.p_hat[at], stats.low[at], stats.high[at], group_size)

    return over(stats.measured), over(stats.place == KEPT)


def silent_groups(stats: RowStatistics, record: Provenance) -> Iterator[Block]:
    if not record.counts.measured:
        return
    legend = Series("before: all measured prompts", charts.GREY), Series("after: kept prompts", charts.TEAL)
    rows = []
    for size in (4, 8, 16):
        for series, share in zip(legend, silent_before_and_after(stats, size), strict=True):
            if not np.isnan(share):
                label = f"{size} rollouts, {series.label.partition(':')[0]}"
                gain = f"{1 / (1 - share):.2f}" if share < 0.999 else "–"
                rows.append(stacked(label, [series], [share], 1, percent(share), gain))
    sampled = f" A random {_MOST_AVERAGED:,} prompts stand for more." * (
        record.counts.measured > _MOST_AVERAGED
    )
    method = (
        "For G independent rollouts the chance is the sum of `P(reward)^G` over a prompt's rewards. It is averaged "
        "over a model of the rewards that is fitted to this pool."
        if stats.graded
        else "For pass rate p and G independent rollouts the chance is `p^G + (1 − p)^G`. It is averaged over each "
        f"prompt's uncertainty, as its median and 90% interval give it, and then over the prompts.{sampled}"
    )
    yield Bars(
        f"The expected share of groups whose rewards are all equal, and so give no gradient. {method} This is a "
        "prediction for the measured policy: pass rates move as it trains.",
        ("Group size", "", "Silent", "Groups per useful one"),
        rows,
        legend,
    )


def truncation(stats: RowStatistics, record: Provenance) -> Iterator[Block]:
    counts, limit = record.counts, record.recipe.max_tokens
    if not counts.measured:
        return
    never, outcomes = stats.place == NEVER, counts.outcomes
    cut, answerless = (percent(outcomes[name], counts.rollouts) for name in ("truncated", "no_answer"))
    if any(pool.max_tokens is not None for pool in record.recipe.pools):
        where = "their pool's token limit"
    else:
        where = f"the limit of {limit:,} tokens" if limit else "the end of the context"
    if environment := record.environment:
        text = (
            f"{cut} of the episodes were unsolved and cut off at {where}{' or the end of the context' * bool(limit)}. "
            f"{answerless} were unsolved and stopped at the limit of {counted(environment.max_turns, 'turn')}"
            + ("." if environment.gives_reward else ", or ended without a final answer.")
        )
    else:
        text = (
            f"{cut} of the rollouts were cut off at {where}, and {answerless} ended without a final answer. Both "
            "count as unsolved, as they do in training."
        )
    if any(file.counted for file in record.imports):
        text += " Imported counts do not say how their rollouts ended, so the true shares may be higher."
    else:
        noun = "episode" if environment else "rollout"
        text += f" The mean {noun} has {counts.tokens / counts.rollouts:,.0f} tokens."
    if unheard := np.count_nonzero(never & (stats.truncated + stats.no_answer == stats.rollouts)):
        text += (
            f" Of the never-solved prompts, {unheard:,} got no finished answer at all, and may not be hard."
        )
    yield Paragraph(text)
    if not outcomes["truncated"] + outcomes["no_answer"]:
        return
    legend = (
        Series("solved", charts.TEAL),
        Series("wrong or partly right" if stats.graded else "wrong", charts.PALE_GREY),
        Series("no answer", charts.SAND),
        Series("cut off", charts.PLUM),
    )
    sums = (stats.total(v) for v in (stats.rollouts, stats.successes, stats.no_answer, stats.truncated))
    rows = [
        stacked(s.label, legend, (won, n - won - mute - cut, mute, cut), n, percent(mute, n), percent(cut, n))
        for s, n, won, mute, cut in zip(PLACE_SERIES, *sums, strict=True)
        if n
    ]
    caption = "How rollouts ended, as shares of the rollouts of the prompts in each place."
    yield Bars(caption, ("Placed as", "", "No answer", "Cut off"), rows, legend)


def _by_place(stats: RowStatistics, values: Floats, edges: Floats) -> dict[Series, Any]:
    return {
        series: np.histogram(values[(stats.place == place) & stats.measured], edges)[0]
        for place, series in enumerate(PLACE_SERIES)
    }
