"""Joining a curriculum's ids to the rows of a training dataset."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from datasets import Dataset

from passband._support.logging import log
from passband.curriculum import Curriculum, Id
from passband.errors import PassbandError
from passband.exporting import export
from passband.text.messages import flattened
from passband.types import Bucket


def dataset(build: str | os.PathLike[str], *, buckets: Sequence[Bucket] | None = None) -> Dataset:
    """The rows that `Curriculum.load(build, buckets=buckets)` draws from, as `passband export` shapes them."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "rows.parquet")
        export(build, format="trl", out=out, bucket="curriculum" if buckets is None else list(buckets))
        return Dataset(pq.read_table(out))


def _column(data: Dataset, name: str) -> list[Any]:
    values: list[Any] = data.with_format(None).select_columns(name)[:][name]
    return values


def _ids(data: Dataset) -> Sequence[Id]:
    """The `id` column, or else row numbers."""
    return _column(data, "id") if "id" in data.column_names else range(len(data))


def _text(prompt: Any) -> str:
    """A prompt's words, without its images."""
    messages = prompt if isinstance(prompt, list) else [prompt]
    contents = (m.get("content") or m.get("text") if isinstance(m, dict) else m for m in messages)
    return "\n\n".join(flattened(content, "\n\n") for content in contents)


def numbering_of(data: Dataset, rows: int) -> str | None:
    """What the first so many row numbers stand for, where a dataset has no ids of its own."""
    if "id" in data.column_names:
        return None
    digest = hashlib.sha256()
    for prompt in _column(data, "prompt")[:rows]:
        digest.update(_text(prompt).encode() + b"\0")
    return f"{rows} {digest.hexdigest()}"


def curriculum_for(data: Dataset, recipe: str, group_size: int, seed: int) -> Curriculum:
    """A cold start over all of a dataset's rows, with their text, and their `domain` if every row names one."""
    texts = [_text(prompt) for prompt in _column(data, "prompt")] if "prompt" in data.column_names else None
    named: list[Any] = _column(data, "domain") if "domain" in data.column_names else [None]
    domains = named if all(isinstance(name, str) for name in named) else None
    return Curriculum(_ids(data), group_size, seed, recipe=recipe, texts=texts, domains=domains)


def rows_of(curriculum: Curriculum, data: Dataset) -> dict[Id, int]:
    """The row that each of the curriculum's ids stands for."""
    ids = _ids(data)
    rows = {str(id): row for row, id in enumerate(ids)}
    if len(rows) < len(ids):
        twice = next(id for row, id in enumerate(ids) if rows[str(id)] != row)
        raise PassbandError(
            f"train_dataset has the id {twice!r} more than once. Give each row an id of its own."
        )
    if missing := [id for id in curriculum.ids if str(id) not in rows]:
        if curriculum.source:
            fix = f"Use train_dataset=passband.trl.dataset({curriculum.source['location']!r})."
        else:
            fix = "A curriculum's ids are those in the dataset's `id` column, or row numbers if it has none."
        raise PassbandError(
            f"train_dataset lacks {len(missing)} of the curriculum's prompts, such as {missing[0]!r}. {fix}"
        )
    if len(rows) > len(curriculum):
        log.warning(
            "%d rows of train_dataset are not in the curriculum and will not be used.",
            len(rows) - len(curriculum),
        )
    return {id: rows[str(id)] for id in curriculum.ids}
