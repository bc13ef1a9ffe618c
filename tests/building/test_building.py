import asyncio
import random

import pytest

import passband
from passband import EmptySet, PassbandError, Rollout
from tests.building.lab import problems, write_rows


def test_fixed_rollouts_place_each_prompt_by_its_count(lab):
    built = lab.build(rollouts=10)
    files = lab.files()
    assert sum(map(len, files.values())) == 40
    assert {row["rollouts"] for rows in files.values() for row in rows} == {10}
    assert {row["successes"] for row in files["always_solved"]} == {10}
    assert {row["successes"] for row in files["never_solved"]} == {0}
    assert {row["successes"] for row in files["reserve"]} <= {1, 9}
    assert not any(row["confirmed"] for row in files["never_solved"])
    for row in files["prompts"]:
        gold, _ = lab.rates[row["prompt"]]
        seeds = [seed for request in lab.asked() if request.prompt == row["prompt"] for seed in request.seeds]
        solved = sum(f"{{{gold}}}" in lab.server.respond(row["prompt"], seed) for seed in seeds)
        assert 2 <= row["successes"] == solved <= 8
        assert row["interval"][0] < row["p_hat"] == solved / 10 < row["interval"][1]
    assert built.prompts == files["prompts"]


def test_no_two_samples_share_a_seed(lab):
    lab.build(rollouts=16)
    seeds = [seed for request in lab.asked() for seed in request.seeds]
    assert len(set(seeds)) == len(seeds) == 640
    assert max(seeds) < 2**31


def test_the_order_is_a_seeded_shuffle(lab):
    first = [row["id"] for row in lab.build(rollouts=8).prompts]
    second = [row["id"] for row in lab.build(rollouts=8, seed=1).prompts]
    assert first != second
    assert sorted(first) == sorted(second)


def test_rows_that_are_set_aside_cost_no_rollouts(lab, tmp_path):
    extra = [
        {"question": "Prove that there are infinitely many primes.", "answer": ""},
        {"question": "Find 1,000 / 8.", "answer": "125"},
        {"question": "Which  prime follows 89?", "answer": "97"},
        lab.rows[0],
    ]
    suite = write_rows(
        tmp_path / "suite.jsonl", [{"problem": "find $1000/8$"}, {"problem": "Which prime follows 89?"}]
    )
    built = lab.build(lab.pool, write_rows(tmp_path / "more.jsonl", extra), eval=suite, rollouts=4)
    removed = lab.bucket("removed")
    assert [row["reason"] for row in removed] == ["unverifiable", "normalized", "exact", "duplicate"]
    assert removed[1]["match"]["suite"] == "suite"
    assert not any(row["question"] in request.prompt for row in extra[:3] for request in lab.server.log)
    assert sum(len(request.seeds) for request in lab.asked()) == 160
    counts = built.counts
    assert (counts.read, counts.screened, counts.decontaminated, counts.deduplicated) == (44, 43, 41, 40)
    assert passband.audit(lab.out)


def test_a_prompt_that_the_server_finds_too_long_is_set_aside_once(lab):
    lab.server.context = 200
    long = lab.add_pool(
        "long", [{"question": "A crate holds " + "plums and " * 200 + "how many?", "answer": "3"}]
    )
    lab.build(lab.pool, long, rollouts=4)
    assert [row["reason"] for row in lab.bucket("removed")] == ["too_long"]
    requests = lab.server.requests
    lab.build(lab.pool, long, rollouts=4)
    assert lab.server.requests == requests
    assert passband.audit(lab.out)


