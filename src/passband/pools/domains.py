"""Each row's domain."""

from collections.abc import Iterator
from itertools import chain, islice, repeat, tee

from passband.errors import PassbandError
from passband.pools.columns import NoColumn, RowSample
from passband.pools.mapping import SAMPLE_ROWS
from passband.pools.values import Row, spelling
from passband.recipe import Source


def with_domains(rows: Iterator[Row], source: Source, pool: str) -> tuple[Iterator[Row], Iterator[str]]:
    """The rows, and their domains in step with them. A row that has no value in the domain's column gets ``""``."""
    if source.domain or not source.domain_column:
        return rows, repeat(source.domain or pool)
    rows, again = tee(rows)
    return rows, _from_column(again, source.domain_column, source.path)


def _from_column(rows: Iterator[Row], name: str, path: str) -> Iterator[str]:
    sample = RowSample(list(islice(rows, SAMPLE_ROWS)))
    try:
        column = sample.named(name)
    except NoColumn as error:
        raise PassbandError(
            f"{path}: there is no column {str(error)!r} to take the domain from. Its columns are:\n"
            f"{sample.describe()}\nName one of them, or give all its rows one domain: '{path}::domain=NAME'."
        ) from None
    for value in map(column.get, chain(sample.rows, rows)):
        yield spelling(next(iter(value), None) if isinstance(value, list) else value).strip()
