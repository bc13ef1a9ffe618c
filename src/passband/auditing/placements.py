"""Checks of each measured row: against the ledger, the build's record, and the rules that any planner obeys."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from passband.auditing.findings import Unchecked, unequal
from passband.auditing.rows import Audited
from passband.recipe import Recipe
from passband.recipe.mixing import shares_of
from passband.records.decisions import BUCKET_OF
from passband.records.folder import file_of
from passband.records.reuse import reuse_in
from passband.records.rows import mean_reward, prompt_of
from passband.types import USABLE, Band, Bucket


def check_ledger(folder: Audited) -> Iterator[str]:
    record, decisions, ledger = folder.provenance, folder.decisions, folder.ledger
    ledger.hold()
    yield from (f"ledger: {complaint}" for complaint in ledger.check())
    unseen, tokens = {id: at for at, id in enumerate(decisions.ids) if not decisions.dropped[at]}, 0
    rollouts = decisions.rollouts
    for bucket in USABLE:
        for row in folder.rows(bucket):
            if (at := unseen.pop(id := row["id"], None)) is None:
                yield f"{file_of(bucket)}: {id} is not a prompt that the build placed, or is there twice"
                continue
            if record.key_of(prompt_of(row)) != decisions.key(at):
                yield f"{id}: its text{' or state' * bool(record.environment)} is not the one that was measured"
            yield from (
                f"{id}: {name} is missing or has changed" for name in folder.images.damaged(row["prompt"])
            )
            used, basis = rollouts.item(at), decisions.basis(at, ledger)
            tokens += basis.tokens
            if basis.counts["rollouts"] < used:
                yield f"{id}: the ledger lacks some of its samples 0 to {used - 1}"
                continue
            yield from unequal(row, basis.counts if used else dict.fromkeys(basis.counts), id)
            if decisions.conclusions:
                yield from unequal(row, basis.means(bool(decisions.conclusions.measuring["graded"])), id)
            if decisions.conclusions and basis.digest != decisions.conclusions.digests[at]:
                yield f"{id}: its rollouts or verdicts have changed since the build"
    yield from (f"{id} was placed by the build, but is in no output file for placed rows" for id in unseen)
    totals = {
        "measured": int(np.count_nonzero(rollouts)),
        "rollouts": int(rollouts.sum()),
        "tokens": int(tokens),
    }
    yield from unequal(folder.document["measuring"]["value"], totals, "measuring")
    yield from unequal(record.counts.model_dump(), totals, "counts")
    if record.reuse != (reused := reuse_in(ledger, decisions)):
        yield f"reuse is recorded as {record.reuse}, but the ledger has {reused}"


def check_record(folder: Audited) -> Iterator[str]:
    ids, concluded = folder.decisions.ids, folder.decisions.conclusions
    if concluded is None:
        yield Unchecked(
            "passband 0.1.0 stored no record of its conclusions. So these were not checked: the training order, the "
            "intervals, which in-band prompts --keep chose, each adaptive p_hat and the placement that rests on it, "
            "and edits to a rollout's text, unless a verdict shows them"
        )
        return
    yield from unequal(folder.document["measuring"]["value"], concluded.measuring, "measuring")
    absent = {name: None for _, fields in concluded.placements for name in (*fields, *concluded.mean_names)}
    for bucket in USABLE:
        for line, (row, at) in enumerate(zip_longest(folder.rows(bucket), concluded.positions(bucket)), 1):
            where = f"{file_of(bucket)}, line {line}"
            held, due = row["id"] if row else None, None if at is None else ids[at]
            if held != due:
                yield f"{where} holds {held or 'nothing'}, but should hold {due or 'nothing'}"
                break
            yield from unequal(row, absent | concluded.fields(at), f"{where} ({held})")


def check_rules(folder: Audited) -> Iterator[str]:
    record = folder.provenance
    recipe, kept = record.recipe, record.counts.buckets["prompts"]
    for bucket in USABLE:
        for row in folder.rows(bucket):
            if broken := _broken_rule(row, bucket, recipe):
                yield f"{file_of(bucket)}: {row['id']} is {row['reason']}, but {broken}"
    if recipe.keep and kept > recipe.keep:
        yield f"{kept:,} prompts were kept, but --keep is {recipe.keep:,}"
    # A budget in tokens may be passed, since a rollout's length is unknown until it is paid for.
    drawn = record.counts.rollouts - record.counts.imported
    if recipe.budget and recipe.budget_unit == "rollouts" and drawn > recipe.budget:
        yield f"the set rests on {drawn:,} rollouts, but --budget is {recipe.budget:,}"
    if record.counts.reasons["reserve"].get("over_keep") and kept != recipe.keep:
        yield f"some prompts are over_keep, but {kept:,} were kept and --keep is {recipe.keep}"
    if recipe.mix:
        held = Counter(row["domain"] for row in folder.rows("prompts"))
        for domain in sorted(held.keys() | recipe.mix.keys()):
            # A count is rounded from a size that was itself rounded down.
            if (
                abs(held[domain] - (due := kept * shares_of(recipe.mix).get(domain, 0)))
                >= 2 * (due > 0) + 1e-9
            ):
                yield f"the set has {held[domain]:,} prompts of {domain}, but the mix gives it {due:,.0f}"


def _broken_rule(row: Mapping[str, Any], bucket: Bucket, recipe: Recipe) -> str | None:
    """What holds for a reason, whichever planner gave it. A new reason needs no rule here."""
    reason, rollouts = row["reason"], row.get("rollouts", 0)
    if BUCKET_OF.get(reason) != bucket:
        return "that is no reason to be in this file"
    if reason == "not_measured" or not rollouts:
        return None if reason == "not_measured" and not rollouts else f"it has {rollouts} rollouts"
    band, successes, p_hat = Band(*recipe.band), row["successes"], row["p_hat"]
    mean, graded, fixed = mean_reward(row), "reward_std" in row, recipe.rollouts
    mixed = row["reward_std"] > 0 if graded else 0 < successes < rollouts
    if fixed and (rollouts < fixed or p_hat != mean):
        return f"p_hat {p_hat} on {rollouts} rollouts is not what --rollouts {fixed} gives"
    # Only a fixed number of 0s and 1s keeps an unmixed prompt, and only if the band reaches 0 or 1.
    inside = band.holds(p_hat) and (mixed or (bool(fixed) and mean in (0, 1)))
    holds = {
        "in_band": inside,
        "over_keep": inside,
        "over_mix": inside and bool(recipe.mix),
        "never_solved": mean == 0 and (graded or not inside),
        "always_solved": mean == 1 and (graded or not inside),
        "constant_reward": 0 < mean < 1 and not mixed,
        "too_hard": mixed and p_hat < band.low,
        "too_easy": mixed and p_hat > band.high,
        "uncertain": mixed and not fixed,
        "given_up": not fixed and bool(recipe.keep or recipe.budget or recipe.mix),
    }
    if holds.get(reason, True):
        return None
    if graded:
        return f"its {rollouts} rewards have the mean {mean:g} and the spread {row['reward_std']:g}, with p_hat {p_hat}"
    return f"it was solved {successes} of {rollouts} times, with p_hat {p_hat}"
