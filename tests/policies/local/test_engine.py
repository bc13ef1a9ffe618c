import asyncio
import shutil
import threading
from collections import Counter
from copy import deepcopy
from random import Random

import pytest
import tokenizers
import torch
import transformers

from passband.errors import PassbandError, PromptTooLong
from passband.policies.local import decoding
from passband.policies.local.decoding import Decoder, SequenceRequest
from passband.recipe import Sampling
from tests.policies.driving import draw, in_event_loop, opened, ready

WORDS = ["<end>", *"abcdefghijklmnopqrstuvw"]
TEMPLATE = "{% for m in messages %}u {{ m.content }} {% endfor %}{% if enable_thinking %}t {% endif %}v"
LLAMA = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
SHAPES = {
    "llama": LLAMA,
    "gpt2": {"n_embd": 32, "n_head": 4},
    "mistral": LLAMA | {"sliding_window": 4},
    "lfm2": LLAMA | {"layer_types": ["conv", "full_attention"]},
}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 100.0,
    "short_factor": [1.0] * 4,
    "long_factor": [9.0] * 4,
}
PHI3 = LLAMA | {"original_max_position_embeddings": 8, "rope_parameters": LONG_ROPE}


def tiny(kind="llama", shape=None):
    torch.manual_seed(0)
    common = {"vocab_size": len(WORDS), "num_hidden_layers": 2, "max_position_embeddings": 128}
    ends = {"eos_token_id": 0, "bos_token_id": 0, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(
        kind, initializer_range=0.2, **common, **ends, **shape or SHAPES[kind]
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.fixture(scope="module")
def tokenizer():
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}, "a"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<end>", chat_template=TEMPLATE
    )


