"""Each sample in `published/` is made up, in a published pool's layout. Its responses are model-labelled."""

import base64
import json
import os
import pickle
import zlib
from pathlib import Path

import pytest

import passband
from passband.building.screening import forecast
from passband.types import Rollout
from passband.verifiers import Judge
from passband.verifiers.rewards import trl_reward
from tests.building.lab import read_rows
from tests.pools.reading import read
from tests.sandbox import need_sandbox

SAMPLES = Path(__file__).with_name("published")
NOTES = [json.loads(line) for line in SAMPLES.with_suffix(".jsonl").read_text().splitlines()]
ASKED = [{"role": "user", "content": "Well?"}]


def solves(prompt, response):
    if prompt.verifier == "code":
        need_sandbox()
    with Judge() as judge:
        return judge.judge(prompt, Rollout(response)).solved


def program(source):
    return f"```python\n{source}\n```"


def verl_row(data_source, gold, **extra_info):
    row = {"data_source": data_source, "prompt": ASKED, "reward_model": {"ground_truth": gold}}
    return row | {"extra_info": extra_info}


def test_every_sample_has_a_note():
    assert sorted(note["file"] for note in NOTES) == sorted(path.name for path in SAMPLES.iterdir())


@pytest.mark.parametrize("note", NOTES, ids=lambda note: note["file"])
def test_a_published_layout_is_judged_rightly_without_flags(note):
    with passband.inspect(SAMPLES / note["file"]) as pool, Judge() as judge:
        if any(prompt.verifier == "code" for prompt in pool):
            need_sandbox()
        assert solves(pool[0], note["solves_first_row"])
        assert not solves(pool[0], note["fails_first_row"])
        removed, refusal = forecast(pool, judge)
    expected = {int(position): cause for position, cause in note.get("set_aside", {}).items()}
    assert (refusal, removed.keys()) == (None, expected.keys())
    assert all(cause in removed[position].detail for position, cause in expected.items())


def test_each_of_dolcis_rows_gets_the_verifier_that_it_names():
    rows = read(SAMPLES / "dolci.jsonl")
    assert [row.verifier for row in rows] == [None, *["constraints"] * 2, *["code"] * 4, *["judge"] * 3]
    assert not any("user: " in row.text for row in rows)
    assert solves(rows[1], "the moon pulls on the sea and the water rises twice a day.")
    assert solves(rows[3], program("def add(a, b): return a + b"))
    for row in rows[4:7]:
        assert solves(row, program("print(sum(map(int, input().split())))"))
        assert not solves(row, program("print(0)"))


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        (
            "user: Hi\nassistant: Hello\nuser: 1+1?",
            [("user", "Hi"), ("assistant", "Hello"), ("user", "1+1?")],
        ),
        ("system: Be brief.\nuser: 1+1?", [("system", "Be brief."), ("user", "1+1?")]),
        ("user: Go on:\nuser: Hi", [("user", "Go on:\nuser: Hi")]),
        ("user: Fix this:\nassistant: 3", [("user", "Fix this:\nassistant: 3")]),
    ],
)
def test_roles_written_in_the_text_become_messages_where_they_alternate(text, turns):
    [found] = read([{"prompt": text, "ground_truth": ["2"], "dataset": ["math"]}])
    assert [(message["role"], message["content"]) for message in found.prompt] == turns


def test_a_packed_gold_is_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    packed = base64.b64encode(zlib.compress(pickle.dumps(Trap()))).decode()
    [found] = read([{"prompt": "user: Add.", "ground_truth": [packed], "dataset": ["other"]}])
    assert "packed data" in Judge().screen(found).detail
    assert not (tmp_path / "ran").exists()


WORDS = "length_constraints:number_words"


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Well?", "instruction_id_list": [WORDS], "kwargs": [{"num_words": 5.0, "letter": None}]},
        {
            "prompt": "Well?",
            "instruction_id_list": repr([WORDS]),
            "kwargs": '[{"num_words": 5}]',
            "response": "Hi",
        },
        {"prompt": "Well?", "answer": repr([{"instruction_id": [WORDS], "kwargs": [{"num_words": 5}]}])},
        {
            "prompt": "Well?",
            "answer": repr([json.dumps({"instruction_id": [WORDS], "kwargs": [{"num_words": 5}]})]),
        },
        {
            "messages": ASKED,
            "dataset": "ifeval",
            "ground_truth": json.dumps({"func_name": WORDS, "num_words": 5}),
        },
        verl_row("ood__ifeval", [{"num_words": 5, "letter": None}], instruction_id_list=[WORDS]),
    ],
)
def test_rules_in_any_spelling_become_one_gold(row):
    [found] = read([row])
    assert found.verifier == "constraints"
    assert found.gold == json.dumps({"instruction_id_list": [WORDS], "kwargs": [{"num_words": 5}]})


@pytest.mark.parametrize(
    ("row", "name"),
    [
        (verl_row("logic__ordering_puzzle_dataset", ["hen", "fox"]), "logic__ordering_puzzle_dataset"),
        (verl_row("simulation__barc", [[1, 2], [3, 4]]), "simulation__barc"),
        ({"prompt": "user: Who?", "ground_truth": ["Ann"], "dataset": ["string_f1"]}, "string_f1"),
        (
            {"prompt": "user: Sum?", "ground_truth": ["2", "9"], "dataset": ["math", "max_length"]},
            "math, max_length",
        ),
        (
            {"question": "Fill it.", "answer": "12", "info": '{"task": "sudoku", "game_data_str": "{}"}'},
            "sudoku",
        ),
    ],
)
def test_a_row_that_its_source_checks_in_its_own_way_is_set_aside_by_that_name(row, name):
    [found] = read([row])
    assert f"`{name}`" in Judge().screen(found).detail


