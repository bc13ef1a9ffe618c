"""Rows with tools, tool history and images, from the pool to the policy and the trainer."""

import base64
import re
import shutil
import urllib.request
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from datasets import load_dataset
from trl.data_utils import prepare_multimodal_messages

import passband
import passband.trl
from passband.building import EmptySet
from passband.errors import PassbandError
from passband.pools import read_pools
from passband.recipe import Reading
from passband.reviewing import Desk
from passband.reviewing.page import PageState, serving
from passband.text.tool_calls import for_template
from passband.types import Rollout
from passband.verifiers.rewards import trl_reward
from testbed.server import calling
from tests.building.lab import problems, read_rows, write_rows
from tests.pools.test_tools_and_images import TOOL, data_url, png

REPORTED = Path(__file__).parent / "reported"


def half_right(response, gold):
    return int(response.split()[-1]) % 2 == 0


@pytest.fixture
def build(lab):
    lab.server.respond = lambda prompt, seed: f"Here is thought number {seed}"
    return lambda pool, **settings: lab.build(pool, **{"verifier": half_right, "rollouts": 4} | settings)


def sent(lab):
    return [
        r.body for r in lab.server.log if "names for a boat" not in r.prompt and r.seeds[0] < 2**31 - 2**24
    ]


def loaded(lab, format, name):
    """The rows as the trainer loads them."""
    exported = passband.export(lab.out, format=format, out=lab.folder / "export" / name)
    if format == "trl":
        lines = [
            line for line in exported.settings.splitlines() if "dataset" in line and "shuffle" not in line
        ]
        cached = "\n".join(lines).replace("split=", f"cache_dir={str(lab.folder)!r}, split=")
        exec(cached, scope := {})
        return list(scope["train_dataset"])
    return list(load_dataset("parquet", data_files=str(exported.path), cache_dir=str(lab.folder))["train"])


def without_nulls(messages):
    return [{key: value for key, value in message.items() if value is not None} for message in messages]


FORMATS = [("trl", "t.jsonl"), ("trl", "t.parquet"), ("verl", "v.parquet")]


@pytest.mark.parametrize("name", ["tools.jsonl", "toolhist.jsonl"])
def test_tools_and_their_history_reach_the_policy_and_the_export(lab, build, capsys, caplog, name):
    rows = read_rows(REPORTED / name)
    build(REPORTED / name)
    assert "Nothing can run the tools of" in caplog.text + capsys.readouterr().err
    asked = [(body["messages"], body["tools"]) for body in sent(lab)]
    expected = [(row["prompt"], row["tools"]) for row in rows]
    assert all(each in expected for each in asked) and all(each in asked for each in expected)
    assert passband.audit(lab.out)
    by_gold = {row["answer"]: (for_template(row["prompt"]), row["tools"]) for row in rows}
    for format, file in FORMATS:
        exported = loaded(lab, format, file)
        assert len(exported) == len(rows)
        for row in exported:
            gold = row.get("gold") or row["reward_model"]["ground_truth"]
            assert (without_nulls(row["prompt"]), row["tools"]) == by_gold[gold]


def test_a_call_that_nothing_runs_is_not_a_wrong_answer(lab, build):
    lab.server.respond = lambda prompt, seed: (
        calling("lookup", item="pear") if "pear" in prompt else f"Try {seed}"
    )
    build(REPORTED / "tools.jsonl")
    assert [(row["gold"], row["reason"]) for row in lab.bucket("removed")] == [("11", "needs_tools")]
    drawn = lab.server.completions
    build(REPORTED / "tools.jsonl")
    assert lab.server.completions == drawn and len(lab.bucket("removed")) == 1 and passband.audit(lab.out)


def test_a_users_verifier_judges_a_call_that_is_the_answer(lab, build):
    lab.server.respond = lambda prompt, seed: (
        calling("lookup", item=seed % 2) if "cost" in prompt else f"{seed}"
    )
    rows = [{"question": "What does it cost?", "answer": 'lookup {"item": 1}', "tools": [TOOL]}]
    build(rows, verifier=lambda response, gold, tools: tools == [TOOL] and gold.partition(" ")[2] in response)
    assert [row["successes"] for row in lab.bucket("prompts")] == [2]


def test_verls_agent_fields_survive(lab, build, capsys, caplog):
    rows = read_rows(REPORTED / "verl_agent.jsonl")
    rows[1]["extra_info"]["tools_kwargs"] = {"search": {"create_kwargs": {}}}
    build(write_rows(lab.folder / "agents.jsonl", rows + problems(1)), columns=[])
    assert "Nothing can run the tools of 2 rows" in caplog.text + capsys.readouterr().err
    found = {row["reward_model"]["ground_truth"]: row for row in loaded(lab, "verl", "v.parquet")}
    assert [
        (
            found[gold]["agent_name"],
            *map(found[gold]["extra_info"].get, ("need_tools_kwargs", "tools_kwargs")),
        )
        for gold in ("391", "34", "3")
    ] == [
        *(("tool_agent", True, row["extra_info"]["tools_kwargs"]) for row in rows),
        ("single_turn_agent", False, {}),
    ]


