"""A pool or a build, as the rows that a selection is taken from."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from passband._support.files import sha256_of
from passband.errors import PassbandError
from passband.pools import Pool, SourceLike, read_pools
from passband.pools.sources import is_stored
from passband.recipe import Reading, Source
from passband.records import provenance
from passband.records.folder import Folder, file_of
from passband.records.rows import row_of
from passband.types import USABLE, Prompt


def is_build(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and (Path(source).expanduser() / provenance.FILE).is_file()


class SelectableRows:
    """Rows in the shape of a build's, kept on disk."""

    def __init__(self, source: SourceLike) -> None:
        self.build = Folder(Path(source).expanduser()) if is_build(source) else None  # type: ignore[arg-type]
        self.ids: list[str] = []
        self.facts: dict[str, Any]
        if self.build:
            self.name, self.has_ids, self.images = str(self.build.path), True, self.build.images
            self.facts = {
                "kind": "build",
                "location": str(self.build.path.resolve()),
                "sha256": sha256_of(self.build.path / provenance.FILE),
            }
            self._spool(_usable_rows(self.build))
        else:
            with read_pools([source], Reading(), need_gold=False) as pool:
                origin, self.images = pool.origins[0], pool.images
                self._spool(map(row_of, pool))
            self.name, self.has_ids = origin.name, origin.mapping.get("id") != "hash of the prompt"
            self.facts = {"kind": "pool", "location": origin.location, "sha256": origin.sha256}
            if is_stored(source):
                self.facts["options"] = Source.parse(source).model_dump(exclude={"path"}, exclude_none=True)
        if not self.ids:
            raise PassbandError(f"{self.name} removed all of its rows, so there is nothing to select from.")

    def _spool(self, rows: Iterable[dict[str, Any]]) -> None:
        def whole() -> Iterator[Prompt]:
            for row in rows:
                self.ids.append(row["id"])
                yield Prompt("", "", columns=row)

        self._pool = Pool.of(whole())

    def row(self, position: int) -> dict[str, Any]:
        return dict(self._pool[position].columns)

    def rows(self) -> Iterator[dict[str, Any]]:
        return (dict(prompt.columns) for prompt in self._pool)


def _usable_rows(build: Folder) -> Iterator[dict[str, Any]]:
    for bucket in USABLE:
        if not build.intact(bucket):
            raise PassbandError(
                f"{build.path / file_of(bucket)} no longer matches the hash in its provenance. "
                "Run the build again to restore it."
            )
        yield from build.rows(bucket)
