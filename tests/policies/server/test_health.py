import asyncio
from types import SimpleNamespace

from passband.policies.server.health import Health
from tests.policies.driving import in_event_loop


@in_event_loop
async def test_the_last_check_waits_for_one_that_is_under_way():
    health = Health(lambda: 0)
    async with health._checking:
        vouching = asyncio.create_task(health.vouch(SimpleNamespace(varied=False)))
        await asyncio.sleep(0)
        assert not vouching.done()
    await vouching
