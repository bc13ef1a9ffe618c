"""Each verifier here answers only once 20 calls are waiting, so fewer at once would never finish."""

import asyncio

import pytest

import passband
from passband import Prompt, Rollout
from passband.errors import VerifierFailed
from passband.recipe import Verifying
from passband.verifiers import Judge
from passband.verifiers.rewards import compute_score_async, make_trl_reward
from passband.verifiers.scoring import score_rows
from testbed.server import StandIn

SOURCE = """
import asyncio, os, time

crowd = asyncio.Barrier(20)

async def crowded(response, gold):
    await crowd.wait()
    return response == gold

async def moody(response, gold):
    if response == "slow":
        await asyncio.sleep(600)
    if response == "stuck":
        time.sleep(600)
    if response == "die":
        os._exit(1)
    return 1 / int(response)
"""
RESPONSES, EXPECTED = ["4", "5"] * 10, [1, 0] * 10
pytestmark = pytest.mark.timeout(120)


class Crowded:
    def __init__(self):
        self.crowd = asyncio.Barrier(20)

    async def check(self, response, prompt):
        await self.crowd.wait()
        return response.endswith(prompt.gold)


@pytest.fixture(autouse=True)
def _module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "waiting.py").write_text(SOURCE)


def test_scoring_rows_overlaps_the_calls():
    rows = [{"response": response, "gold": "4"} for response in RESPONSES]
    for judge in (Judge(Verifying(verifier="waiting:crowded")), Judge(verifier=Crowded())):
        with judge:
            assert [verdict.solved for _, verdict in score_rows(rows, judge)] == EXPECTED


def test_reward_functions_overlap_the_calls():
    assert make_trl_reward(verifier="waiting:crowded")(RESPONSES, ["4"] * 20) == EXPECTED

    async def as_verl_does():
        calls = (compute_score_async("pool", text, "4", verifier="waiting:crowded") for text in RESPONSES)
        return await asyncio.gather(*calls)

    assert asyncio.run(as_verl_does()) == EXPECTED


def test_a_build_overlaps_the_calls():
    with StandIn(lambda prompt, seed: f"{seed}: {4 + seed % 2}") as server:
        built = passband.build(
            [{"question": "What is two and two?", "answer": "4"}], endpoint=server.url, model=server.model,
            checkpoint="0", license="MIT", no_eval=True, rollouts=20, out="run", progress=False, verifier=Crowded(),
        )  # fmt: skip
    assert built.counts.outcomes["solved"] == 10


def test_an_async_object_can_be_used_inside_an_event_loop():
    async def same(response, gold):
        return response == gold

    async def notebook():
        return passband.verify("4", "4", verifier=same)

    assert asyncio.run(notebook())


def test_a_failure_is_no_verdict_and_the_next_call_works():
    row = Prompt("a", "?", "1")
    with Judge(Verifying(verifier="waiting:moody", verifier_timeout=1)) as judge:
        for response, cause in {
            "0": "ZeroDivision",
            "slow": "over 1 s",
            "stuck": "over 1 s",
            "die": "died",
        }.items():
            with pytest.raises(VerifierFailed, match=cause):
                judge.judge(row, Rollout(response))
            assert judge.judge(row, Rollout("1"))
