"""Writing rows as Parquet, so that Hugging Face's `datasets` gives back what was written."""

import json
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from passband._support.files import replacing
from passband.errors import PassbandError

Rows = Callable[[], Iterator[dict[str, Any]]]

_BATCH_ROWS = 4096
_BATCH_ROWS_WITH_IMAGES = 64
_SCALARS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), bytes: pa.binary()}
_IMAGES = pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()}))
_DECODE_IMAGES = {"info": {"features": {"images": {"feature": {"_type": "Image"}, "_type": "List"}}}}
_JSON = "json"
"""The shape of values that no one Arrow type holds as they are."""


def write_parquet(path: Path, rows: Rows, *, uniform: bool) -> None:
    """If the rows are `uniform`, the first ones give every column's type. Otherwise that takes a pass."""
    try:
        heads = islice(_batches(rows, _BATCH_ROWS), 1 if uniform else None)
        schema = pa.unify_schemas(
            [pa.Table.from_pylist(b).schema for b in heads], promote_options="permissive"
        )
        with replacing(path) as file, pq.ParquetWriter(file, schema) as writer:
            for batch in _batches(rows, _BATCH_ROWS):
                writer.write_table(pa.Table.from_pylist(batch, schema))
    except (pa.ArrowException, OverflowError) as error:
        raise _unfit(error) from None


def write_nested_parquet(path: Path, rows: Rows, *, images: bool) -> None:
    """For tools, calls and images. A struct would give each tool the parameters of all the others, as nulls, so
    objects that differ in their keys get Arrow's JSON type."""
    shape = reduce(_merged, (row | {"images": None} if images else row for row in rows()), None)
    stored, typed = (
        {name: _type(part, leaf) for name, part in shape.items()} for leaf in (pa.string(), pa.json_())
    )
    if images:
        stored["images"] = typed["images"] = _IMAGES
    schema = pa.schema(typed, {"huggingface": json.dumps(_DECODE_IMAGES)} if images else None)
    try:
        with replacing(path) as file, pq.ParquetWriter(file, schema) as writer:
            for batch in _batches(rows, _BATCH_ROWS_WITH_IMAGES if images else _BATCH_ROWS):
                encoded = [_encoded(row, shape) for row in batch]
                writer.write_table(pa.Table.from_pylist(encoded, pa.schema(stored)).cast(schema))
    except (pa.ArrowException, OverflowError) as error:
        raise _unfit(error) from None


def _batches(rows: Rows, size: int) -> Iterator[list[dict[str, Any]]]:
    stream = rows()
    return iter(lambda: list(islice(stream, size)), [])


def _unfit(error: Exception) -> PassbandError:
    return PassbandError(
        f"One of the source's columns does not fit a Parquet type ({error}). "
        "Build with --columns naming only those that your verifier reads."
    )


def _merged(shape: Any, value: Any) -> Any:
    """A shape is None (only nulls so far), a scalar's type, a list of one shape, a dict of shapes, or `_JSON`."""
    if value is None or shape == _JSON:
        return shape
    if isinstance(value, list) and isinstance(shape, list | None):
        return [reduce(_merged, value, shape and shape[0])]
    if isinstance(value, dict) and isinstance(shape, dict | None):
        known = shape or dict.fromkeys(value)
        # Messages stay structs, since programs expect to reach `role` and `content` in them.
        if value and (list(known) == list(value) or ("role" in known and "content" in value)):
            return known | {key: _merged(known.get(key), item) for key, item in value.items()}
    return type(value) if type(value) in _SCALARS and shape in (None, type(value)) else _JSON


def _type(shape: Any, json_type: Any) -> Any:
    if isinstance(shape, list):
        return pa.list_(_type(shape[0], json_type))
    if isinstance(shape, dict):
        return pa.struct({key: _type(part, json_type) for key, part in shape.items()})
    return json_type if shape == _JSON else _SCALARS.get(shape, pa.null())


def _encoded(value: Any, shape: Any) -> Any:
    if value is None:
        return None
    if isinstance(shape, list):
        return [_encoded(item, shape[0]) for item in value]
    if isinstance(shape, dict):
        return {key: _encoded(item, shape[key]) for key, item in value.items()}
    return json.dumps(value, ensure_ascii=False) if shape == _JSON else value
