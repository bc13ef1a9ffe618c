"""`passband export`."""

import sys
from pathlib import Path
from typing import Literal


def export(
    folder: Path,
    /,
    *,
    format: Literal["trl", "verl", "openrlhf"],
    out: Path,
    bucket: Literal["prompts", "always_solved", "never_solved", "reserve", "curriculum"] = "prompts",
) -> None:
    """Write a set or a bucket for a trainer, and print the settings that keep the measurement valid.

    Parameters
    ----------
    folder
        A build folder.
    format
        The trainer.
    out
        The file to write: .parquet for verl, .jsonl or .parquet for the others.
    bucket
        Which rows to write. `curriculum` is every prompt that a curriculum draws from.
    """
    from passband.exporting import export as write

    exported = write(folder, format=format, out=out, bucket=bucket)
    print(f"Wrote {exported.rows:,} prompts to {exported.path}. Train with these settings:", file=sys.stderr)
    print(exported.settings)