@pytest.mark.parametrize(
    ("fields", "gold"),
    [
        ({"answer": {"value": "Prague", "aliases": ["Praha"], "type": "city"}}, '["Prague", "Praha"]'),
        ({"answers": {"text": ["Prague"], "answer_start": [4]}}, "Prague"),
        ({"answer": {"target": "5", "numbers": None}}, "5"),
        ({"answer": {"value": 5, "modulus": 7}}, '{"value": 5, "modulus": 7}'),
        ({"answer": ["2", "3"]}, "2, 3"),
        ({"golden_answers": ["1972", "1973"]}, '["1972", "1973"]'),
    ],
)
def test_a_gold_loses_no_field_that_decides_what_is_right(fields, gold):
    assert read([{"question": "Well?", **fields}])[0].gold == gold


@pytest.mark.parametrize("label", [["A", "C"], "AC", "A C", "C,A"])
def test_several_right_letters_keep_their_options(label):
    [found] = read([{"question": "Metals?", "options": ["(A)tin", "(B)neon", "(C)lead"], "label": label}])
    assert (found.prompt, found.gold) == ("Metals?\nA) tin\nB) neon\nC) lead", "A, C")
    assert solves(found, r"\boxed{AC}")
    assert not solves(found, r"\boxed{C}")


def test_options_that_a_prompt_lists_are_not_added_again():
    assert read(SAMPLES / "nemo_gym_mcqa.jsonl")[0].text.count("neon") == 1


def test_leetcodes_first_releases_keep_the_problem_under_meta():
    row = json.loads((SAMPLES / "leetcodedataset.jsonl").read_text().splitlines()[0])
    old = {key: row[key] for key in ("prompt", "completion", "entry_point", "test")}
    [found] = read([old | {"meta": {"query": row["query"]}}])
    assert (found.prompt, found.gold) == (row["query"], read([row])[0].gold)
    assert found.gold.startswith(row["prompt"])


PRELUDE = """from typing import *
from math import *
inf = float('inf')

class ListNode:
    def __init__(self, val=0, next=None):
        self.val, self.next = val, next

def list_node(values):
    return ListNode(values[0], list_node(values[1:])) if values else None

def is_same_list(a, b):
    return a.val == b.val and is_same_list(a.next, b.next) if a and b else not a and not b
"""
CHECK = (
    "def check(candidate):\n    assert is_same_list(candidate(head = list_node([1, 2])), list_node([2]))\n"
)
ENTRY = "Solution().rest"


@pytest.mark.parametrize(
    "row",
    [
        {"query": "Drop the head.", "prompt": PRELUDE, "test": CHECK, "entry_point": ENTRY, "completion": ""},
        verl_row(
            "codegen__leetcode2k", json.dumps({"functional": f"{CHECK}\ncheck({ENTRY})"}), prefix=PRELUDE
        ),
        verl_row(
            "train-code", json.dumps({"import_prefix": PRELUDE, "test_code": CHECK, "entry_point": ENTRY})
        ),
    ],
    ids=["LeetCodeDataset", "Guru", "Skywork-OR1"],
)
def test_leetcodes_tests_get_their_helpers_wherever_a_pool_keeps_them(row):
    [found] = read([row])
    method = "class Solution:\n    def rest(self, head: Optional[ListNode]):\n        return head"
    assert solves(found, program(f"{method}.next"))
    assert not solves(found, program(method))


def test_puzzles_without_a_prompt_are_given_one():
    [countdown] = read([{"target": 49, "nums": [4, 9, 13]}])
    assert "[4, 9, 13]" in countdown.prompt
    assert solves(countdown, "<answer>4 * 9 + 13</answer>")
    assert not solves(countdown, "<answer>49</answer>")
    [knights] = read(
        [{"quiz": "Who is Tam?", "solution": [True], "solution_text_format": "(1) Tam is a knight"}]
    )
    assert knights.prompt.startswith("Who is Tam?")
    assert solves(knights, "<answer>(1) Tam is a knight</answer>")


def test_a_problems_own_checker_travels_with_its_cases():
    row = {"description": "Any divisor.", "input_format": "n", "output_format": "d", "examples": []}
    row |= {"official_tests": [{"input": "4", "output": "2"}], "generated_checker": "print(1)"}
    checked, talking = read([row | {"interaction_format": None}, row | {"interaction_format": "Ask."}])
    assert json.loads(checked.gold) == {"inputs": ["4"], "outputs": ["2"], "checker": "print(1)"}
    assert json.loads(talking.gold)["interactive"] is True
    assert "Input\nn\n\nOutput\nd" in checked.prompt


def test_published_pools_are_built_and_rewarded_without_flags(lab):
    need_sandbox()
    right = {"[4, 9, 13]": "<answer>4 * 9 + 13</answer>", "48 pears": r"\boxed{72}"}
    lab.server.respond = lambda text, seed: next(
        (answer for cue, answer in right.items() if cue in text and seed % 2), f"<answer>49</answer> {seed}"
    )
    lab.build(SAMPLES / "tinyzero_countdown.parquet", SAMPLES / "dolci.jsonl")
    assert [row["id"] for row in lab.bucket("removed")] == ["c5", "c6", "c7"]
    assert passband.audit(lab.out)
    passband.export(lab.out, format="trl", out=lab.folder / "train.jsonl")
    rows = read_rows(lab.folder / "train.jsonl")
    assert sorted(row["verifier"] for row in rows) == ["countdown", "math"]
    for row in rows:
        answer = next(answer for cue, answer in right.items() if cue in str(row["prompt"]))
        assert trl_reward([answer, "<answer>49</answer>"], **{key: [row[key]] * 2 for key in row}) == [1, 0]
