"""Each pool's own domain, framing, verifier and token limit."""

import json
import re

import pyarrow.parquet as pq
import pytest

import passband
from passband import PassbandError, Source
from passband.cli import main
from passband.reviewing import Desk
from passband.reviewing.top_ups import TopUps
from passband.verifiers.rewards import make_trl_reward
from testbed.server import by_pass_rate
from tests.building.lab import problems, read_rows, write_rows

BOX = r"Put your answer in \boxed{}."


@pytest.fixture
def other(lab):
    return lab.add_pool("other", problems(12, start=100))


def placed(lab, pool):
    return [
        row for name, rows in lab.files().items() if name != "removed" for row in rows if row["pool"] == pool
    ]


def test_a_rows_domain_is_its_pool_a_name_or_a_column(lab, other):
    rows = [
        {**row, "meta": {"area": area}} for row, area in zip(problems(3, 200), ["x", "y", None], strict=True)
    ]
    third = lab.add_pool("third", rows)
    lab.build(lab.pool, f"{other}::domain=sums", f"{third}::domain-column=meta.area", rollouts=2)
    assert [{row["domain"] for row in placed(lab, pool)} for pool in ("pool", "other", "third")] == [
        {"pool"},
        {"sums"},
        {"x", "y"},
    ]
    assert [row["reason"] for row in lab.bucket("removed")] == ["no_domain"]
    assert passband.audit(lab.out)


def test_a_missing_domain_column_is_refused(lab):
    with pytest.raises(PassbandError, match="no column 'area' to take the domain from"):
        lab.build(domain_column="area")
    assert not lab.asked()


def test_a_sources_column_named_domain_is_kept(lab):
    lab.build(lab.add_pool("omni", [{**row, "domain": "algebra"} for row in problems(8, 200)]), rollouts=4)
    assert {(row["domain"], row["source_domain"]) for row in placed(lab, "omni")} == {("omni", "algebra")}


def test_a_pool_has_its_own_framing_or_none(lab, other):
    third = lab.add_pool("third", problems(6, 200))
    example = {"prompt": "What is 2 and 2?", "response": "4"}
    own = Source(path=third, instruction="Be brief.", system="You count.", examples=[example])
    lab.build(
        lab.pool, f"{other}::instruction=none::system=none", own, instruction=BOX, system="Hi.", rollouts=2
    )
    for row in placed(lab, "pool"):
        assert row["prompt"][0]["content"] == "Hi." and row["prompt"][1]["content"].endswith(BOX)
    assert all(row["prompt"].endswith("How many is that?") for row in placed(lab, "other"))
    for row in placed(lab, "third"):
        texts = [message["content"] for message in row["prompt"]]
        assert texts[:3] == ["You count.", "What is 2 and 2?\n\nBe brief.", "4"] and texts[3].endswith(
            "brief."
        )
    assert passband.audit(lab.out)


def test_a_pools_verifier_goes_before_the_recipes(lab, other, tmp_path):
    third = lab.add_pool("third", problems(6, 200))
    (tmp_path / "mine.py").write_text("def yes(response, gold):\n    return True\n")
    mine = f"{tmp_path}/mine.py:yes"
    lab.build(
        lab.pool,
        f"{other}::verifier={mine}",
        f"{third}::verifier=none",
        verifier="exact",
        rollouts=4,
        band=(0, 1),
    )
    named = [{row.get("verifier") for row in placed(lab, pool)} for pool in ("pool", "other", "third")]
    assert named == [{"exact"}, {mine}, {None}]
    assert all(row["successes"] == 4 for row in placed(lab, "other"))
    assert set(lab.provenance()["verifier"]["value"]["names"]) == {"exact", "math", mine}
    assert passband.audit(lab.out, verifier=mine)


