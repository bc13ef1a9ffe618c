"""What a mix, or a pool's own token limit, needs before any rollout is worth drawing."""

from collections import Counter

from passband._support.wording import spoken
from passband.building.screening import Screening
from passband.errors import PassbandError
from passband.policies.base import require_room
from passband.pools import Pool
from passband.recipe import Recipe
from passband.recipe.mixing import check_domains


def check_mix(pool: Pool, recipe: Recipe) -> None:
    if recipe.mix:
        check_domains(recipe.mix, {prompt.domain for prompt in pool} - {""})


def check_limits(recipe: Recipe, context: int | None) -> None:
    for pool in recipe.pools:
        if pool.max_tokens:
            require_room(pool.max_tokens, context, f"{pool.path}::max_tokens")


def check_supply(screening: Screening, recipe: Recipe) -> None:
    """A domain with a share and no usable row would leave the whole set empty."""
    if not recipe.mix:
        return
    left = {prompt.domain for prompt in screening.left}
    for domain, share in recipe.mix.items():
        if share and domain not in left:
            removals = [why for at, why in screening.removed.items() if screening.pool[at].domain == domain]
            reason = Counter(removal.reason for removal in removals).most_common(1)[0][0]
            detail = next(removal.detail for removal in removals if removal.reason == reason)
            raise PassbandError(
                f"Every row of the domain {domain!r} was set aside, most as {spoken(reason)}"
                f"{f' ({detail})' if detail else ''}, so the mix cannot be held. Mend that, or give it a share of 0."
            )
