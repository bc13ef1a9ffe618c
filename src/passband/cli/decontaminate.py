"""`passband decontaminate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from passband.cli.options import SWITCH, given
from passband.recipe import Reading, Source
from passband.recipe.matching import Overlap


def decontaminate(
    *pools: str,
    out: Path,
    eval: tuple[str, ...] = (),
    no_eval: Annotated[bool, SWITCH] = False,
    keep_duplicates: Annotated[bool, SWITCH] = False,
    ray: str | None = None,
    overlap: Annotated[Overlap | None, Parameter(name="*", group="Overlap")] = None,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading")] = None,
) -> None:
    """Remove eval items and duplicates from pools. Golds help, but are not needed.

    Run it again with another threshold to get a stricter or looser result from the stored scores.

    Parameters
    ----------
    pools
        Files, folders or hf:NAME. Of a prompt's copies, the first is kept.
    out
        The folder for kept.jsonl, removed.jsonl and decontamination.json.
    eval
        An eval suite to keep out.
    no_eval
        Remove only duplicates.
    keep_duplicates
        Remove only eval items.
    ray
        A Ray cluster's HOST:PORT, to match on.
    """
    from passband import decontaminating
    from passband.records.publishing import LEAK_PAGE

    result = decontaminating.decontaminate(
        [Source.parse(pool) for pool in pools],
        [Source.parse(suite) for suite in eval],
        out,
        no_eval=no_eval,
        keep_duplicates=keep_duplicates,
        ray=ray,
        **given(overlap) | given(reading),
    )
    print(result)
    print(f"\nKept rows: {out / decontaminating.KEPT}")
    print(f"Removed rows, with what each matched: {out / decontaminating.REMOVED}")
    print(f"Counts, thresholds and more of the closest rows: {out / decontaminating.REPORT}")
    if eval:
        print(f"Rows beside their eval items, for your eyes only: {out / LEAK_PAGE}")
