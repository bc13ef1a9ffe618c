"""Opening a source: a file, a folder, a Hub dataset or rows in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any, TypeAlias

from passband.errors import PassbandError
from passband.pools import folders, formats
from passband.pools.formats.jsonfile import unwrapped
from passband.pools.values import BadRow, Row, plain
from passband.recipe import Source
from passband.types import Origin, Prompt

SourceLike: TypeAlias = str | os.PathLike[str] | Source | Iterable[Mapping[str, Any]] | Any
"""A path, a `Source`, rows, an Arrow table, a Hugging Face dataset or a data frame."""


@dataclass(frozen=True)
class NamedRows:
    """Rows in memory that have a name, such as an environment's own tasks."""

    name: str
    rows: Iterable[Any]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)


def is_stored(value: Any) -> bool:
    """Whether a value says where rows are, rather than holding them."""
    if isinstance(value, Mapping):
        return isinstance(value.get("path"), str | os.PathLike) and value.keys() <= Source.model_fields.keys()
    return isinstance(value, str | os.PathLike | Source)


def as_sources(value: Any) -> list[SourceLike]:
    """One source or several, as a list. A list of rows is one source; a dict of options is a `Source`."""
    return [
        Source.parse(each) if isinstance(each, dict) and is_stored(each) else each for each in _listed(value)
    ]


def _listed(value: Any) -> list[SourceLike]:
    if value is None:
        return []
    if isinstance(value, Iterator):
        head = next(value, None)
        if head is None:
            return []
        return [head, *value] if is_stored(head) else [chain([head], value)]
    if isinstance(value, list | tuple):
        is_rows = value and isinstance(value[0], dict | Prompt) and not is_stored(value[0])
        return [value] if is_rows and not _has_splits(value[0]) else list(value)
    return [value]


def open_stored(source: Source, role: str, hub_rows: int | None = None) -> tuple[Iterator[Row], Origin]:
    """The rows, and where they come from. The origin's count and mapping are left to the caller.

    With `hub_rows`, a Hub dataset gives only its first rows, and no hash.
    """
    if source.path.startswith("hf:"):
        from passband.pools import hub

        split = hub.find_split(source, role)
        location, listing = source.path.partition("@")[0], split.listing
        origin = Origin(location[3:], location, 0, "", {}, listing.commit, listing.config, split.name)
        origin = replace(origin, card_license=listing.license, declared_license=source.license)
        if hub_rows is not None:
            return islice(hub.streamed_rows(split, source), hub_rows), origin
        found = hub.download(split, source)
        files, origin = list(found.values()), replace(origin, sha256=folders.sha256_of_files(found.items()))
    else:
        path = local_path(source)
        origin = Origin(formats.split_name(path)[0], str(path), 0, folders.source_sha256(str(path)), {})
        files, name = files_at(path, source, role)
        origin = replace(origin, split=name, config=source.config, revision=source.revision)
        if path.is_dir():
            origin = replace(origin, name=path.name, card_license=folders.card_license(path))
    rows = chain.from_iterable(formats.rows_of(file, source) for file in files)
    return rows, replace(origin, declared_license=source.license)


def local_path(source: Source) -> Path:
    path = Path(source.path).expanduser()
    if not path.exists():
        hint = (
            f" For a Hub dataset, write hf:{source.path}." if not path.suffix and "/" in source.path else ""
        )
        raise PassbandError(f"{source.path}: there is no such file or folder. Check the path.{hint}")
    if not (path.is_file() or path.is_dir()):
        raise PassbandError(f"{source.path} is a pipe or a device. Save the rows to a file first.")
    return path.absolute()


def files_at(path: Path, source: Source, role: str) -> tuple[list[Path], str | None]:
    return folders.chosen_files(path, source, role) if path.is_dir() else ([path], source.split)


def _has_splits(value: Any) -> bool:
    return type(value).__name__.endswith("DatasetDict")


def rows_in_memory(value: Any, source: Source, role: str) -> Iterator[Row]:
    if _has_splits(value):
        splits = folders.pick_splits(list(value), source, role)
        return chain.from_iterable(rows_in_memory(value[split], source, role) for split in splits)
    if hasattr(value, "itertuples"):  # pandas: Arrow would refuse a column of mixed types
        return _frame_rows(value)
    if hasattr(value, "with_format") or hasattr(value, "__arrow_c_stream__"):
        import pyarrow as pa

        from passband.pools.formats.arrow import batch_rows

        if not hasattr(value, "with_format"):
            return batch_rows(pa.RecordBatchReader.from_stream(value))
        tables = value.with_format("arrow").iter(batch_size=256)
        return batch_rows(batch for table in tables for batch in table.to_batches())
    if isinstance(value, Mapping):
        return iter(unwrapped(plain(value)))
    if not isinstance(value, Iterable) or isinstance(value, bytes):
        raise PassbandError(f"Cannot read rows from {type(value).__name__}. Pass a path, dicts or a table.")
    return starmap(_row, enumerate(value, 1))


def _frame_rows(frame: Any) -> Iterator[Row]:
    frame = frame.reset_index() if frame.index.name and frame.index.name not in frame else frame
    labels, columns = list(frame.columns), [frame.iloc[:, at].array for at in range(frame.shape[1])]
    for start in range(0, len(frame), 1024):
        # Text converts much faster in bulk. A number keeps its own type, which says how it was spelled.
        parts = (column[start : start + 1024] for column in columns)
        for cells in zip(*(p.to_numpy(object) if p.dtype.kind in "OU" else p for p in parts), strict=True):
            yield plain(dict(zip(labels, cells, strict=True)))


def _row(number: int, item: Any) -> Row:
    if isinstance(item, Prompt):
        tools = item.tools
        parts = {"id": item.id, "prompt": item.prompt, "gold": item.gold, "subject": item.subject}
        item = {**item.columns, **parts, "verifier": item.verifier, "reason": None}
        item |= {"tools": tools} if tools else {}
    elif isinstance(item, str):
        item = {"prompt": item}
    elif type(item) is not dict and not isinstance(item, Mapping):
        raise PassbandError(f"Row {number} must be a dict, not {type(item).__name__}: {item!r:.60}")
    try:
        row: Row = plain(item)
    except BadRow as error:
        raise PassbandError(f"Row {number}: {error}") from None
    return row
