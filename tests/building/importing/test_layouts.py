import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import passband
from passband.building.importing.layouts import reader
from passband.errors import PassbandError
from passband.pools.values import BadRow
from passband.types import Rollout
from tests.building.importing.bench import Bench
from tests.building.lab import write_rows

MODEL, INSTRUCTION = "lab/model", "Box the answer."


def user(text):
    return [{"role": "user", "content": text}]


def reply(text, **more):
    return {"role": "assistant", "content": text, **more}


def answer(texts, model=MODEL, ending="stop"):
    choices = [{"index": i, "message": reply(text), "finish_reason": ending} for i, text in enumerate(texts)]
    return {"model": model, "choices": choices, "usage": {"completion_tokens": 9 * len(texts)}}


def batch(id, body):
    return {
        "id": "batch_req_1",
        "custom_id": id,
        "response": {"status_code": 200, "body": body},
        "error": None,
    }


def episode(question, *replies, ending="stop", ok=True):
    nodes = [{"message": user(question)[0]}, *({"message": m, "sampled": True} for m in replies)]
    call = {"model": MODEL, "finish_reason": ending, "usage": {"completion_tokens": 9}}
    trace = {
        "version": 1,
        "nodes": nodes,
        "calls": [call],
        "rewards": {"format": {"score": 1.0, "weight": 1.0}},
    }
    return {
        "id": "e1",
        "task": {"key": "k", "data": {"idx": 0, "prompt": question}},
        "ok": ok,
        "traces": [trace],
    }


def gym(question, text, *before, **more):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    response = {"model": MODEL, "output": [*before, message], "usage": {"output_tokens": 9}, **more}
    return {"responses_create_params": {"input": user(question), "temperature": None}, "response": response}


LAYOUTS = {
    "by question": lambda row, texts: [{"Question": row["question"], "Completion": text} for text in texts],
    "framed": lambda row, texts: [
        {"prompt": user(f"{row['question']}\n\n{INSTRUCTION}"), "completion": [reply(text)]} for text in texts
    ],
    "chats": lambda row, texts: [{"messages": [*user(row["question"]), reply(text)]} for text in texts],
    "other ids": lambda row, texts: [
        {"id": "q0", "prompt": row["question"], "output": text} for text in texts
    ],
    "prompt ids": lambda row, texts: [
        {"id": "q0", "prompt_id": row["id"], "response": text} for text in texts
    ],
    "open-r1": lambda row, texts: [
        {"uuid": "u", "problem": row["question"], "generations": texts, "finish_reasons": None}
        | {"is_reasoning_complete": [True] * len(texts), "messages": [*user("x"), reply("y")]}
    ],
    "Dolci": lambda row, texts: [
        {
            "custom_id": "c",
            "id": None,
            "prompt": f"user: {row['question']}",
            "outputs": texts,
            "model": "gpt-4",
        }
        | {"total_rollouts": len(texts), "total_correct_rollouts": float(sum("-" not in t for t in texts))}
    ],
    "batch": lambda row, texts: [
        batch(f"{row['id']}-0", answer(texts[:1], "/models/lab/model")),
        batch(row["id"], answer(texts[1:], "model-2025-04-14")),
        {"custom_id": f"{row['id']}-2", "response": None, "error": {"code": "batch_expired"}},
    ],
    "vf-eval": lambda row, texts: [
        *(episode(row["question"], reply(text)) for text in texts),
        episode(row["question"], reply("Lost"), ok=False),
    ],
    "NeMo Gym": lambda row, texts: [gym(row["question"], text) for text in texts],
}


def holds_them_all(bench, file, **settings):
    bench.build(file, rollouts=4, **settings)
    stored = {id: sorted(texts) for id, texts in bench.stored().items()}
    return stored == {row["id"]: sorted(bench.texts(row, 4)) for row in bench.rows} and not bench.drawn


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read_without_flags(tmp_path, layout):
    bench = Bench(tmp_path)
    rows = [made for row in bench.rows for made in LAYOUTS[layout](row, bench.texts(row, 4))]
    assert holds_them_all(bench, bench.file(rows), instruction=INSTRUCTION)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_lists_are_read_from_other_file_formats(tmp_path, suffix):
    bench, path = Bench(tmp_path), tmp_path / "shards" / f"made.{suffix}"
    rows = [{"id": row["id"], "generations": bench.texts(row, 4)} for row in bench.rows]
    path.parent.mkdir()
    if suffix == "csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    elif suffix == "json":
        path.write_text(json.dumps(rows, indent=1))
    else:
        pq.write_table(pa.Table.from_pylist(rows), path)
    assert holds_them_all(bench, path.parent)


