"""`passband export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from passband.cli.options import SWITCH


def export(
    folder: Path,
    /,
    *,
    format: Literal["trl", "verl", "openrlhf", "slime", "nemo-gym", "sft", "dpo"],
    out: Path,
    bucket: Literal["prompts", "always_solved", "never_solved", "reserve", "curriculum"] = "prompts",
    per_prompt: int | None = None,
    card: Annotated[bool, SWITCH] = False,
    steps: int | None = None,
    batch_size: int | None = None,
) -> None:
    """Write a set or a bucket for a trainer, and print the settings that keep the measurement valid.

    Parameters
    ----------
    folder
        A build folder.
    format
        The trainer that is to read the prompts; or `sft` for solved rollouts, or `dpo` for pairs of rollouts.
    out
        The file to write: .parquet for verl, .jsonl for slime and nemo-gym, and either for the others.
    bucket
        Which rows to write. `curriculum` is every prompt that a curriculum draws from.
    per_prompt
        For sft and dpo: most examples of one prompt. Default: all.
    card
        Also write a dataset card, README.md, beside the file.
    steps
        The steps that you plan to train for. Export then says whether the set lasts that long.
    batch_size
        The prompts in each of those steps. Default: as for `plan`.
    """
    from passband.exporting import export as write
    from passband.exporting.card import upload_command

    exported = write(
        folder,
        format=format,
        out=out,
        bucket=bucket,
        per_prompt=per_prompt,
        card=card,
        steps=steps,
        batch_size=batch_size,
    )
    if exported.advice:
        print(exported.advice, file=sys.stderr)
    if exported.card:
        print(f"Wrote {exported.card}. To publish: {upload_command(exported.path)}", file=sys.stderr)
    rows = {"sft": "examples", "dpo": "pairs"}.get(format, "prompts")
    print(f"Wrote {exported.rows:,} {rows} to {exported.path}. Train with these settings:", file=sys.stderr)
    print(exported.settings)
