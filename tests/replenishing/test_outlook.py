import csv
import math
import shlex

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy.special import expit

import passband
from passband import PassbandError
from passband.planning import plan
from passband.replenishing import Replenishing, replenish
from passband.replenishing.forecast import gain, odds_behind
from passband.statistics.split_normal import SplitNormal
from passband.types import Band
from testbed.made_up import build, pass_rate, policy, problems, write
from testbed.server import StandIn, by_pass_rate

ROWS = problems(500)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with StandIn(policy(ROWS)) as server:
        return build(server, tmp_path_factory.mktemp("first"), ROWS, instruction="Box the answer.")


def remeasured(first, out, skill):
    with StandIn(policy(ROWS, skill)) as server:
        return build(server, out, ROWS, from_=first.path, checkpoint="later", instruction="Box the answer.")


def by_subject(result):
    return {supply.subject: supply for supply in result.outlook.subjects}


def truly_in_band(skill, subject=None):
    return sum(0.2 <= pass_rate(row, skill) <= 0.8 for row in ROWS if subject in (None, row["subject"]))


def test_the_easy_subject_is_running_out_and_the_hard_one_is_filling(first, tmp_path):
    result = replenish(first.path, out=tmp_path)
    easy, hard = result.outlook.subjects[0], by_subject(result)["counting"]
    assert (easy.subject, easy.status, easy.aim) == ("arithmetic", "running out", "harder")
    assert easy.in_band == sum(row["subject"] == "arithmetic" for row in first.prompts)
    assert easy.forecast == pytest.approx(truly_in_band(math.log(3), "arithmetic"), abs=10)
    assert hard.forecast > hard.in_band


def test_the_forecast_follows_the_movement_since_an_earlier_build(first, tmp_path):
    outlook = replenish(remeasured(first, tmp_path, 1.5).path).outlook
    assert outlook.basis == "movement"
    assert math.log(outlook.odds) == pytest.approx(1.5, abs=0.3)
    assert sum(s.forecast for s in outlook.subjects) == pytest.approx(truly_in_band(3), rel=0.15)


def test_a_decline_is_foreseen_while_the_count_is_still_level():
    first, second, third = (expit(np.linspace(-3.5, 2, 4000) * 0.9 + shift) for shift in (0, 1.4, 2.8))
    band = Band(0.2, 0.8)
    crossed = sum((second > edge) * 1.0 - (first > edge) for edge in band)
    rates = SplitNormal.of(second, second * 0.999, second * 0.999 + 0.001)
    odds = odds_behind(rates, crossed, np.ones(4000), band)
    assert math.log(odds) == pytest.approx(1.4, abs=0.02)
    forecast = band.holds(second).sum() + gain(rates, band, odds).sum()
    assert forecast == pytest.approx(band.holds(third).sum(), rel=0.02)
    assert band.holds(first).sum() == band.holds(second).sum() > 1.5 * forecast


def test_prompts_that_only_the_earlier_build_measured_move_with_the_rest(first, tmp_path):
    with StandIn(policy(ROWS, 1.5)) as server:
        settings = {"checkpoint": "later", "instruction": "Box the answer.", "rollouts": 8, "budget": 2000}
        subjects = replenish(
            build(server, tmp_path, ROWS, from_=first.path, **settings).path
        ).outlook.subjects
    assert sum(s.measured for s in subjects) == 250
    assert sum(s.in_band for s in subjects) == pytest.approx(truly_in_band(1.5), rel=0.2)
    assert sum(s.forecast for s in subjects) == pytest.approx(truly_in_band(3), rel=0.25)


def test_noise_between_two_builds_forecasts_no_change(first, tmp_path):
    subjects = replenish(remeasured(first, tmp_path, 0.001).path).outlook.subjects
    assert sum(s.forecast for s in subjects) == pytest.approx(sum(s.in_band for s in subjects), rel=0.15)


def test_a_training_budget_sets_the_target_and_the_count_allows_for_the_yield(first, tmp_path):
    subjects = replenish(
        first.path, steps=100, batch_size=20, passes=2, author_yield=0.5, out=tmp_path
    ).outlook.subjects
    assert sum(s.target for s in subjects) == 1000
    for s in subjects:
        assert s.target == 2 * s.prompts
        assert s.write == 2 * (s.target - min(s.in_band, s.forecast))


@pytest.mark.parametrize("budget", [{"steps": 70}, {"steps": 101, "batch_size": 7}])
def test_a_budget_means_what_it_means_to_plan(budget):
    for size in plan(prompts=100, **budget).sizes:
        assert Replenishing.of(passes=size.passes, **budget).target == size.prompts


def test_a_large_pool_is_clustered_from_a_sample_and_keeps_its_totals(tmp_path, monkeypatch):
    with StandIn(policy(ROWS)) as server:
        built = build(server, tmp_path, [row | {"subject": None} for row in ROWS], rollouts=4)
    whole = replenish(tmp_path)
    monkeypatch.setattr("passband.reporting.row_statistics._MOST_CLUSTERED", 60)
    sampled = replenish(tmp_path)
    subjects = sampled.outlook.subjects
    assert sum(map(len, sampled.outlook.rows.values())) == 180
    assert sum(s.prompts for s in subjects) == pytest.approx(len(ROWS), abs=len(subjects))
    assert sum(s.in_band for s in subjects) == pytest.approx(len(built.prompts), abs=len(subjects))
    forecast = sum(s.forecast for s in whole.outlook.subjects)
    assert sum(s.forecast for s in subjects) == pytest.approx(forecast, rel=0.1)
    assert "from a random 180" in str(sampled)
    assert "from a random" not in str(whole)


