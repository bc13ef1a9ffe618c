"""One definition of a two-turn environment: measured on the real llama-server, then trained on in TRL."""

import torch
from datasets import load_dataset
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template

import passband
from tests.llama.conftest import MODEL, serving

CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "peek", "arguments": {}}}]}
ASK = {"role": "user", "content": "Make a tool_call to peek."}
CALLS = []


class Box:
    def reset(self, thing, **row):
        self.thing, self.opened = thing, False

    def peek(self) -> str:
        """Look in the box."""
        CALLS.append(self.thing)
        self.opened = True
        return self.thing


def named_it(completions, environments, **columns):
    pairs = zip(completions, environments, strict=True)
    return [float(box.opened and box.thing in completion[-1]["content"]) for completion, box in pairs]


def episode(thing, said=None):
    return [ASK, CALL, {"role": "tool", "content": thing}, {"role": "assistant", "content": said or thing}]


def imitator(prompt, tools):
    """A tiny model that has learnt to call the tool and then to name one thing or the other, and its tokenizer."""
    torch.manual_seed(0)
    chats = [prompt + episode(a, b)[1:] for a in ("key", "hat") for b in ("key", "hat")]
    large = AutoTokenizer.from_pretrained(MODEL, chat_template=qwen2_5_chat_template)
    texts = large.apply_chat_template(chats, tools=tools, tokenize=False)
    tokenizer = large.train_new_from_iterator(texts, 600, show_progress=False)
    shown = torch.tensor(tokenizer(texts)["input_ids"])
    asked = tokenizer.apply_chat_template(prompt, tools=tools, add_generation_prompt=True)["input_ids"]
    taught = shown.shape[1] - len(asked)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes)
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(200):
        logits = model(shown[:, :-1], logits_to_keep=taught).logits
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), shown[:, -taught:].flatten()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    return model, tokenizer


def test_an_environment_is_built_on_llama_server_and_then_trains_in_trl(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSBAND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    definition = {"environment_factory": Box, "reward_funcs": [named_it]}
    # SmolLM2 has no template for tools. Qwen's has the same markers, and two examples show the model how to call.
    (tmp_path / "template.jinja").write_text(qwen2_5_chat_template)
    tasks = [{"prompt": [*episode("cup"), *episode("pen"), ASK], "thing": thing} for thing in ("key", "hat")]
    with serving(tmp_path, "--chat-template-file", tmp_path / "template.jinja", context=512) as llama:
        passband.build(
            tasks, **definition, endpoint=llama.url, model=llama.model, out=tmp_path / "run", no_eval=True,
            license="MIT", max_tokens=64, max_turns=2, temperature=0.7, rollouts=4, band=(0, 1),
        )  # fmt: skip
    with passband.Folder(tmp_path / "run") as folder:
        stored = [(row["thing"], played) for row in folder.rows("prompts") for played in folder.stored(row)]
    solved = [(thing, played.messages) for thing, played in stored if played.reward]
    assert len(stored) == 8 and solved
    for thing, (call, result, answer) in solved:
        assert call["tool_calls"] and result["content"] == thing and thing in answer["content"]
    assert (
        passband.audit(tmp_path / "run", environment=definition).differences[
            "stored episodes earn their rewards"
        ]
        == []
    )

    exported = passband.export(tmp_path / "run", format="trl", out=tmp_path / "train.jsonl")
    assert "max_tool_calling_iterations=1," in exported.settings
    rows = load_dataset("json", data_files=str(exported.path), split="train", cache_dir=tmp_path / "rows")
    model, tokenizer = imitator(tasks[0]["prompt"], stored[0][1].episode.tools)
    config = GRPOConfig(
        tmp_path / "trained", max_steps=3, num_generations=4, per_device_train_batch_size=8, logging_steps=1,
        max_completion_length=64, max_tool_calling_iterations=1, use_cpu=True, bf16=False, report_to=[],
        save_strategy="no", disable_tqdm=True,
    )  # fmt: skip
    CALLS.clear()
    trainer = GRPOTrainer(model, args=config, train_dataset=rows, processing_class=tokenizer, **definition)
    trainer.train()
    steps = trainer.state.log_history[:3]
    assert set(CALLS) == {"key", "hat"} and any(
        0 < step["reward"] < 1 and step["grad_norm"] for step in steps
    )
