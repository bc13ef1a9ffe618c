"""passband audit"""

import sys
from pathlib import Path
from typing import Annotated

from passband.cli.options import SWITCH


def audit(
    folder: Path,
    /,
    *,
    verifier: str | None = None,
    environment: str | None = None,
    quick: Annotated[bool, SWITCH] = False,
) -> None:
    """Recheck a prompt set against its provenance and ledger. Exits with 0 only if all holds.

    Parameters
    ----------
    folder
        A build folder, or one under its history/.
    verifier
        Allow the build's own `module:function` to run. Separate several with commas.
    environment
        Allow the build's environment, tools and reward functions to run, and play the stored episodes again.
    quick
        Take verdicts from the ledger, and do not judge the rollouts again.
    """
    from passband import auditing

    result = auditing.audit(folder, verifier=verifier, environment=environment, quick=quick)
    print(result)
    if not result:
        sys.exit(1)
