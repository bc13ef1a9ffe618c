"""Writing a selection as a prompt set."""

import os
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from passband._support.files import sha256_of
from passband.errors import PassbandError
from passband.records.hashes import changed_outputs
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
from passband.selecting.selection import Selection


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
