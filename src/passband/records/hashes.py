"""Checking the files of a build or a selection against their recorded hashes."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from passband._support.files import sha256_of
from passband.records.provenance import Output


def changed_outputs(folder: Path, outputs: Mapping[str, Output], names: Iterable[str]) -> Iterator[str]:
    """A sentence for each named file that is not as recorded. One that is not in `outputs` should not exist."""
    for name in names:
        path, output = folder / name, outputs.get(name)
        if (sha256_of(path) if path.is_file() else None) != (output.sha256 if output else None):
            yield f"{name} {'does not have its recorded hash' if path.exists() else 'is missing'}"
