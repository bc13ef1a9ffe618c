"""The result of `select`, and writing it as a prompt set."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from passband._support.files import sha256_of
from passband.curriculum.evidence import Id
from passband.errors import PassbandError
from passband.history.reading import History
from passband.records.folder import changed_outputs
from passband.records.provenance import Output
from passband.records.publishing import Draft
from passband.records.selection import (
    FILE,
    OUTPUTS,
    LogFacts,
    PoolFacts,
    SelectionRecord,
    is_selection,
    record_of,
)
from passband.selecting.settings import Selecting
from passband.selecting.sources import SelectableRows


@dataclass(frozen=True, repr=False)
class Selection:
    """The chosen prompts, best first. Iterating gives the lines that `passband select` prints."""

    ids: list[Id]
    scores: list[float]
    prompts: int
    """How many there were to choose from."""
    settings: Selecting
    history: History | None
    """None where the scores come from a build."""
    pool: SelectableRows | None
    positions: Sequence[int | None]
    """The chosen prompts' places in `pool`."""
    method: dict[str, Any] = field(default_factory=dict)
    """What was worked out rather than set: the epochs, and the key that joined the log to the pool."""

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        # A hash alone would tell the user nothing.
        texts = self.history.texts if self.history and not self.history.has_ids else {}
        for id, score in zip(self.ids, self.scores, strict=True):
            yield (
                {"id": id, "score": score, "prompt": texts[id]} if id in texts else {"id": id, "score": score}
            )

    def rows(self) -> Iterator[dict[str, Any]]:
        """The chosen prompts as rows of a prompt set."""
        if self.pool is None:
            raise PassbandError(
                "A log has no golds. Name the pool or the build that the run used with --pool."
            )
        for id, at in zip(self.ids, self.positions, strict=True):
            if at is not None:
                yield {**self.pool.row(at), "id": str(id)}

    def __repr__(self) -> str:
        return f"{len(self):,} of {self.prompts:,} prompts, by {self.settings.by}"


def write_set(selection: Selection, folder: Path) -> None:
    """Fill an empty or new folder. A set that is already there stays, since someone may have cited it."""
    if not selection.ids:
        raise PassbandError(
            "No prompt was selected, so there is no set to write. Loosen --min-score, if it is set."
        )
    beside = folder.absolute().with_name(f".{folder.absolute().name}.{os.getpid()}.part")
    with Draft(folder, beside) as draft:
        draft.write("prompts", selection.rows())
        draft.write("ranking", selection)
        same = is_selection(folder) and record_of(folder).outputs == draft.outputs
        if same and not any(changed_outputs(folder, draft.outputs, OUTPUTS)):
            return
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise PassbandError(f"{folder} already holds something else. Choose a new folder for --out.")
        draft.write_record(FILE, _describe(selection, draft.outputs))
        draft.move_in((*OUTPUTS, FILE))
    if selection.pool:
        selection.pool.images.copy((row["prompt"] for row in selection.rows()), folder)


def _describe(selection: Selection, outputs: dict[str, Output]) -> SelectionRecord:
    history = selection.history
    return SelectionRecord(
        passband=version("passband"),
        written=datetime.now(UTC).replace(microsecond=0),
        settings=selection.settings.model_dump(),
        method=selection.method,
        log=history and LogFacts(
            format=history.format,
            files={str(file.resolve()): sha256_of(file) for file in history.files if file.is_file()},
            groups=len(history.step),
            solved_from=history.solved_from,
            leaves_out=history.leaves_out,
            curriculum={name: value for name, value in history.record.items() if name != "schedule"},
        ),
        source=PoolFacts(**selection.pool.facts if selection.pool else {}),
        prompts=selection.prompts,
        outputs=outputs,
    )  # fmt: skip
