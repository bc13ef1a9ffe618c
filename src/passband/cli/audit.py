"""passband audit"""

import sys
from pathlib import Path
from typing import Annotated, Any

from passband.cli.options import SWITCH
from passband.recipe.base import typed


def audit(
    folder: Path,
    /,
    *,
    verifier: str | None = None,
    environment: str | None = None,
    environment_options: dict[str, Any] = {},  # noqa: B006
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
    environment_options
        Options in place of the build's. A `verifiers` taskset takes none from the folder.
    quick
        Take verdicts from the ledger, and do not judge the rollouts again.
    """
    from passband import auditing

    result = auditing.audit(
        folder,
        verifier=verifier,
        environment=environment,
        environment_options=typed(environment_options),
        quick=quick,
    )
    print(result)
    if not result:
        sys.exit(1)
