import pytest

from testbed import shop
from tests.building.lab import Lab, write_rows


@pytest.fixture
def store(tmp_path):
    """A lab whose pool is twelve shelves, and whose builds take six episodes of each."""
    lab = Lab(tmp_path)
    lab.server.respond = shop.respond
    lab.pool = write_rows(tmp_path / "shelves.jsonl", shop.tasks([0, 0.5, 0.5, 1] * 3))
    usual = lab.settings
    lab.settings = lambda **changes: usual(**{"rollouts": 6, "band": None} | changes)
    lab.turns = lambda: [request for request in lab.server.log if shop.PROMPT in request.prompt]
    with lab.server:
        yield lab
