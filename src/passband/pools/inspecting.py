"""`inspect`: pools as a build would read them."""

from collections.abc import Sequence
from typing import Any, Unpack

from passband.pools.pool import Pool
from passband.pools.reading import read_pools, read_suites
from passband.pools.sources import SourceLike, as_sources
from passband.recipe import Reading
from passband.recipe.keywords import InspectKeywords
from passband.recipe.signatures import takes


@takes(Reading)
def inspect(*pools: Any, suite: bool = False, **settings: Unpack[InspectKeywords]) -> Pool:
    """Read pools as a build would, into a sequence of `Prompt`. Its `origins` say which columns were used.

    With `suite`, they are read as eval suites, which need no golds.
    """
    sources, reading = [source for pool in pools for source in as_sources(pool)], Reading.of(**settings)
    return read_as(sources, reading, suite=suite)


def read_as(
    sources: Sequence[SourceLike], reading: Reading, *, suite: bool, hub_rows: int | None = None
) -> Pool:
    """Pools, or suites as one sequence."""
    if not suite:
        return read_pools(sources, reading, hub_rows=hub_rows)
    suites = read_suites(sources, reading, hub_rows=hub_rows)
    prompts = Pool.of(item for each in suites for item in each.items)
    prompts.origins = [each.origin for each in suites]
    return prompts
