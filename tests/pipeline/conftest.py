import pytest

from tests.pipeline.lab import Lab


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    with lab.server:
        yield lab
