import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from passband.pools import Pool, read_pools
from passband.recipe import Reading
from passband.types import Prompt
from tests.pools.reading import read, write_jsonl

ROWS = [{"question": f"What is {n} + 1?", "answer": n + 1} for n in range(3)]


def ids(*sources):
    return [prompt.id for prompt in read(*sources)]


@pytest.mark.parametrize(
    "numbered",
    [lambda n: {"idx": n}, lambda n: {"Unnamed: 0": str(n)}, lambda n: {"extra_info": {"index": 0}}],
)
def test_a_row_number_is_not_an_id(numbered):
    assert ids([{**row, **numbered(n)} for n, row in enumerate(ROWS)]) == ids(ROWS)


def test_a_sources_own_ids_are_kept_and_later_claims_get_a_suffix():
    own = [7, "007", "x", "x", "x~2", "x", None]
    found = ids([{"id": each, **ROWS[0]} for each in own])
    assert found == ["7", "007", "x", "x~2", "x~2~2", "x~3", ids(ROWS)[0]]


def test_ids_do_not_move_with_golds_order_or_a_further_pool():
    before = ids(ROWS)
    assert ids([{**row, "answer": 0} for row in ROWS]) == before
    assert ids(ROWS[::-1]) == before[::-1]
    assert ids(ROWS, ROWS) == before + [f"{each}~2" for each in before]


def test_one_prompt_may_repeat_many_times():
    assert len(set(ids(ROWS[:1] * 30_000))) == 30_000


def test_sources_with_one_file_name_get_distinct_names(tmp_path):
    first, second = (write_jsonl(tmp_path / folder / "train.jsonl", ROWS) for folder in "ab")
    origins = read_pools([first, second, second], Reading()).origins
    assert [origin.name for origin in origins] == ["train", "b/train", "b/train~2"]


def test_a_pool_gives_its_prompts_back_by_any_route():
    prompts = [Prompt(str(n), "é\n\u2028" * n, "1", "p", None, "math", {"n": [n]}) for n in range(1, 900)]
    with Pool.of(prompts) as pool, ThreadPoolExecutor(4) as threads:
        assert list(pool) == list(threads.map(pool.__getitem__, range(len(pool)))) == prompts
        assert list(pool.view(np.array([5, 2, 800]))[1:]) == [prompts[2], prompts[800]]
        assert pool[-1] == prompts[-1]
        with pytest.raises(IndexError):
            pool[len(prompts)]


def test_inspect_shows_the_mapping_and_prints_rows(tmp_path, passband_command):
    path = write_jsonl(
        tmp_path / "pool.jsonl", [{"Frage": "Eins\x1b[2J?", "answer": "007"}, {"Frage": "Zwei?"}]
    )
    refused = passband_command("inspect", path)
    assert refused.returncode == 1
    assert "--prompt-column" in refused.stderr
    assert "Traceback" not in refused.stderr
    shown = passband_command("inspect", path, "--prompt-column", "Frage").stdout
    assert "prompt    Frage" in shown
    assert "1 to set aside: the gold is empty" in shown
    assert "\x1b" not in shown
    lines = passband_command("inspect", f"{path}::prompt=Frage", "--jsonl").stdout.splitlines()
    assert [(list(row), row["gold"]) for row in map(json.loads, lines)] == [
        (["id", "prompt", "gold", "verifier"], gold) for gold in ("007", "")
    ]


def test_inspect_shows_verifiers_and_all_that_a_build_would_set_aside(tmp_path, passband_command):
    golds = {"a": "2", "b": "2", "c": '{"rows": [1]}'}
    rows = [{"id": name, "question": f"What makes {gold}?", "answer": gold} for name, gold in golds.items()]
    path = write_jsonl(tmp_path / "pool.jsonl", rows)
    shown = passband_command("inspect", path).stdout
    assert "verifiers math 2, none 1" in shown
    assert "1 to set aside: the gold looks like an object" in shown
    assert "1 to set aside: repeats an earlier row (duplicate; see row b)" in shown
    lines = passband_command("inspect", path, "--set-aside", "--verifier", "exact").stdout.splitlines()
    assert [(row["id"], row["verifier"], row["reason"]) for row in map(json.loads, lines)] == [
        ("b", "exact", "duplicate")
    ]