@pytest.fixture(scope="module")
def checkpoint(tokenizer, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("checkpoint"), tiny()
    model.generation_config.update(do_sample=True, top_k=1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def exact_arithmetic(monkeypatch):
    monkeypatch.setattr("passband.policies.local.engine.pick_device", lambda: ("cpu", torch.float32))


def sample(model, tokenizer, rows, **settings):
    finished = dict(Decoder(model, tokenizer, Sampling(**settings)).sample(rows, threading.Event()))
    return [finished[place] for place in range(len(rows))]


PROMPTS = [(1, 2, 3, 4, 5, 6, 7, 8, 9), (1, 2, 3, 9), (1, 2, 3, 5, 5, 5)]


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("settings", [{}, {"temperature": 0.7, "top_p": 0.9, "repetition_penalty": 1.3}])
def test_every_step_has_the_distribution_that_plain_generate_gives(kind, settings, tokenizer, monkeypatch):
    monkeypatch.setattr(decoding, "PREFILL_TOKENS", 6)
    model = tiny(kind)
    rows = [
        SequenceRequest(prompt, seed, limit) for seed, limit in enumerate((3, 75, 9)) for prompt in PROMPTS
    ]
    decoder = Decoder(model, tokenizer, Sampling(**settings))
    processors = decoder._processors

    def record(tokens, scores):
        scores = processors(tokens, scores)
        scores_by_row.append(scores.clone())
        scores[:, 0] = -torch.inf  # Run to the limit, past the point where the cache must grow.
        return scores

    scores_by_row, decoder._processors = [], record
    seen = dict(decoder.sample(rows, threading.Event()))
    for place, row in enumerate(rows):
        path = [*row.prompt, *tokenizer.encode(seen[place].text)]
        assert len(path) == len(row.prompt) + row.limit
        plain = model.generate(
            torch.tensor([row.prompt]),
            do_sample=True,
            top_k=0,
            max_new_tokens=row.limit,
            prefix_allowed_tokens_fn=lambda _, so_far, path=path: [path[len(so_far)]],
            output_logits=True,
            return_dict_in_generate=True,
        )
        for step, logits in enumerate(plain.logits):
            wanted = processors(torch.tensor([path[: len(row.prompt) + step]]), logits).softmax(-1)
            assert (scores_by_row[step].softmax(-1) - wanted).abs().amax(dim=1).min() < 1e-4


@pytest.mark.parametrize("settings", [{}, {"top_k": 3}, {"min_p": 0.4}, {"temperature": 0.5}])
def test_seeds_draw_tokens_at_their_probabilities(settings, tokenizer):
    model, count = tiny(), 4000
    plain = model.generate(
        torch.tensor([PROMPTS[0]]),
        **{"do_sample": True, "top_k": 0, "max_new_tokens": 1} | settings,
        output_scores=True,
        return_dict_in_generate=True,
    )
    rollouts = sample(
        model, tokenizer, [SequenceRequest(PROMPTS[0], seed, 1) for seed in range(count)], **settings
    )
    drawn = Counter(rollout.text or "<end>" for rollout in rollouts)
    for word, chance in zip(WORDS, plain.scores[0][0].softmax(-1).tolist(), strict=True):
        assert abs(drawn[word] - count * chance) <= 4.5 * (count * chance) ** 0.5


def test_long_rope_gives_each_row_what_its_own_length_calls_for(tokenizer, monkeypatch):
    monkeypatch.setattr(decoding, "PREFILL_TOKENS", 6)
    model = tiny("phi3", PHI3)
    rows = [SequenceRequest(prompt, seed, 9) for seed in range(3) for prompt in PROMPTS]
    for row, rollout in zip(rows, sample(model, tokenizer, rows), strict=True):
        path, stream = list(row.prompt), Random(row.seed)
        while len(path) < len(row.prompt) + row.limit and path[-1]:
            chances = model(torch.tensor([path]), use_cache=False).logits[0, -1].softmax(-1)
            path.append(int(torch.searchsorted(chances.cumsum(0), 1 - stream.random())))
        assert rollout.text == tokenizer.decode(path[len(row.prompt) :], skip_special_tokens=True)


@in_event_loop
async def test_a_checkpoint_that_also_reads_images_writes_text(tokenizer, tmp_path):
    text = tiny("mistral", LLAMA).config.to_dict()
    vision = {"model_type": "pixtral", "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.Mistral3Config(text_config=text, vision_config=vision | {"num_attention_heads": 2})
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    async with ready(model=str(tmp_path), max_tokens=6) as engine:
        together = await draw(engine, QUESTIONS, 4)
    async with ready(model=str(tmp_path), max_tokens=6, concurrency=1) as engine:
        assert await draw(engine, QUESTIONS, 4) == together
    assert all(len(set(texts)) > 1 for texts in together.values())


def test_a_prompt_is_prefilled_once_and_finished_rows_are_dropped(tokenizer):
    model, fed = tiny(), []
    model.get_input_embeddings().register_forward_hook(lambda _, given, out: fed.append(given[0].numel()))
    rollouts = sample(model, tokenizer, [SequenceRequest(PROMPTS[0], seed, 10) for seed in range(16)])
    assert sum(fed) == len(PROMPTS[0]) + sum(rollout.tokens - 1 for rollout in rollouts)
    assert {rollout.truncated for rollout in rollouts} == {True, False}
    assert all(rollout.tokens == 10 for rollout in rollouts if rollout.truncated)


def test_a_stop_text_ends_the_completion_and_stays_in_it(tokenizer):
    rows = [SequenceRequest(PROMPTS[0], seed, 10) for seed in range(16)]
    free = sample(tiny(), tokenizer, rows)
    stop = next(rollout.text[4:7] for rollout in free if rollout.truncated)
    for whole, stopped in zip(free, sample(tiny(), tokenizer, rows, stop=[stop]), strict=True):
        assert stopped.text == "".join(whole.text.partition(stop)[:2])
        assert stopped.truncated == (whole.truncated and stop not in whole.text)


@in_event_loop
async def test_a_reply_is_continued_as_it_would_have_gone_on(checkpoint):
    continued = 0
    async with ready(model=checkpoint, max_tokens=8, temperature=1e-4, api="completions") as engine:
        for prompt in (*QUESTIONS, "b", "c a", "j i", "h"):
            (whole,), (head,) = [await engine.generate(prompt, range(1), limit) for limit in (8, 3)]
            if len(head.text.split()) == 3:
                rest, continued = await engine.continued(prompt, head.text, 1, 5), continued + 1
                assert (head.text + rest.text, head.tokens + rest.tokens) == whole[:2]
    assert continued


QUESTIONS = ["a b c", "d", "e f g h i j"]


@in_event_loop
async def test_a_seed_gives_one_text_in_any_batch_whatever_the_generation_config_says(checkpoint):
    async with ready(model=checkpoint, max_tokens=12) as engine:
        together = await draw(engine, QUESTIONS, 6)
    async with ready(model=checkpoint, max_tokens=12, concurrency=1) as engine:
        assert await draw(engine, QUESTIONS, 6) == together
    assert all(len(set(texts)) > 3 for texts in together.values())


@in_event_loop
async def test_a_base_model_stops_where_its_chat_template_ends_a_turn(checkpoint, tokenizer, tmp_path):
    base = deepcopy(tokenizer)
    base.add_tokens(["w"])
    base.chat_template = "{% for m in messages %}u {{ m.content }} w {% endfor %}"
    base.chat_template += "{% if add_generation_prompt %}v{% endif %}"
    base.save_pretrained(shutil.copytree(checkpoint, tmp_path / "base"))
    async with ready(model=str(tmp_path / "base"), max_tokens=30) as engine:
        assert engine.identity.end_of_turn == "w"
        stopped = await engine.generate("a", range(16))
    async with ready(model=str(tmp_path / "base"), max_tokens=30, api="completions") as engine:
        assert (engine.identity.end_of_turn, engine.identity.bos) == (None, "")
        free = await engine.generate("u a w v", range(16))
    assert any("w" in rollout.text for rollout in free)
    for ended, whole in zip(stopped, free, strict=True):
        assert ended.text == whole.text.partition("w")[0].strip()
        assert ended.truncated == (whole.truncated and "w" not in whole.text)


@in_event_loop
async def test_the_batch_is_halved_until_it_fits_in_memory(checkpoint, monkeypatch):
    async with ready(model=checkpoint, max_tokens=12) as engine:
        unhindered = await draw(engine, QUESTIONS, 6)
        step, room = decoding._LiveBatch.step, 3

        def cramped(batch, tokens):
            if len(tokens) > room:
                raise torch.OutOfMemoryError("CUDA out of memory")
            step(batch, tokens)

        monkeypatch.setattr(decoding._LiveBatch, "step", cramped)
        assert await draw(engine, QUESTIONS, 6) == unhindered
        room = 0
        with pytest.raises(PassbandError, match="Lower --max-tokens"):
            await draw(engine, QUESTIONS, 6)


@in_event_loop
async def test_closing_ends_a_running_batch_at_its_next_token(checkpoint, monkeypatch):
    steps, step = [], decoding._LiveBatch.step
    async with ready(model=checkpoint) as engine:

        def held(batch, tokens):
            steps.append(tokens)
            engine._closing.wait()
            step(batch, tokens)

        monkeypatch.setattr(decoding._LiveBatch, "step", held)
        call = asyncio.create_task(engine.generate("a", range(16)))
        while not steps:
            await asyncio.sleep(0.01)
        call.cancel()
    assert len(steps) == 1


@in_event_loop
async def test_the_tokenizer_tells_what_is_too_long_before_the_weights_load(checkpoint, monkeypatch):
    monkeypatch.delattr("passband.policies.local.engine.load_model")
    async with opened(model=checkpoint, max_tokens=100) as engine:
        assert (engine.identity.context, engine.identity.chat_template) == (128, TEMPLATE)
        assert engine.too_long("a " * 26) is None
        assert "29 tokens" in engine.too_long("a " * 27)
        with pytest.raises(PromptTooLong):
            await engine.generate("a " * 27, range(1))
    async with opened(
        model=checkpoint, max_tokens=100, chat_template_kwargs={"enable_thinking": True}
    ) as engine:
        assert engine.too_long("a " * 26)
    async with opened(model=checkpoint, max_tokens=100, api="completions") as engine:
        assert engine.too_long("a " * 28) is None


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "chat_template.jinja").unlink(), "--api completions"),
        (lambda folder: (folder / "model.safetensors").unlink(), "holds no weights"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "Cannot load the model"),
        (lambda folder: tiny().model.save_pretrained(folder), "lm_head.weight"),
        (shutil.rmtree, "is not a folder"),
    ],
)
@in_event_loop
async def test_a_checkpoint_that_cannot_serve_is_refused(checkpoint, tmp_path, damage, message):
    damage(folder := shutil.copytree(checkpoint, tmp_path / "damaged"))
    with pytest.raises(PassbandError, match=message):
        async with ready(model=str(folder)):
            pass


@in_event_loop
async def test_prompts_in_one_batch_keep_their_own_token_limits(checkpoint):
    async with ready(model=str(checkpoint), max_tokens=6) as engine:
        short, usual = await asyncio.gather(*(engine.generate("a b c", range(16), own) for own in (2, None)))
        assert engine.too_long("a b c", 10**6) and not engine.too_long("a b c")
    assert [max(rollout.tokens for rollout in rollouts) for rollouts in (short, usual)] == [2, 6]