def test_images_reach_the_policy_and_the_export(lab, build):
    rows = pq.read_table(REPORTED / "trl_vlm.parquet").to_pylist()
    build(REPORTED / "trl_vlm.parquet", instruction="Box it.")
    questions = {row["image"]["bytes"]: row["prompt"][0]["content"] + "\n\nBox it." for row in rows}
    parts = [body["messages"][0]["content"] for body in sent(lab)]
    urls = {
        image["image_url"]["url"].removeprefix("data:image/png;base64,"): text["text"]
        for image, text in parts
    }
    assert {base64.b64decode(url): text for url, text in urls.items()} == questions
    assert {file.read_bytes() for file in (lab.out / "images").iterdir()} == set(questions)
    assert "base64" not in (lab.out / "prompts.jsonl").read_text()
    for format, file in FORMATS:
        exported = loaded(lab, format, file)
        assert [[image.size for image in row["images"]] for row in exported] == [[(1, 1)]] * 3
        tag = "<image>" * (format == "verl")
        assert sorted(row["prompt"][0]["content"] for row in exported) == sorted(
            tag + q for q in questions.values()
        )
    assert passband.audit(lab.out)
    with pytest.raises(PassbandError, match="has images"):
        passband.export(lab.out, format="openrlhf", out=lab.folder / "o.jsonl")
    next((lab.out / "images").iterdir()).write_bytes(png())
    assert not passband.audit(lab.out)


def test_a_mixed_set_is_trained_on_as_it_was_measured(lab, build):
    other = {
        "type": "function",
        "function": {"name": "add", "parameters": {"properties": {"a": {"type": "number"}}}},
    }
    rows = [
        {"question": "Is <image> darker than <image>?", "images": [data_url(1), data_url(2)], "answer": "1"},
        {"question": "Count the dots.", "images": [data_url(3)], "answer": "2", "tools": [other]},
        {"question": "What does it cost?", "images": [], "answer": "3", "tools": [TOOL]},
    ]
    build(write_rows(lab.folder / "mixed.jsonl", rows), system="Be brief.")

    def shown(part):
        return part["text"] if part["type"] == "text" else part["image"].getpixel((0, 0))[0]

    for file in ("t.jsonl", "t.parquet"):
        exported = sorted(loaded(lab, "trl", file), key=lambda row: row["gold"])
        prepared = [prepare_multimodal_messages(row["prompt"], images=row["images"]) for row in exported]
        assert [list(map(shown, messages[1]["content"])) for messages in prepared] == [
            ["Is ", 1, " darker than ", 2, "?"], [3, "Count the dots."], ["What does it cost?"],
        ]  # fmt: skip
        assert [row["tools"] for row in exported] == [None, [other], [TOOL]]
    assert len(passband.trl.dataset(lab.out)[0]["images"]) == len(
        exported[int(lab.bucket("prompts")[0]["gold"]) - 1]["images"]
    )
    loaded(lab, "verl", "v.parquet")
    measured = [(row["prompt"], row.get("tools")) for row in lab.bucket("prompts")]
    for source in (lab.out / "prompts.jsonl", *(lab.folder / "export" / file for _, file in FORMATS)):
        assert [(prompt.prompt, prompt.tools) for prompt in read_pools([source], Reading())] == measured


def test_trls_dataset_joins_buckets_with_different_tools_and_images(lab, build):
    other = {"type": "function", "function": {"name": "add", "description": "Adds."}}
    rows = [
        {"question": "What does it cost?", "answer": "1", "tools": [TOOL]},
        {"question": "Count the dots.", "answer": "2", "tools": [other], "image": data_url()},
    ]
    build(rows, verifier=lambda response, gold: gold == "2" or half_right(response, gold))
    first, second = passband.trl.dataset(lab.out, buckets=["prompts", "always_solved"])
    assert (first["tools"], first["images"]) == ([TOOL], [])
    assert (second["tools"], second["images"][0].size) == ([other], (2, 2))


def test_decontaminate_and_select_take_the_images_along(lab, build):
    passband.decontaminate(REPORTED / "trl_vlm.parquet", no_eval=True, out=lab.folder / "clean")
    build(lab.folder / "clean" / "kept.jsonl")
    passband.select(lab.out, "random", out=lab.folder / "chosen", keep=2)
    shutil.rmtree(lab.out / "images")
    assert passband.export(lab.folder / "chosen", format="verl", out=lab.folder / "v.parquet").rows == 2


class TextOnly:
    def generate(self, prompt, seeds):
        return [Rollout(f"Try {seed}") for seed in seeds]


@pytest.mark.parametrize("policy", ["server", "completions", "object"])
def test_a_policy_that_cannot_take_them_gets_neither(lab, build, policy):
    lab.server.vision = lab.server.tool_parser = False
    settings = {"completions": {"api": "completions"}, "object": {"policy": TextOnly(), "endpoint": None}}
    with pytest.raises(EmptySet):
        lab.build(REPORTED / "trl_vlm.parquet", REPORTED / "tools.jsonl", **settings.get(policy, {}))
    reasons = sorted(row["reason"] for row in lab.bucket("removed"))
    assert reasons == ["needs_image"] * 3 + ["needs_tools"] * 10 and not sent(lab)


def test_the_review_page_shows_the_image_and_the_tools(lab, build):
    call = calling("lookup", item="apple").messages[0]
    turns = [{"role": "user", "content": "Count."}, call, {"role": "tool", "content": "10"}]
    rows = [{"prompt": turns, "image": data_url(), "tools": [TOOL], "answer": "1", "id": "a"}]
    with pytest.raises(EmptySet):
        lab.build(write_rows(lab.folder / "one.jsonl", rows))
    with Desk(lab.out) as desk, PageState(desk, top_up=False) as state, serving(state) as address:
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        page = fetch(f"{address}?id=a").read().decode()
        assert "Tools: lookup" in page and "lookup({" in page
        assert fetch(address + re.search(r'<img class="figure" src="([^"]+)"', page)[1]).read() == png()
        with pytest.raises(OSError, match="404"):
            fetch(f"{address}image?name=provenance.json")


def test_trls_reward_takes_a_prompt_with_images():
    prompt = prepare_multimodal_messages([{"role": "user", "content": "Count."}], images=[object()])
    assert trl_reward(["\\boxed{3}"], ["3"], prompts=[prompt], images=[[object()]]) == [1.0]
