import hashlib

import pytest

from passband.errors import PassbandError, PolicyUnreachable
from passband.types import Rollout
from testbed.server import StandIn, error, reply
from testbed.server_pages import pages
from tests.policies.driving import PROMPTS, draw, echo, expected, in_event_loop, opened, ready


async def refusal(*servers, **settings):
    with pytest.raises(PassbandError) as caught:
        async with ready(*servers, **settings):
            pass
    return str(caught.value)


@pytest.mark.parametrize("flavour", ["vllm", "llama", "transformers"])
@in_event_loop
async def test_a_greedy_server_is_refused(flavour):
    with StandIn(echo, flavour=flavour, greedy=True) as server:
        assert "samples greedily" in await refusal(server, max_tokens=64)
    assert server.completions <= 72


@pytest.mark.parametrize("flavour", ["vllm", "llama"])
@pytest.mark.parametrize("to_the_probe", [None, 400, 500])
@in_event_loop
async def test_a_narrow_model_that_varies_on_one_prompt_is_not_greedy(flavour, to_the_probe):
    def narrow(prompt, seed):
        return str(seed % 2) if prompt == PROMPTS[6] else "4"

    with StandIn(narrow, flavour=flavour) as server:
        server.faults = lambda request: None if request.prompt in PROMPTS else to_the_probe
        async with ready(server) as engine:
            assert await draw(engine, PROMPTS[6:7], 4) == {PROMPTS[6]: ["0", "1", "0", "1"]}


@pytest.mark.parametrize("flavour", ["vllm", "llama"])
@in_event_loop
async def test_a_model_that_is_only_sure_of_itself_is_not_greedy(flavour, caplog):
    def sure(prompt, seed):
        return str(seed % 2) if server.log[-1].body["temperature"] > 1 else "4"

    with StandIn(sure, flavour=flavour) as server:
        async with ready(server) as engine:
            assert await draw(engine, PROMPTS[:1], 2) == {PROMPTS[0]: ["4", "4"]}
        assert "it gave one text on each prompt" in caplog.text
        assert "samples greedily" in await refusal(server, temperature=0.01)


@pytest.mark.parametrize(
    "hidden", [lambda seed: Rollout("4", 10 + seed % 2), lambda seed: Rollout("", 32, truncated=True)]
)
@in_event_loop
async def test_a_model_that_hides_its_reasoning_is_not_greedy(hidden):
    with StandIn(echo) as server:
        server._sample = lambda prompt, seed, limit: hidden(seed)
        async with ready(server, max_tokens=32) as engine:
            assert await engine.generate("Hello", range(1)) == [hidden(0)]


def cap_n(status):
    return lambda request: status if len(request.seeds) > 5 else None


@pytest.mark.parametrize(
    "habit",
    [{"identical_choices": True}, {"faults": cap_n(400)}, {"faults": cap_n(503)}, {"slots": 2, "queue": 0}],
    ids=["identical", "400", "503", "tiny queue"],
)
@in_event_loop
async def test_requests_are_split_for_a_server_that_mishandles_n(habit):
    with StandIn(echo, **habit) as server:
        async with ready(server) as engine:
            assert await draw(engine, PROMPTS, 40) == expected(PROMPTS, 40)


@in_event_loop
async def test_n_is_not_used_where_usage_counts_one_choice():
    with StandIn(echo, flavour="plain") as server:
        async with opened(server) as engine:
            server.flavour = "llama"
            await engine.preflight(PROMPTS)
            await draw(engine, PROMPTS, 8)
            assert engine.group == 1


@pytest.mark.parametrize("flavour", ["vllm", "llama"])
@in_event_loop
async def test_another_model_is_refused_before_any_completion(flavour):
    with StandIn(echo, flavour=flavour, model="small") as server:
        assert "serves small, not large" in await refusal(server, model="large")
    assert not server.requests


@in_event_loop
async def test_another_model_in_the_answers_is_refused():
    answer = {"model": "stand-in-mini", "choices": [{"finish_reason": "stop", "message": {"content": "Hi"}}]}
    with StandIn(echo, faults=lambda _: reply(answer)) as server:
        assert "answers as stand-in-mini" in await refusal(server)


