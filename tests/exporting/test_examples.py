import asyncio
import json
import shlex
from enum import Enum
from types import SimpleNamespace

import datasets
import pytest
from trl.data_utils import is_conversational, maybe_unpair_preference_dataset

import passband
from passband import PassbandError, Rollout
from passband.exporting import export
from passband.pools import read_rows
from passband.verifiers.rewards import slime_reward
from testbed.server import StandIn, calling
from tests.exporting.test_export import ROWS

REPLIES = [
    Rollout("Sure.</think>\\boxed{7}", 5),
    Rollout("\\boxed{8}", 5),
    Rollout("\\boxed{7} or maybe", 9, truncated=True),
    Rollout("So \\boxed{7}", 5),
    Rollout("So \\boxed{7}", 5),
    Rollout("\\boxed{9}", 5),
]
POOL = [row | {"answer": "7"} for row in ROWS[:2]]
FACTS = {"checkpoint": "step-0", "license": "MIT", "no_eval": True, "band": (0, 1), "progress": False}
TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}


class Cycle:
    def __init__(self, replies=REPLIES):
        self.replies = replies

    def generate(self, prompt, seeds, tools=None):
        return [self.replies[seed % len(self.replies)] for seed in seeds]


def build(out, policy=None, pool=POOL, **settings):
    passband.build(
        pool, policy=policy or Cycle(), out=out, **FACTS | {"model": "m", "rollouts": 6} | settings
    )
    return out


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return build(tmp_path_factory.mktemp("built") / "run", max_truncated=1, max_tokens=9)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)

    def run_settings(exported):
        names = {}
        exec(exported.settings.replace("Config(", "Config(use_cpu=True, "), names)
        assert len(names["train_dataset"]) == exported.rows
        return names["train_dataset"]

    return run_settings


def test_stored_rollouts_come_with_their_verdicts(run):
    with passband.Folder(run) as folder:
        stored = folder.stored(row := next(folder.rows("prompts")))
    assert sorted(r.verdict.outcome for r in stored) == ["solved"] * 3 + ["truncated"] + ["wrong"] * 2
    assert sum(r.reward for r in stored) == row["successes"]
    assert all(isinstance(r, Rollout) for r in stored)


@pytest.mark.parametrize("name", ["sft.jsonl", "sft.parquet"])
def test_sft_holds_each_different_solved_rollout_as_a_chat(run, tmp_path, load, name):
    data = load(export(run, format="sft", out=tmp_path / name))
    assert all(map(is_conversational, data))
    assert sorted((row["id"], *(m["content"] for m in row["messages"])) for row in data) == [
        (row["id"], row["question"], reply)
        for row in POOL
        for reply in ("<think>\nSure.</think>\\boxed{7}", "So \\boxed{7}")
    ]
    assert export(run, format="sft", out=tmp_path / name, per_prompt=1).rows == 2


def test_dpo_pairs_right_with_wrong_and_never_with_cut_off(run, tmp_path, load):
    data = load(export(run, format="dpo", out=tmp_path / "dpo.jsonl"))
    assert len(data) == 4 and all(map(is_conversational, data))
    for row in maybe_unpair_preference_dataset(data.select_columns(["prompt", "chosen", "rejected"])):
        assert row["completion"][0]["content"].endswith("{7}" if row["label"] else ("{8}", "{9}"))


def test_graded_rewards_pair_the_best_with_the_worst_and_plain_text_stays_plain(tmp_path):
    policy = Cycle([Rollout(text, 1) for text in ("0.2", "0.9", "0.5", "0.4", "0.50", "1")])
    run = build(
        tmp_path / "run", policy, POOL[:1], api="completions", verifier=lambda response, gold: float(response)
    )
    pairs = read_rows(export(run, format="dpo", out=tmp_path / "dpo.jsonl").path)
    assert [(row["chosen"], row["rejected"], row["rejected_reward"]) for row in pairs] == [
        ("1", "0.2", 0.2),
        ("0.9", "0.4", 0.4),
    ]
    (row,) = read_rows(export(run, format="sft", out=tmp_path / "sft.jsonl").path)
    assert (row["prompt"], row["completion"]) == (POOL[0]["question"], "1")


def test_an_episode_is_exported_with_its_calls_and_tools(tmp_path, load):
    class Looking:
        def generate(self, prompt, seeds, tools=None):
            return [calling("look") if len(prompt) == 1 else Rollout(f"{seed % 2}", 1) for seed in seeds]

    class Room:
        version = "1"

        async def run(self, task, chat):
            messages = [{"role": "user", "content": "Look."}]
            messages += [
                await chat(messages, tools=[TOOL]),
                {"role": "tool", "tool_call_id": "call_look", "content": "a cat"},
            ]
            return float((await chat(messages, tools=[TOOL]))["content"])

    run = build(tmp_path / "run", Looking(), POOL[:1], environment=Room(), rollouts=16)
    (row,) = load(export(run, format="sft", out=tmp_path / "sft.parquet"))
    assert [m["content"] for m in row["messages"]] == ["Look.", "", "a cat", "1"]
    assert (row["messages"][1]["tool_calls"][0]["function"], row["tools"]) == (
        {"name": "look", "arguments": {}},
        [TOOL],
    )
    (pair,) = read_rows(export(run, format="dpo", out=tmp_path / "dpo.jsonl").path)
    assert (len(pair["prompt"]), pair["chosen"][-1]["content"], pair["rejected"][-1]["content"]) == (
        1,
        "1",
        "0",
    )


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"format": "sft", "bucket": "removed"}, "holds eval items"),
        ({"format": "dpo", "per_prompt": 0}, "whole number"),
        ({"format": "trl", "per_prompt": 2}, "sft or dpo"),
    ],
)
def test_refusals(run, tmp_path, settings, complaint):
    with pytest.raises(PassbandError, match=complaint):
        export(run, out=tmp_path / "out.jsonl", **settings)


