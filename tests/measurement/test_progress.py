import asyncio
import gc

from passband.types import Rollout


def test_progress_goes_on_while_no_rollout_arrives(lab, caplog, monkeypatch):
    caplog.set_level("INFO", "passband")
    monkeypatch.setattr("passband.measurement.progress._SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr("passband.measurement.progress._QUIET_SECONDS", 0.1)

    class Slow:
        async def generate(self, prompt, seeds):
            while caplog.text.count("0 rollouts, roughly 0 kept, waiting for") < 2:
                await asyncio.sleep(0.05)
            return [Rollout(lab.server.respond(prompt[0]["content"], seed)) for seed in seeds]

    assert lab.build(policy=Slow(), endpoint=None, rollouts=4).cost.rollouts == 160


def test_a_build_leaves_the_garbage_collector_as_it_was(lab):
    before = gc.get_threshold()
    lab.build(rollouts=4)
    assert gc.get_threshold() == before
