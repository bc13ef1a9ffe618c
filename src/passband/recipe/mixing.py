"""Each domain's share of a set."""

import math
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BeforeValidator

from passband.errors import PassbandError
from passband.recipe.base import Settings

_ROUNDING = 0.0101
"""How far the shares may be from 1 in all, so that thirds can be written as 0.33."""
_MOST_NAMED = 20


def _share(domain: str, value: Any) -> float:
    text = str(value).strip()
    try:
        if "/" in text:
            share = float(Fraction(*map(int, text.split("/", 1))))
        else:
            share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except (ValueError, ArithmeticError):
        share = math.nan
    if not 0 <= share <= 1:
        raise ValueError(f"the share of {domain} must be from 0 to 1, as in 0.25, 25% or 1/4, not {value!r}.")
    return share


def _read_mix(given: Any) -> Any:
    """From a mapping, or from texts such as `math=0.5`."""
    if isinstance(given, Mapping):
        pairs = [(str(domain), share) for domain, share in given.items()]
    elif isinstance(given, str | Sequence):
        texts = [given] if isinstance(given, str) else list(map(str, given))
        pairs = [(domain, share) for domain, _, share in (text.rpartition("=") for text in texts)]
    else:
        return given
    mix: dict[str, float] = {}
    for domain, share in pairs:
        if not (domain := domain.strip()):
            raise ValueError(f"write DOMAIN=SHARE, once for each domain, as in math=0.5. Not {share!r}.")
        if domain in mix:
            raise ValueError(f"{domain} is given twice.")
        mix[domain] = _share(domain, share)
    if mix and abs((total := math.fsum(mix.values())) - 1) > _ROUNDING:
        raise ValueError(f"the shares add up to {total:g}, not to 1. Give each domain its share.")
    return mix or None


Mix = Annotated[dict[str, float] | None, BeforeValidator(_read_mix)]
"""Shares by domain, which add up to 1 but for rounding."""


class Mixing(Settings):
    """How much of the set each domain supplies."""

    mix: Mix = None
    """Each domain's share of the set: a mapping, or `--mix DOMAIN=SHARE` for each. Default: whatever is in the band."""


def check_domains(mix: Mapping[str, float], domains: Collection[str]) -> None:
    """Refuse a mix that names a domain without rows, or is silent about one that has some."""
    unnamed = sorted(set(domains) - mix.keys())
    for name in mix:
        if name not in domains and (mix[name] or unnamed):
            near = get_close_matches(name.lower(), {domain.lower() for domain in unnamed}, n=1)
            hints = [f" Did you mean {domain!r}?" for domain in unnamed if domain.lower() in near]
            raise PassbandError(
                f"The mix names the domain {name!r}, which no row has.{''.join(hints[:1])} The domains are "
                f"{_listed(sorted(domains))}. A row's domain is its pool, unless --domain-column names a column."
            )
    if unnamed:
        raise PassbandError(
            f"The mix gives no share to {_listed(unnamed)}. Give every domain one; a share of 0 leaves it out. "
            "To count a pool as one of the others, write POOL::domain=NAME."
        )


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(repr(name[:60]) for name in names[:_MOST_NAMED]) + more


def shares_of(mix: Mapping[str, float]) -> dict[str, float]:
    """Scaled to add up to 1, in the order of the names, so that the order of the flags decides nothing."""
    total = math.fsum(mix.values())
    return {domain: mix[domain] / total for domain in sorted(mix)}


def quotas_of(mix: Mapping[str, float], size: int) -> dict[str, int]:
    """Whole numbers that add up to `size`, each within 1 of its exact share, by largest remainders."""
    exact = {domain: round(share * size, 6) for domain, share in shares_of(mix).items()}
    quotas = {domain: int(count) for domain, count in exact.items()}
    for domain in sorted(exact, key=lambda name: quotas[name] - exact[name])[: size - sum(quotas.values())]:
        quotas[domain] += 1
    return quotas
