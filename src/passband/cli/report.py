"""passband report"""

from pathlib import Path
from typing import Annotated

from passband.cli.options import FLAGS, given
from passband.reporting.settings import Reporting


def report(
    path: Path, /, *, out: Path | None = None, settings: Annotated[Reporting | None, FLAGS] = None
) -> None:
    """Write report.html for a build or a training run, and print where it is.

    Parameters
    ----------
    path
        A build folder, or passband's, TRL's, verl's or verifiers' training log, as a file or a folder.
    out
        The .html file to write. Default: in the folder, or beside the log.
    """
    from passband import reporting

    print(reporting.report(path, out, **given(settings)))
