import pytest

from tests.sandbox import need_sandbox


@pytest.fixture(autouse=True)
def _sandbox():
    need_sandbox()
