"""`report.html`: one offline page about a build or a training run."""

import os
from pathlib import Path
from typing import Unpack

from passband.errors import PassbandError
from passband.recipe.keywords import ReportKeywords
from passband.recipe.signatures import takes
from passband.reporting.settings import Reporting


@takes(Reporting)
def report(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    **settings: Unpack[ReportKeywords],
) -> Path:
    """Write the report of a build folder, or of a training log or its folder, and return where it is.

    The settings apply only to a log.
    """
    from passband.records import provenance
    from passband.records.publishing import REPORT
    from passband.reporting.page import write_page

    path = Path(path)
    if not path.exists():
        raise PassbandError(
            f"There is nothing at {path}. Name a build folder, or a training log or its folder."
        )
    if out is not None and (Path(out).suffix.lower() not in (".html", ".htm") or Path(out).is_dir()):
        raise PassbandError(f"--out must name an .html file, not {out}.")
    if (path / provenance.FILE).is_file():
        from passband.reporting.build import build_page

        if settings:
            raise PassbandError(
                f"{', '.join(settings)}: only for a training log. A build's report follows its recipe."
            )
        page, home = build_page(path), path / REPORT
    else:
        from passband.reporting.training import training_page

        page, home = training_page(path, **settings)
    target = home if out is None else Path(out)
    write_page(page, target)
    return target
