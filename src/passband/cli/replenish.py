"""passband replenish"""

import sys
from pathlib import Path
from typing import Annotated

from passband.cli.options import FLAGS, given
from passband.replenishing.settings import Replenishing


def replenish(folder: Path, /, *, settings: Annotated[Replenishing | None, FLAGS] = None) -> None:
    """Say which subjects are running out of in-band prompts, write a brief for authors, and draw new prompts.

    Parameters
    ----------
    folder
        A build folder.
    """
    from passband import replenishing

    result = replenishing.replenish(folder, **given(settings))
    print(result)
    if result.batches and not result.command:
        sys.exit("passband: no generator gave prompts in the band. Try others.")