def test_no_brief_is_written_when_nothing_is_short(first, tmp_path):
    result = replenish(first.path, keep=10, out=tmp_path)
    assert "No subject is short" in str(result)
    assert not list(tmp_path.iterdir())


def test_prompts_that_were_not_measured_count_as_supply(tmp_path):
    with StandIn(policy(ROWS)) as server:
        build(server, tmp_path, ROWS, rollouts=8, budget=1600)
    result = replenish(tmp_path)
    assert sum(s.measured for s in result.outlook.subjects) == 200
    assert sum(s.in_band for s in result.outlook.subjects) == pytest.approx(truly_in_band(0), rel=0.25)


def test_prompts_that_keep_gave_up_on_count_at_their_chance_of_being_in_the_band(tmp_path):
    rows = problems(1500)
    with StandIn(policy(rows)) as server:
        build(server, tmp_path, rows, keep=200)
    true = sum(0.2 <= pass_rate(row) <= 0.8 for row in rows)
    assert sum(s.in_band for s in replenish(tmp_path).outlook.subjects) == pytest.approx(true, rel=0.2)


def test_the_briefs_examples_are_just_above_reach_and_carry_no_instruction(first, tmp_path):
    result = replenish(first.path, keep=400, out=tmp_path)
    text = result.brief.read_text()
    assert f"## arithmetic: {by_subject(result)['arithmetic'].write} problems" in text
    before, _, after = text.partition("just above the model's reach")
    heading, example = (
        before.rpartition("\n## ")[2].partition(":")[0],
        after.split("```text\n")[1].splitlines()[0],
    )
    row = next(row for row in first.rows("reserve") if row["prompt"][0]["content"].startswith(example))
    assert (row["reason"], row["subject"]) == ("too_hard", heading)
    assert "Box the answer" not in text


@pytest.mark.parametrize(("skill", "aim"), [(30, "harder"), (-30, "easier")])
def test_a_pool_with_nothing_in_the_band_says_which_way_to_aim(tmp_path, skill, aim):
    with StandIn(policy(ROWS, skill)) as server:
        build(server, tmp_path, ROWS[:60], rollouts=4)
    result = replenish(tmp_path)
    assert {(s.status, s.aim) for s in result.outlook.subjects} == {("dry", aim)}
    assert f"### Write {aim} ones than these" in result.brief.read_text()


def test_small_subjects_are_taken_together(tmp_path):
    rows = [row | {"subject": "large" if n < 30 else f"topic {n}"} for n, row in enumerate(ROWS[:80])]
    with StandIn(policy(ROWS)) as server:
        build(server, tmp_path, rows, rollouts=2)
    sizes = {name: supply.prompts for name, supply in by_subject(replenish(tmp_path)).items()}
    assert sizes == {"large": 30, "50 small subjects together": 50}


def test_pool_text_stays_text_in_the_brief_and_on_the_terminal(tmp_path):
    subject = "a | <b>b</b>\n# [c](d) \x1b[2J"
    rows = [
        {"question": f"```\n<img src=x>\n# Add {n} and 1.", "answer": str(n + 1), "subject": subject}
        for n in range(12)
    ]
    with StandIn(by_pass_rate({row["question"]: (row["answer"], 0.5) for row in rows})) as server:
        build(server, tmp_path, rows, rollouts=4)
    result = replenish(tmp_path, keep=100)
    html = MarkdownIt().enable("table").render(result.brief.read_text())
    assert "&lt;img src=x&gt;" in html
    assert [html.count(tag) for tag in ("<img", "<b>", "<a ", "<h1>", "<td")] == [0, 0, 0, 1, 4]
    assert "\x1b" not in str(result)


def test_an_edited_brief_is_not_overwritten(first, tmp_path):
    path = replenish(first.path, out=tmp_path).brief
    assert replenish(first.path, out=tmp_path).brief == path
    path.write_text("mine")
    assert replenish(first.path, out=tmp_path).brief == tmp_path / "brief-2.md"
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"passes": 5}, "Give --steps"), ({"keep": 0}, "greater than 0"), ({"count": 5}, "Name a --generator")],
)
def test_settings_that_cannot_hold_are_refused(first, settings, said):
    with pytest.raises(PassbandError, match=said):
        replenish(first.path, **settings)


def test_a_batch_joins_through_the_same_gates_and_only_it_costs_rollouts(tmp_path, passband_command):
    old, new, held_out = ROWS[:80], ROWS[80:110], ROWS[110:112]
    with (tmp_path / "new.csv").open("w", newline="") as file:
        batch = ([row["question"], row["answer"], row["subject"]] for row in [*new, old[0], held_out[0]])
        csv.writer(file).writerows([["prompt", "gold", "subject"], *batch])
    with StandIn(policy(ROWS)) as server:
        pool, suite = write(tmp_path / "old.jsonl", old), write(tmp_path / "eval.jsonl", held_out)
        before = build(
            server, tmp_path / "set", pool, eval=suite, prompt_column="question", gold_column="answer"
        )
        kept = {row["id"] for row in before.prompts}
        printed = passband_command("replenish", before.path, "--keep", 100).stdout
        command = printed.partition("joins with: ")[2].strip().replace("FILE", str(tmp_path / "new.csv"))
        server.log.clear()
        joined = passband_command(*shlex.split(command)[1:])
        assert joined.returncode == 0, joined.stderr
    asked = {request.prompt for request in server.log} & {row["question"] for row in ROWS}
    assert asked == {row["question"] for row in new}
    after = passband.Folder(before.path)
    assert after.provenance.counts.reasons["removed"] == {"duplicate": 1, "exact": 1}
    assert kept < {row["id"] for row in after.rows("prompts")}
    assert passband.audit(before.path)
