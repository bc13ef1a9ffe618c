"""passband report"""

from pathlib import Path


def report(path: Path, /, *, out: Path | None = None) -> None:
    """Write report.html for a build or a training run, and print where it is.

    Parameters
    ----------
    path
        A build folder, or a training log or its folder.
    out
        The .html file to write. Default: in the folder, or beside the log.
    """
    from passband.report import write_report

    print(write_report(path, out))
