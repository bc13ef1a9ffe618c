"""Finding a log's files, and the rows in them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passband.curriculum.log import FOLDER, GROUPS
from passband.errors import PassbandError
from passband.pools import formats, read_rows
from passband.pools.formats import jsonfile
from passband.records.folder import refuse_selection

_LAYOUTS = (
    *(GROUPS, f"{FOLDER}/{GROUPS}"),
    *("completions_[0-9]*.parquet", "completions/completions_[0-9]*.parquet"),
    *("traces.jsonl", "step_*/train/all/traces.jsonl", "rollouts/step_*/train/all/traces.jsonl"),
    "[0-9]*.jsonl",
)
"""Where each trainer leaves its log. passband's own comes first, since it leaves nothing out."""


def files_of(path: Path) -> list[Path]:
    """The log at `path`, in the order of its steps."""
    if not path.exists():
        raise PassbandError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_dir():
        return [path]
    for layout in _LAYOUTS:
        if found := list(path.glob(layout)):
            return sorted(found, key=lambda file: ([*map(int, re.findall(r"\d+", str(file)))], file))
    refuse_selection(path)
    raise PassbandError(
        f"{path} holds no training log: no {GROUPS}, no completions_*.parquet of TRL, no STEP.jsonl of verl and "
        "no traces.jsonl of verifiers. Name the log's file."
    )


def numbered_rows(path: Path) -> Iterator[tuple[int, Any]]:
    """A file's rows, numbered from 1. In JSON Lines the number is the line's."""
    if path.suffix.lower() in (".jsonl", ".ndjson") or formats.split_name(path)[1] not in formats.SUFFIXES:
        with formats.opened(path) as file:
            yield from jsonfile.log_lines(file, path)
    else:
        yield from enumerate(read_rows(path), 1)
