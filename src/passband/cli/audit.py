"""passband audit"""

import sys
from pathlib import Path


def audit(folder: Path, /, *, verifier: str | None = None, quick: bool = False) -> None:
    """Recheck a prompt set against its provenance and ledger. Exits with 0 only if all holds.

    Parameters
    ----------
    folder
        A build folder, or one under its history/.
    verifier
        Allow the build's own `module:function` to run. Separate several with commas.
    quick
        Take verdicts from the ledger, and do not judge the rollouts again.
    """
    from passband import auditing

    result = auditing.audit(folder, verifier=verifier, quick=quick)
    print(result)
    if not result:
        sys.exit(1)
