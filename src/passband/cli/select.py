"""`passband select`."""

import sys
from pathlib import Path
from typing import Annotated

from passband.cli.options import FLAGS, given
from passband.errors import PassbandError
from passband.history.settings import Selecting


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
    from passband import history
    from passband.files import json_line
    from passband.history.sets import RANKING
    from passband.pools import read_rows

    options = given(settings)
    if like:
        if "keep" in options:
            raise PassbandError("--like and --keep both say how many prompts to keep. Leave one of them out.")
        options["keep"] = sum(1 for _ in read_rows(like / RANKING if like.is_dir() else like))
        if not options["keep"]:
            raise PassbandError(
                f"{like} holds no prompts, so a control of its size would be empty. Name another."
            )
    selection = history.select(log, pool=pool, out=out, **options)
    sys.stdout.buffer.writelines(map(json_line, selection))
    sys.stdout.buffer.flush()
    print(f"Selected {selection}{f', into {out}' if out else ''}.", file=sys.stderr)