def test_a_recipe_file_gives_a_pool_its_settings(lab, other):
    recipe = lab.folder / "recipe.toml"
    recipe.write_text(
        f"instruction = '{BOX}'\n[[pools]]\npath = 'pool.jsonl'\n"
        "[[pools]]\npath = 'other.jsonl'\ninstruction = ''\ndomain = 'sums'\n"
    )
    passband.build(config=recipe, **lab.settings(rollouts=2))
    first = lab.files()
    assert {(row["domain"], type(row["prompt"])) for row in placed(lab, "other")} == {("sums", str)}
    assert passband.build(config=lab.out).cost.rollouts == 0
    assert lab.files() == first


def test_a_pools_instruction_may_not_quote_an_eval_item(lab):
    item = (
        "A train leaves the northern station at noon and travels sixty miles each hour. When does it arrive?"
    )
    suite = write_rows(lab.folder / "suite.jsonl", [{"question": item}])
    with pytest.raises(PassbandError, match="::instruction holds item"):
        lab.build(f"{lab.pool}::instruction=For example: {item}", eval=suite, matcher="plain")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("verifier=maths", "is not one of"),
        ("verifier=judge", "--judge-model"),
        ("max_tokens=lots", "max_tokens"),
        ("max_tokens=-1", "max_tokens"),
        ("examples=two", "give JSON"),
        ("domain=a::domain_column=b", "either domain"),
        ("instructions=Be brief.", "no such setting"),
    ],
)
def test_a_bad_option_is_refused(lab, option, message):
    with pytest.raises(PassbandError, match=message):
        lab.build(f"{lab.pool}::{option}")


def test_a_suite_takes_none_of_them(lab, other):
    with pytest.raises(PassbandError, match="only a pool takes instruction"):
        lab.build(eval=f"{other}::instruction=Be brief.")


def limits_sent(lab, pool):
    questions = tuple(row["prompt"] for row in placed(lab, pool))
    return {r.body.get("max_tokens") for r in lab.asked() if any(text in r.prompt for text in questions)}


def test_a_pools_token_limit_is_sent_and_is_part_of_its_key(lab, other):
    lab.build(lab.pool, f"{other}::max_tokens=300", max_tokens=100, rollouts=2)
    assert (limits_sent(lab, "pool"), limits_sent(lab, "other")) == ({100}, {300})
    assert {row.get("max_tokens") for row in placed(lab, "other")} == {300}
    assert passband.audit(lab.out)
    with passband.Folder(lab.out) as folder:
        assert all(len(folder.stored(row)) == 2 for row in placed(lab, "other"))
    assert lab.build(other, max_tokens=300, rollouts=2).cost.rollouts == 0
    assert lab.build(lab.pool, f"{other}::max_tokens=300", max_tokens=100, rollouts=3).cost.rollouts == 52


def test_a_pool_may_have_no_limit(lab, other):
    lab.server.respond = by_pass_rate(lab.rates, length=800)
    lab.build(lab.pool, f"{other}::max_tokens=none", max_tokens=20, max_truncated=1, rollouts=4)
    assert all(row["truncated"] == 4 for row in placed(lab, "pool"))
    assert not any(row["truncated"] for row in placed(lab, "other"))
    assert passband.audit(lab.out)


def test_a_pool_that_is_cut_off_at_its_own_limit_stops_the_build(lab, other):
    lab.server.respond = by_pass_rate(lab.rates, length=800)
    with pytest.raises(PassbandError, match="of other were truncated at that pool's max_tokens 20"):
        lab.build(lab.pool, f"{other}::max_tokens=20", rollouts=4)


def test_a_pools_limit_must_fit_the_context(lab, other):
    with pytest.raises(PassbandError, match="::max_tokens 40000 leaves no room"):
        lab.build(lab.pool, f"{other}::max_tokens=40000")
    lab.build(lab.pool, f"{other}::max_tokens=32760", max_tokens=100, rollouts=4)
    assert {(row["pool"], row["reason"]) for row in lab.bucket("removed")} == {("other", "too_long")}


