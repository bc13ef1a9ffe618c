import pytest


@pytest.fixture(autouse=True)
def _fresh_cache(cache_folder):
    pass