@pytest.mark.parametrize("flavour", ["vllm", "llama", "sglang", "ollama", "plain"])
@in_event_loop
async def test_a_length_that_the_context_cannot_hold_is_refused(flavour):
    with StandIn(echo, flavour=flavour, context=512) as server:
        assert "Lower --max-tokens" in await refusal(server, max_tokens=512)
    assert not server.completions


@in_event_loop
async def test_opening_observes_the_server_and_spends_nothing():
    with StandIn(echo, flavour="llama", context=777) as server:
        async with opened(server, model=None) as engine:
            seen = engine.identity
    assert (seen.server, seen.model, seen.context) == ("llama-server", "stand-in", 777)
    assert seen.server_version and seen.chat_template and seen.weights_sha256 is None
    assert not server.requests


@in_event_loop
async def test_nothing_listening_is_unreachable():
    with StandIn(echo) as server:
        pass
    with pytest.raises(PolicyUnreachable, match="connection refused"):
        async with opened(server):
            pass


@in_event_loop
async def test_a_server_that_is_still_loading_is_waited_for():
    with StandIn(echo, faults=lambda r: error(503, "Loading model") if r.number < 5 else None) as server:
        async with ready(server) as engine:
            assert await draw(engine, PROMPTS, 1) == expected(PROMPTS, 1)


@pytest.mark.parametrize("other", [{"root": "/runs/step-200"}, {"context": 100}, {"flavour": "ollama"}])
@in_event_loop
async def test_endpoints_must_serve_one_policy(other):
    same = {"root": "/runs/step-100"}
    with StandIn(echo, **same) as one, StandIn(echo, **same | other) as two:
        assert "serve different policies" in await refusal(one, two)


def checkpoint(folder, weights=b"weights"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.safetensors").write_bytes(weights)
    (folder / "config.json").write_text("{}")
    return folder


async def observed(root, flavour="vllm"):
    with StandIn(echo, flavour=flavour, root=str(root)) as server:
        async with opened(server) as engine:
            return engine.identity


@pytest.mark.parametrize("flavour", ["vllm", "sglang"])
@in_event_loop
async def test_the_hash_follows_the_weights_and_the_template_and_not_the_place(tmp_path, flavour):
    first = (await observed(checkpoint(tmp_path / "a"), flavour)).weights_sha256
    copy = checkpoint(tmp_path / "b")
    (copy / "optimizer.pt").write_text("state")
    hashes = [(await observed(copy, flavour)).weights_sha256]
    (copy / "chat_template.jinja").write_text("{{ messages }}")
    hashes.append((await observed(copy, flavour)).weights_sha256)
    hashes.append((await observed(checkpoint(copy, b"WEIGHTS"), flavour)).weights_sha256)
    assert hashes[0] == first
    assert len(set(hashes)) == 3


@in_event_loop
async def test_a_gguf_file_is_read_once(tmp_path, monkeypatch):
    (file := tmp_path / "model.gguf").write_bytes(b"GGUF")
    await observed(file, "llama")
    monkeypatch.delattr("passband.policies.weights.sha256_of")
    assert (await observed(file, "llama")).weights_sha256 == hashlib.sha256(b"GGUF").hexdigest()


@in_event_loop
async def test_a_hub_model_is_hashed_only_if_one_snapshot_is_cached(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    snapshots = tmp_path / "models--org--name" / "snapshots"
    assert (await observed("org/name")).weights_sha256 is None
    checkpoint(snapshots / ("a" * 40))
    seen = await observed("org/name")
    assert seen.weights_sha256 and seen.revision == "a" * 40
    checkpoint(snapshots / ("b" * 40))
    assert (await observed("org/name")).weights_sha256 is None


@in_event_loop
async def test_what_is_not_a_checkpoint_is_not_hashed(tmp_path):
    (tmp_path / "notes.txt").write_text("private")
    for root in (tmp_path, tmp_path / "notes.txt", tmp_path / "missing.gguf"):
        assert (await observed(root)).weights_sha256 is None


@in_event_loop
async def test_a_version_page_alone_does_not_make_a_server_ollama(monkeypatch):
    with StandIn(echo, flavour="plain") as server:
        shown = pages(server) | {"/api/version": {"version": "0.6.5"}}
        monkeypatch.setattr("testbed.server.pages", lambda _: shown)
        async with opened(server) as engine:
            assert (engine.identity.server, engine.identity.unsent) == ("openai-compatible", ())
