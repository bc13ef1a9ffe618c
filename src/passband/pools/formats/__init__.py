"""Rows from each file format. Nothing here decides what a column means."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import orjson
import zstandard

from passband.errors import PassbandError
from passband.pools.formats import jsonfile, tables
from passband.pools.values import MAX_ROW_BYTES, Row
from passband.recipe import Source

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstandard.open,
}
_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv")
_WORKBOOK = (".xlsx", ".xlsm")
_ARROW = (".parquet", ".pq", ".arrow", ".feather")
SUFFIXES = _JSON + _DELIMITED + _WORKBOOK + _ARROW
_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError)


def split_name(path: Path) -> tuple[str, str]:
    """`Pool.JSONL.gz` gives `Pool` and `.jsonl`."""
    inner = Path(path.stem) if path.suffix.lower() in _OPENERS else path
    return inner.stem, inner.suffix.lower()


def rows_of(path: Path, source: Source, stream: IO[bytes] | None = None) -> Iterator[Row]:
    """A file's rows, a few at a time. If its bytes come from `stream`, the path only names it."""
    suffix = split_name(path)[1]
    if suffix not in SUFFIXES:
        raise PassbandError(
            f"{path}: cannot tell the format from the name. Save it as one of {', '.join(SUFFIXES)}. "
            f"JSON and CSV may be compressed ({', '.join(_OPENERS)})."
        )
    with opened(path, stream) as file:
        if suffix in _ARROW:
            from passband.pools.formats import arrow

            yield from arrow.file_rows(file, path, parquet=suffix in _ARROW[:2])
        elif suffix in _WORKBOOK:
            from passband.pools.formats import workbook

            yield from workbook.rows(file, path, source)
        elif suffix in _JSON:
            text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
            yield from jsonfile.rows(text, path, lines=suffix != ".json")
        else:
            # A line break in a cell is "\n", whichever system saved the file.
            text = io.TextIOWrapper(file, encoding="utf-8-sig")
            yield from tables.delimited_rows(text, path, source, tabs=suffix == ".tsv")


def plain_rows(path: Path) -> Iterator[Row]:
    """The same rows, for a caller to whom only an id's spelling matters. JSON Lines is then several times quicker."""
    done = 0
    if split_name(path)[1] in _JSON[:2]:
        with opened(path) as file:
            for line in iter(partial(io.BufferedReader(file, 2**18).readline, MAX_ROW_BYTES), b""):
                try:
                    row = orjson.loads(line)
                except orjson.JSONDecodeError:
                    break
                if type(row) is not dict or type(row.get("id")) is float:
                    break
                done += 1
                yield row
            else:
                return
    # This reader takes whatever else a pool may hold, and explains what is wrong.
    yield from islice(rows_of(path, Source(path=str(path))), done, None)


@contextmanager
def opened(path: Path, stream: IO[bytes] | None = None) -> Iterator[Any]:
    """A file's bytes, decompressed. Whatever goes wrong in reading them is told with the file's name."""
    try:
        opener = _OPENERS.get(path.suffix.lower())
        with opener(stream or path, "rb") if opener else stream or path.open("rb") as file:
            yield file
    except UnicodeDecodeError as error:
        raise PassbandError(
            f"{path} is not UTF-8 text: it holds the byte 0x{error.object[error.start]:02x}. "
            'Save it with the UTF-8 encoding (in a spreadsheet, "CSV UTF-8").'
        ) from None
    except _DAMAGE as error:
        raise PassbandError(f"{path} is damaged or cut short ({error}). Fetch or write it again.") from None
    except OSError as error:
        raise PassbandError(f"Cannot read {path}: {error.strerror or error}.") from None
