import os

import pytest

from passband import PassbandError
from passband.verifiers.code.sandbox import working_launch


@pytest.fixture(autouse=True)
def _sandbox():
    try:
        working_launch()
    except PassbandError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
