import pytest

import passband
from passband._support.files import sha256_of
from passband.errors import NeedsImage, NeedsTools, PassbandError, PromptTooLong
from passband.types import Chat
from testbed.server import calling
from tests.policies.driving import in_event_loop, ready
from tests.policies.test_tools_and_images import ASKED, PICTURED, TOOLS

EXAMPLES = [
    {
        "prompt": "A jar holds 5 pens. Mia adds 2 pens. How many pens are there?",
        "response": "5 + 2 = \\boxed{7}",
    },
    {"prompt": "There are 8 birds. 3 fly away. How many birds are left?", "response": "8 - 3 = \\boxed{5}"},
]
POOL = [
    {"question": "Sam has 3 kites and buys 1 more. How many kites does he have?", "answer": "4"},
    {"question": "A pond has 6 ducks. 2 ducks swim off. How many ducks remain?", "answer": "4"},
    {"question": "Lena bakes 4 pies, then another 5. How many pies did she bake?", "answer": "9"},
    {"question": "Of 7 candles, 1 goes out. How many are still burning?", "answer": "6"},
    {"question": "A train had 10 cars and lost 4 of them. How many cars has it now?", "answer": "6"},
    {"question": "Count these. " + "One more pebble lies here. " * 30, "answer": "30"},
]


def test_a_set_is_built_through_llama_server_and_built_again_from_its_ledger(llama, tmp_path, monkeypatch):
    monkeypatch.setenv("PASSBAND_CACHE", str(tmp_path / "cache"))
    recipe = {
        "endpoint": llama.url, "model": llama.model, "out": tmp_path / "run", "no_eval": True, "license": "MIT",
        "examples": EXAMPLES, "max_tokens": 32, "rollouts": 8, "band": (0.1, 0.9),
    }  # fmt: skip
    first = passband.build(POOL, **recipe)

    with passband.Folder(tmp_path / "run") as folder:
        kept = list(folder.rows("prompts"))
        assert kept and all(row["rollouts"] == 8 and 0 < row["successes"] < 8 for row in kept)
        stored = folder.stored(kept[0])
        assert len({rollout.text for rollout in stored}) > 1
        assert all(0 < rollout.tokens <= 32 for rollout in stored)
        assert [row["reason"] for row in folder.rows("removed")] == ["too_long"]
    assert sha256_of(llama.weights) in (tmp_path / "run" / "provenance.json").read_text()
    assert passband.audit(tmp_path / "run")
    assert (first.cost.rollouts, passband.build(POOL, **recipe).cost.rollouts) == (40, 0)


@pytest.mark.parametrize("api", ["chat", "completions"])
def test_llama_server_continues_what_a_lower_limit_cut_off(llama, tmp_path, monkeypatch, api):
    monkeypatch.setenv("PASSBAND_CACHE", str(tmp_path / "cache"))
    recipe = {
        "endpoint": llama.url, "model": llama.model, "out": tmp_path / "run", "no_eval": True, "license": "MIT",
        "rollouts": 2, "band": (0, 1), "max_truncated": 1, "api": api,
    }  # fmt: skip
    texts = []
    for limit in (6, 12):
        built = passband.build(POOL[:2], max_tokens=limit, **recipe)
        with passband.Folder(built.path) as folder:
            rows = sorted(built.prompts, key=lambda row: row["id"])
            texts.append([rollout.text for row in rows for rollout in folder.stored(row)])
    assert built.provenance.reuse.continued == built.cost.rollouts > 0
    for old, new in zip(*texts, strict=True):
        assert new == old or (new.startswith(old) and not new.startswith(old * 2))


@in_event_loop
async def test_a_completion_that_llama_server_would_shorten_is_too_long(llama):
    async with ready(llama, api="completions", max_tokens=8, outage_timeout=30) as engine:
        (fits,) = await engine.generate("1" * (llama.context - 8), range(1))
        assert fits.tokens == 8 or not fits.truncated
        with pytest.raises(PromptTooLong):
            await engine.generate("1" * (llama.context - 4), range(1))


@in_event_loop
async def test_llama_server_applies_the_sampling_that_it_is_sent(llama):
    with pytest.raises(PassbandError, match="samples greedily"):
        async with ready(llama, api="completions", max_tokens=1, top_k=1, outage_timeout=30):
            pass
    async with ready(llama, api="completions", max_tokens=1, temperature=5, outage_timeout=30) as engine:
        words = {(await engine.generate("The", range(seed, seed + 1)))[0].text for seed in range(64)}
    assert len(words) > 40, "its own top_k is 40"


@in_event_loop
async def test_a_model_that_is_shown_neither_tools_nor_images_takes_only_their_history(llama):
    call = calling("lookup", item="apple").messages[0]
    turns = [*ASKED, call, {"role": "tool", "tool_call_id": "call_lookup", "content": "10"}]
    async with ready(llama, max_tokens=4) as engine:
        assert (await engine.generate(turns, range(1)))[0].tokens
        with pytest.raises(NeedsTools, match="chat template"):
            await engine.generate(Chat(turns, TOOLS), range(1))
        with pytest.raises(NeedsImage, match="refuses images"):
            await engine.generate(PICTURED, range(1))
