"""Reading pools and suites, and setting aside the rows that cannot be measured."""

from passband.pools.folders import source_sha256
from passband.pools.pool import Pool
from passband.pools.reading import read_pools, read_rows, read_suites
from passband.pools.screening import screen
from passband.pools.sources import SourceLike, as_sources

__all__ = [
    "Pool",
    "SourceLike",
    "as_sources",
    "read_pools",
    "read_rows",
    "read_suites",
    "screen",
    "source_sha256",
]
