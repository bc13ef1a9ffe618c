"""One set, with its record, from what each domain's planner found."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from passband.errors import PassbandError
from passband.measurement.planners.steps import PassRateEstimates, Planner
from passband.measurement.planners.unfinished import Unfinished, sampled_shares, unfinished
from passband.recipe import Measuring
from passband.recipe.mixing import quotas_of
from passband.records.measuring import DomainRecord, Estimate, PoolShares, Projection


class DomainResult(NamedTuple):
    name: str
    share: float
    planner: Planner
    found: PassRateEstimates
    exhausted: bool
    """Whether it has no more to give."""
    goal: int


def set_size(shares: Mapping[str, float], found: Mapping[str, float], keep: int | None) -> int:
    """`keep` if each domain has its quota of that. Otherwise the least of found / share among those that do not."""
    quotas = quotas_of(shares, keep) if keep else {}
    sizes = (
        int(round(found[name] / share, 6))
        for name, share in shares.items()
        if share and found[name] < quotas.get(name, math.inf)
    )
    return min(sizes, default=keep or 0)


def combined(domains: Sequence[DomainResult], settings: Measuring) -> tuple[PassRateEstimates, Unfinished]:
    """A domain's surplus is cut in the measuring order, which is random, so its precision and subjects stay."""
    shares = {domain.name: domain.share for domain in domains}
    found = {domain.name: int(domain.found.kept.sum()) for domain in domains}
    quotas = quotas_of(shares, set_size(shares, found, settings.keep))
    wanted = quotas_of(shares, settings.keep) if settings.keep else {d.name: d.goal for d in domains}
    parts, given_up, pools, records = [], [], [], {}
    for name, share, planner, estimates, exhausted, _ in domains:
        tally, rest = planner.tally, unfinished(planner, estimates)
        usable = int((~tally.dropped).sum())
        pool = rest.shares or (sampled_shares(planner, estimates) if 0 < usable == tally.measured else None)
        parts.append(replace(estimates, kept=estimates.kept & (np.cumsum(estimates.kept) <= quotas[name])))
        given_up.append(rest.given_up)
        pools.append(pool)
        records[name] = DomainRecord(
            share=round(share, 6),
            prompts=usable,
            measured=tally.measured,
            rollouts=int(tally.rollouts.sum()),
            in_band=int(estimates.in_band.sum()),
            kept=int(parts[-1].kept.sum()),
            short=max(wanted[name] - found[name], 0) if exhausted and (settings.keep or share < 1) else 0,
            in_band_share=pool and pool.inside,
            precision=estimates.notes.get("precision"),
        )
    arrays: dict[str, Any] = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts])
        for field in fields(PassRateEstimates)
        if field.name != "notes"
    }
    notes = _notes(parts, list(records.values())) | {"domains": records}
    whole = _pool_shares(pools, [record.prompts for record in records.values()])
    placed = not any(map(np.any, given_up)) and all(r.measured == r.prompts for r in records.values())
    return PassRateEstimates(**arrays, notes=notes), Unfinished(
        np.concatenate(given_up), None if placed else whole
    )


def _notes(parts: Sequence[PassRateEstimates], records: Sequence[DomainRecord]) -> dict[str, Any]:
    """Means over the domains. A figure is left out unless every domain that bears on it has one."""
    bases = {
        "precision": "kept",
        "misplaced": "measured",
        "misplaced_fixed": "measured",
        "distribution": "prompts",
    }
    notes = {}
    for name, basis in bases.items():
        pairs = [
            (p.notes.get(name), n) for p, r in zip(parts, records, strict=True) if (n := getattr(r, basis))
        ]
        if pairs and all(value is not None for value, _ in pairs):
            values, weights = zip(*pairs, strict=True)
            notes[name] = np.average(values, axis=0, weights=weights).round(4).tolist()
    return notes


def _total(parts: Sequence[Estimate], weights: Sequence[float], digits: int) -> Estimate:
    """A weighted sum of independent estimates: the distances to each end of the range add in squares."""
    value, low, high = np.array([(part.value, part.low, part.high) for part in parts]).T * weights
    ends = value.sum() + np.array([0, -math.hypot(*(value - low)), math.hypot(*(high - value))])
    return Estimate(**dict(zip(("value", "low", "high"), ends.round(digits).tolist(), strict=True)))


def _pool_shares(pools: Sequence[PoolShares | None], sizes: Sequence[int]) -> PoolShares | None:
    known = [pool for pool in pools if pool]
    if len(known) < len(pools):
        return None
    weights = [size / sum(sizes) for size in sizes]
    return PoolShares(
        **{
            side: _total([getattr(pool, side) for pool in known], weights, 3)
            for side in PoolShares.model_fields
        }
    )


def projected(
    planners: Mapping[str, Planner], shares: Mapping[str, float], settings: Measuring
) -> Projection:
    """Each domain's supply gives the size of the set, and then each is projected to its quota of that.

    A budget that does not reach is taken to shrink all of them alike.
    """

    def project(name: str, keep: int | None) -> Projection:
        planner, usual = planners[name], planners[name].settings
        planner.settings = usual.model_copy(update={"keep": keep, "budget": None})
        projection = planner.projection()
        planner.settings = usual
        return projection

    if unseen := [name for name, planner in planners.items() if not planner.tally.measured]:
        raise PassbandError(
            f"The sample measured no prompt of the domain {unseen[0]!r}. Raise --sample, or --budget."
        )
    wholes = {name: project(name, None) for name in planners}
    sizes = {
        end: set_size(
            shares, {name: getattr(whole.kept, end) for name, whole in wholes.items()}, settings.keep
        )
        for end in Estimate.model_fields
    }
    quotas = quotas_of(shares, sizes["value"])
    parts = [
        whole if quotas[name] >= whole.kept.value - 1 else project(name, max(quotas[name], 1))
        for name, whole in wholes.items()
    ]
    totals = {
        unit: _total([getattr(part, unit) for part in parts], [1] * len(parts), 0)
        for unit in ("rollouts", "tokens")
    }
    scale = min(1, (settings.budget or math.inf) / max(totals[settings.budget_unit].value, 1))
    scaled = {
        name: _total([total], [scale], 0) for name, total in (totals | {"kept": Estimate(**sizes)}).items()
    }
    return Projection(
        sampled=sum(part.sampled for part in parts), prompts=sum(part.prompts for part in parts), **scaled
    )