def test_your_own_policy_is_told_the_limit_and_held_to_it(lab, other):
    told = set()

    class Wordy:
        def generate(self, prompt, seeds, max_tokens="not told"):
            told.add(max_tokens)
            return [passband.Rollout(lab.server.respond(prompt[-1]["content"], seed), 50) for seed in seeds]

    lab.build(lab.pool, f"{other}::max_tokens=30", policy=Wordy(), endpoint=None, max_truncated=1, rollouts=4)
    assert told == {"not told", 30}
    assert all(row["truncated"] == 4 for row in placed(lab, "other"))


def test_top_ups_use_the_pools_limit(lab, other):
    lab.rates.update({row["question"]: (row["answer"], 0) for row in problems(12, start=100)})
    lab.build(lab.pool, f"{other}::max_tokens=300", max_tokens=100, rollouts=4)
    with Desk(lab.out) as desk, TopUps(desk) as top_ups:
        top_ups.draw([desk.queue.prompt(item) for item in desk.queue.fetch([placed(lab, "other")[0]["id"]])])
    assert limits_sent(lab, "other") == {300}
    with passband.Folder(lab.out) as folder:
        assert len(folder.stored(placed(lab, "other")[0])) == 16


@pytest.mark.parametrize("format", ["trl", "verl", "openrlhf"])
def test_exports_keep_the_domain_the_pass_rate_and_the_mean_length(lab, other, format):
    built = lab.build(lab.pool, f"{other}::domain=sums::max_tokens=300", max_tokens=100, rollouts=8)
    exported = passband.export(lab.out, format=format, out=lab.folder / "train.parquet")
    rows = [row.get("extra_info", row) for row in pq.read_table(exported.path).to_pylist()]
    names = "domain", "p_hat", "mean_tokens"
    assert [[row[n] for n in names] for row in rows] == [[row[n] for n in names] for row in built.prompts]
    assert {row["domain"] for row in rows} == {"pool", "sums"}
    assert re.search(r"(completion_length|response_length|new_tokens)[= ]300", exported.settings)
    assert "a limit of 100 tokens" in exported.settings


def test_trls_reward_holds_each_row_to_its_own_limit(lab, other):
    lab.build(lab.pool, f"{other}::max_tokens=300", max_tokens=100, rollouts=8)
    rows = read_rows(passband.export(lab.out, format="trl", out=lab.folder / "train.jsonl").path)
    rows = [next(row for row in rows if row["domain"] == name) for name in ("pool", "other")]
    columns = {name: [row[name] for row in rows] for name in rows[0] if name != "prompt"}
    answers = [rf"\boxed{{{row['gold']}}}" for row in rows]
    for reward in (make_trl_reward(), make_trl_reward(eos_token_id=7)):
        assert reward(answers, completion_ids=[[7] * 200] * 2, **columns) == [0, 1]
        assert reward(answers, completion_ids=[[7] * 50] * 2, **columns) == [1, 1]


def test_your_verifier_still_reads_the_sources_domain_in_training(lab, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def check(response, gold, domain):\n    return domain == 'algebra' and gold in response\n"
    )
    mine = f"{tmp_path}/mine.py:check"
    lab.build(
        lab.add_pool("omni", [{**r, "domain": "algebra"} for r in problems(8, 200)]),
        verifier=mine,
        rollouts=8,
    )
    row = read_rows(passband.export(lab.out, format="trl", out=lab.folder / "train.jsonl").path)[0]
    assert row["domain"] == "omni"
    assert make_trl_reward(row_verifiers=[mine])([row["gold"]], **{k: [v] for k, v in row.items()}) == [1]


def test_the_summary_counts_domains_that_are_not_pools(lab, other):
    assert re.search(r"domain sums +12 ", str(lab.build(lab.pool, f"{other}::domain=sums", rollouts=4)))


def test_inspect_names_the_verifier_that_a_build_would_use(lab, other, capsys):
    main(["inspect", str(lab.pool), f"{other}::verifier=math", "--verifier", "exact", "--jsonl"])
    names = [json.loads(line)["verifier"] for line in capsys.readouterr().out.splitlines()]
    assert names == ["exact"] * 40 + ["math"] * 12
