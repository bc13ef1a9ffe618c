import os

import pytest

from passband import PassbandError
from passband.verifiers.code.sandbox import working_launch


def need_sandbox():
    """Skip the test where code cannot be run, except in CI."""
    try:
        working_launch()
    except PassbandError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