def test_the_messages_that_are_sent_are_the_ones_in_the_set(lab):
    example = {"prompt": "What is 1 + 1?", "response": r"\boxed{2}"}
    built = lab.build(
        rollouts=4, system="Be brief.", instruction=r"{prompt} Use \boxed{}.", examples=[example]
    )
    messages = built.prompts[0]["prompt"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    assert messages[1]["content"] == r"What is 1 + 1? Use \boxed{}."
    assert messages in [request.body["messages"] for request in lab.asked()]


def test_a_base_model_gets_and_exports_plain_text(lab):
    built = lab.build(rollouts=4, api="completions", instruction="Q: {prompt}\nA:")
    assert built.prompts[0]["prompt"].startswith("Q: A crate")
    assert built.prompts[0]["prompt"] in [request.body["prompt"] for request in lab.asked()]


def test_an_example_that_is_an_eval_item_is_refused(lab):
    item = "A baker sells 17 loaves a day. How many loaves does she sell in a fortnight?"
    with pytest.raises(PassbandError, match="Example 1"):
        lab.build(eval=[{"question": item}], examples=[{"prompt": item, "response": "238"}])
    with pytest.raises(PassbandError, match="response of example 1 holds item"):
        lab.build(eval=[{"question": item}], examples=[{"prompt": "Set a sum.", "response": f"Try: {item}"}])
    assert not lab.server.completions


def test_a_row_that_an_example_gives_away_is_set_aside(lab):
    lab.build(rollouts=4, examples=[{"prompt": lab.rows[0]["question"], "response": "3"}])
    assert [row["reason"] for row in lab.bucket("removed")] == ["example"]


def test_source_columns_are_carried_and_never_overwrite_measurements(lab):
    rows = [row | {"level": 3, "p_hat": 7, "source": "quiz"} for row in lab.rows]
    row = lab.build(rows, rollouts=4).prompts[0]
    assert (row["level"], row["source_p_hat"], row["source"]) == (3, 7, "quiz")
    assert row["p_hat"] < 1
    assert "source_p_hat" not in lab.build(rows, rollouts=4, columns=["level"]).prompts[0]


def test_truncated_rollouts_are_unsolved_and_tallied_apart(lab):
    cut = lab.rows[0]
    usual = lab.server.respond
    draft = Rollout(f"<think>So \\boxed{{{cut['answer']}}}, but wait", 50, truncated=True)
    lab.server.respond = lambda prompt, seed: draft if prompt == cut["question"] else usual(prompt, seed)
    lab.build(rollouts=4, max_tokens=50)
    (row,) = (row for row in lab.bucket("never_solved") if row["prompt"] == cut["question"])
    assert row["truncated"] == 4


def test_a_build_that_is_mostly_cut_off_stops_early(lab):
    lab.server.respond = lambda prompt, seed: Rollout(f"<think>Let me see, {seed}", 50, truncated=True)
    pool = lab.add_pool("big", problems(400))
    with pytest.raises(PassbandError, match="truncated at --max-tokens 50"):
        lab.build(pool, rollouts=16, max_tokens=50, concurrency=32)
    assert lab.server.completions < 400
    with pytest.raises(EmptySet, match="100% of rollouts were cut off"):
        lab.build(rollouts=2, max_tokens=50, max_truncated=1)


@pytest.mark.parametrize(("rate", "meaning"), [(0, "too hard"), (1, "too easy")])
def test_an_empty_result_writes_no_set_and_says_why(lab, rate, meaning):
    lab.build(rollouts=4)
    lab.rates.update({text: (gold, rate) for text, (gold, _) in lab.rates.items()})
    with pytest.raises(EmptySet, match=meaning):
        lab.build(rollouts=4, checkpoint="run-7/step-200")
    assert not (lab.out / "prompts.jsonl").exists()
    assert len(list(lab.out.glob("history/*/prompts.jsonl"))) == 1
    assert passband.audit(lab.out)


def test_a_pool_with_nothing_to_measure_says_so(lab):
    with pytest.raises(EmptySet, match="set aside before"):
        lab.build(eval=lab.pool)
    assert not lab.server.completions
    assert passband.audit(lab.out)


def test_a_sample_projects_the_build_and_its_rollouts_are_reused(lab):
    sampled = lab.build(rollouts=8, sample=10)
    assert sampled.projection.rollouts.value == 320
    assert not (lab.out / "prompts.jsonl").exists()
    assert lab.build(rollouts=8).cost.rollouts == 240


def test_keep_stops_at_exactly_that_many(lab):
    built = lab.build(lab.add_pool("big", problems(600)), keep=25)
    assert len(built.prompts) == 25
    assert "fixed would take" not in str(built)
    assert any(row["reason"] == "not_measured" and "p_hat" not in row for row in lab.bucket("reserve"))
    assert passband.audit(lab.out)


def test_a_pool_that_cannot_supply_keep_says_so(lab):
    assert "short of --keep 39" in str(lab.build(keep=39))


def test_a_policy_of_ones_own_works_inside_a_running_event_loop(lab):
    class Coin:
        def generate(self, prompt, seeds):
            gold, _ = lab.rates.get(prompt[-1]["content"], ("0", 0))
            return [Rollout(f"{seed}\n#### {random.Random(seed).choice([gold, -1])}", 3) for seed in seeds]

    async def notebook_cell():
        return lab.build(policy=Coin(), endpoint=None, rollouts=16)

    assert len(asyncio.run(notebook_cell()).prompts) > 35


def test_the_command_prints_the_summary_and_keeps_notes_off_stdout(lab, passband_command):
    done = passband_command(*lab.arguments(rollouts=4))
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[:2] == ["read", "40"]
    assert "Measuring 40 prompts" in done.stderr
