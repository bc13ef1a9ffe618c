"""`passband select`."""

import sys
from pathlib import Path
from typing import Annotated

from passband.cli.options import FLAGS, given
from passband.selecting.settings import Selecting


def select(
    log: Path,
    /,
    *,
    settings: Annotated[Selecting, FLAGS],
    like: Path | None = None,
    pool: str | None = None,
    out: Path | None = None,
) -> None:
    """Rank prompts from training history. Prints JSON Lines, best first: `id` and `score`.

    Parameters
    ----------
    log
        passband's, TRL's, verl's or verifiers' log, as a file or a folder; a JSON trace of pass rates; or a build.
    like
        Keep as many prompts as this earlier selection has, as a folder or a file. For a random control.
    pool
        The pool or build that the run trained on. The result then has its ids, and only its prompts.
    out
        A new folder for the selection as a prompt set, with its provenance.
    """
    from passband import selecting
    from passband._support.files import print_jsonl

    selection = selecting.select(log, like=like, pool=pool, out=out, **given(settings))
    print_jsonl(selection)
    print(f"Selected {selection}{f', into {out}' if out else ''}.", file=sys.stderr)