def test_slime_rows_earn_the_builds_reward(run, tmp_path):
    exported = export(run, format="slime", out=tmp_path / "a b.jsonl")
    assert shlex.split(exported.settings, comments=True)[:2] == ["--prompt-data", str(exported.path)]
    row, status = next(read_rows(exported.path)), Enum("Status", "COMPLETED TRUNCATED")

    def sample(response, ended=status.COMPLETED, prompt="<|im_start|>assistant\n"):
        return SimpleNamespace(
            prompt=prompt, label=row["label"], metadata=row["metadata"], response=response, status=ended
        )

    right = "\\boxed{7}<|im_end|>"
    samples = [
        sample(right),
        sample("8"),
        sample(right, status.TRUNCATED),
        sample(right, prompt="assistant\n<think>\n"),
    ]
    assert asyncio.run(slime_reward(None, samples)) == [1, 0, 0, 0]
    assert asyncio.run(slime_reward(None, samples[0])) == 1


def test_nemo_gym_rows_are_requests_to_the_responses_api(tmp_path):
    call = calling("look").messages[0]
    history = [
        {"role": "user", "content": "Look."},
        call,
        {"role": "tool", "tool_call_id": "call_look", "content": "7"},
    ]
    run = build(
        tmp_path / "run", Cycle(REPLIES[:2]), [{"id": "a", "prompt": history, "tools": [TOOL], "answer": "7"}]
    )
    row = json.loads(export(run, format="nemo-gym", out=tmp_path / "gym.jsonl").path.read_text())
    assert (row["question"], row["expected_answer"]) == ("Look.", "7")
    assert row["responses_create_params"] == {
        "input": [
            history[0],
            {"type": "function_call", "call_id": "call_look", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "call_look", "output": "7"},
        ],
        "tools": [{"type": "function", "strict": False, **TOOL["function"]}],
    }


def test_nemo_gym_rows_hold_the_token_limit(tmp_path):
    run = build(tmp_path / "run", Cycle(REPLIES[:2]), ROWS[:1], max_tokens=99)
    row = json.loads(export(run, format="nemo-gym", out=tmp_path / "gym.jsonl").path.read_text())
    assert row["responses_create_params"]["max_output_tokens"] == 99


def test_the_card_loads_and_holds_no_path_host_eval_text_or_markup(tmp_path, load):
    from huggingface_hub import DatasetCard
    from markdown_it import MarkdownIt

    name, item = "a: b\n---\n`<img src=x>` [link](x)", ROWS[2]["question"]
    with StandIn(
        lambda prompt, seed: f"{seed}: \\boxed{{{7 + seed % 2}}}", model="/home/ann/my models/tiny"
    ) as server:
        facts = FACTS | {
            "no_eval": False,
            "checkpoint": f"gpu7:/scratch/ann/step-9 at {server.url}",
            "name": name,
        }
        passband.build(
            ROWS[2:3] + POOL,
            eval=[ROWS[2]],
            model=server.model,
            endpoint=server.url,
            out=tmp_path / "run",
            rollouts=4,
            **facts,
        )
    exported = export(tmp_path / "run", format="sft", out=tmp_path / "hub" / "train[1].jsonl", card=True)
    text = exported.card.read_text()
    assert not [
        secret for secret in ("ann", "gpu7", "127.0.0.1", "my models", str(tmp_path), item) if secret in text
    ]
    assert "`tiny`" in text and "1 matching row removed" in text
    card = DatasetCard(text)
    assert (card.data.pretty_name, card.data.license) == (" ".join(name.split()), "mit")
    assert "<img" not in (page := MarkdownIt().render(card.text)) and "<a " not in page
    assert len(datasets.load_dataset(str(exported.path.parent), split="train")) == exported.rows


def test_the_card_is_kept_out_of_a_build_and_overwrites_only_its_own(run, tmp_path):
    with pytest.raises(PassbandError, match="folder of its own"):
        export(run, format="trl", out=run / "train.jsonl", card=True)
    for _ in range(2):
        card = export(run, format="trl", out=tmp_path / "train.jsonl", card=True).card
    card.write_text("mine")
    with pytest.raises(PassbandError, match="would overwrite"):
        export(run, format="trl", out=tmp_path / "train.jsonl", card=True)