THOUGHT = {"type": "reasoning", "summary": [{"text": "Hm"}]}


@pytest.mark.parametrize(
    ("row", "rollouts"),
    [
        (
            {"id": 1, "generations": ["a", "b", None, "d"], "finish_reasons": ["stop", "length", None, "abort"]},
            [Rollout("a"), Rollout("b", 0, True), None, None],
        ),
        (
            {"id": 1, "generations": ["a"], "is_reasoning_complete": [False]}
            | {"api_metadata": [{"completion_tokens": 7}]},
            [Rollout("a", 7, True)],
        ),
        ({"id": 1, "response": "a", "truncated": "TRUE", "tokens": "12"}, [Rollout("a", 12, True)]),
        ({"id": 1, "response": "a", "reasoning_content": "Hm"}, [Rollout("<think>Hm</think>a")]),
        ({"id": 1, "response": 42}, [Rollout("42")]),
        ({"id": 1, "response": ""}, [None]),
        ({"id": 1, "response": "", "finish_reason": "stop"}, [Rollout("")]),
        ({"id": 1, "response": "Sorry", "error": "timeout"}, [None]),
        (batch("1", answer(["a"], ending="length")), [Rollout("a", 9, True)]),
        (episode("Q", reply("a", reasoning_content="Hm"), ending="length"), [Rollout("<think>Hm</think>a", 9, True)]),
        (gym("Q", "a", THOUGHT), [Rollout("<think>Hm</think>a", 9)]),
        (gym("Q", "a", incomplete_details={"reason": "max_output_tokens"}), [Rollout("a", 9, True)]),
        (gym("Q", "a", status="failed"), [None]),
    ],
)  # fmt: skip
def test_cut_off_and_failed_rollouts_are_told_from_finished_ones(row, rollouts):
    assert list(reader([])(row).rollouts) == rollouts


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": 1, "response": "a", "finish_reason": "why"}, "finish reason 'why'"),
        ({"id": 1, "generations": ["a", "b"], "finish_reasons": ["stop"]}, "2 generations"),
        ({"id": 1, "successes": 0.5, "rollouts": 4}, "whole number"),
        ({"custom_id": "1", "method": "POST", "body": {}}, "request"),
        ({"response": "a"}, "no column holds an id"),
    ],
)
def test_what_is_not_understood_is_refused(row, message):
    with pytest.raises(BadRow, match=message):
        reader([])(row)


def test_texts_that_are_only_some_of_a_rows_rollouts_give_way_to_its_counts():
    row = reader([])({"id": 1, "outputs": ["a"], "total_rollouts": 8, "total_correct_rollouts": 3.0})
    assert (row.rollouts, row.successes, row.counted) == ((), 3, 8)


def test_an_episode_cannot_stand_for_one_reply(tmp_path):
    bench = Bench(tmp_path)
    with pytest.raises(PassbandError, match="several turns"):
        bench.build(bench.file([episode(bench.rows[0]["question"], reply("a"), reply("b"))]))


def test_the_builds_limit_cuts_longer_rollouts_and_a_lower_one_is_refused(tmp_path):
    bench = Bench(tmp_path)
    bench.build(
        bench.file(row | {"tokens": 99 if row["id"] == "q6" else 9} for row in bench.responses(16)),
        max_tokens=50,
    )
    assert {id: row["truncated"] for id, row in bench.measured().items() if row["truncated"]} == {"q6": 16}
    cut = gym(bench.rows[0]["question"], "a", status="incomplete")
    cut["responses_create_params"]["max_output_tokens"] = 20
    with pytest.raises(PassbandError, match="--max-tokens 20"):
        bench.build(bench.file([cut]), max_tokens=50)


def test_rows_of_removed_prompts_are_counted_apart_and_a_copys_serve_its_original(tmp_path):
    bench = Bench(tmp_path)
    write_rows(
        bench.pool, [*bench.rows, bench.rows[0] | {"id": "copy"}, {"id": "no gold", "question": "Why?"}]
    )
    more = [{"id": id, "response": "Unsure."} for id in ("copy", "no gold")]
    (record,) = bench.build(bench.file(bench.responses(16) + more)).provenance.imports
    assert (record.removed, record.unmatched) == (1, 0)
    assert "Unsure." in bench.stored()["q0"]
    assert passband.audit(bench.out)
