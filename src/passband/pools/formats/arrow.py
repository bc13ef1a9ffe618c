"""Parquet and Arrow, a batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from passband.errors import PassbandError
from passband.pools.values import DECODER, BadRow, Row, plain

_JSON_TEXT = "arrow.json"
_BATCH_ROWS = 1024
_BATCH_BYTES = 2**23


def file_rows(file: IO[bytes], path: Path, *, parquet: bool) -> Iterator[Row]:
    try:
        yield from batch_rows(_parquet_batches(file) if parquet else _ipc_batches(file))
    except (pa.ArrowException, OverflowError) as error:
        kind = "Parquet" if parquet else "Arrow"
        raise PassbandError(
            f"{path} is not a readable {kind} file. Fetch or write it again. {error}"
        ) from None


def _parquet_batches(file: IO[bytes]) -> Iterator[Any]:
    # Without these two options a whole row group is read at once, and that may be the whole file.
    table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    for index in range(table.num_row_groups):
        group = table.metadata.row_group(index)
        fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        yield from table.iter_batches(min(max(fitting, 1), _BATCH_ROWS), [index], use_threads=False)


def _ipc_batches(file: IO[bytes]) -> Iterable[Any]:
    is_file = file.read(6) == b"ARROW1"
    file.seek(0)
    if not is_file:
        yield from pa.ipc.open_stream(file)
    else:
        reader = pa.ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))


def batch_rows(batches: Iterable[Any]) -> Iterator[Row]:
    for whole in batches:
        columns = whole.schema.names
        if len(set(columns)) < len(columns):
            raise PassbandError(f"Two columns have one name among {', '.join(columns)}. Rename one.")
        for start in range(0, whole.num_rows, _BATCH_ROWS):
            values = map(_values, whole.slice(start, _BATCH_ROWS).columns)
            yield from map(dict, map(zip, repeat(columns), zip(*values, strict=True)))


def _values(column: Any) -> list[Any]:
    kind = column.type
    if pa.types.is_float32(kind):
        # Through text, since the float32 nearest to 3.1 is 3.0999999046325684 as a double.
        column = column.cast(pa.string()).cast(pa.float64())
    elif (pa.types.is_timestamp(kind) or pa.types.is_time(kind)) and kind.unit == "ns":
        column = column.cast(pa.string())  # Python's times stop at microseconds
    if _is_json(kind):
        return list(column.to_pylist())
    values = column.to_pylist(maps_as_pydicts="lossy")
    if _JSON_TEXT in str(kind):
        values = [_decoded(value, kind) for value in values]
    return [plain(value, depth=1) for value in values]


def _decoded(value: Any, kind: Any) -> Any:
    """With each part that has Arrow's JSON type parsed. Hugging Face stores objects of mixed shapes so."""
    if isinstance(value, str) and getattr(kind, "extension_name", None) == _JSON_TEXT:
        try:
            return DECODER.decode(value)
        except (ValueError, RecursionError):
            raise BadRow(f"a column of the type JSON holds {value!r:.80}, which is not JSON.") from None
    if isinstance(value, dict) and pa.types.is_struct(kind):
        return {name: _decoded(item, kind.field(name).type) for name, item in value.items()}
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_decoded(item, kind.value_type) for item in value]
    return value


def _is_json(kind: Any, depth: int = 0) -> bool:
    """Whether a type's values need no conversion, and no check of their depth."""
    types = pa.types
    if types.is_struct(kind) or types.is_list(kind) or types.is_large_list(kind):
        return depth < 8 and all(_is_json(kind.field(at).type, depth + 1) for at in range(kind.num_fields))
    checks = (types.is_string, types.is_large_string, types.is_integer, types.is_boolean, types.is_null)
    return any(check(kind) for check in checks)
