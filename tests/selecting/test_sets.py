import json
import shutil
from pathlib import Path

import pytest

import passband
from passband import Curriculum, PassbandError
from passband.pools import read_pools
from passband.recipe import Reading
from passband.records.selection import open_set
from passband.selecting import checks_of, select
from tests.building.lab import Lab, read_rows, write_rows
from tests.history.test_logs import dumped
from tests.selecting.test_scores import group


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    lab.pool = lab.add_pool("more", [*lab.rows, {"question": "Prove that plums exist.", "answer": ""}])
    with lab.server:
        lab.build(rollouts=8, instruction="Box the answer.")
    return lab


def measured(lab):
    return [
        row for name in ("prompts", "always_solved", "never_solved", "reserve") for row in lab.bucket(name)
    ]


def log_for(lab, folder):
    rows = [*measured(lab), *lab.bucket("removed")]
    groups = [group(row["id"], step, step * at % 9) for step in (1, 2, 3) for at, row in enumerate(rows)]
    return write_rows(folder / "log.jsonl", groups)


def differences(folder):
    return [difference for check in checks_of(folder).values() for difference in check()]


def test_the_hardest_of_a_build_are_still_sometimes_solved(lab):
    solved = sorted((row for row in measured(lab) if row["successes"]), key=lambda row: row["p_hat"])
    assert select(lab.out, "hardest", keep="10%").ids == [row["id"] for row in solved[:4]]
    assert select(lab.out, "never-solved").ids == [row["id"] for row in lab.bucket("never_solved")]
    assert len(select(lab.out, "random")) == 40
    with pytest.raises(PassbandError, match="needs a training log"):
        select(lab.out, "variance")


def test_a_selection_is_written_with_the_builds_rows_and_its_provenance(lab, tmp_path):
    log, out = log_for(lab, tmp_path), tmp_path / "set"
    selection = select(log, "limr", keep=5, pool=lab.out, out=out)
    by_id = {row["id"]: row for row in measured(lab)}
    record = json.loads((out / "selection.json").read_text())
    assert read_rows(out / "prompts.jsonl") == [by_id[id] for id in selection.ids]
    assert (record["version"], record["method"]["epochs"], list(record["log"]["files"])) == (2, 3, [str(log)])
    assert list(open_set(out).rows("prompts")) == read_rows(out / "prompts.jsonl")
    assert open_set(out).provenance.recipe.instruction == "Box the answer."
    assert not differences(out)


@pytest.mark.parametrize("source", ["out", "pool"])
def test_a_curriculum_starts_from_a_selection_and_its_log_leads_back_to_the_source(lab, tmp_path, source):
    out = tmp_path / "set"
    chosen = select(log_for(lab, tmp_path), "variance", keep=6, pool=getattr(lab, source), out=out)
    curriculum = Curriculum.load(out, group_size=8)
    assert sorted(curriculum.sample(6)) == sorted(chosen.ids)
    with pytest.raises(PassbandError, match="buckets"):
        Curriculum.load(out, buckets=["reserve"])
    with pytest.raises(PassbandError, match="a selection's folder"):
        read_pools([out], Reading())
    log = write_rows(tmp_path / "next.jsonl", [group(id, 1, 3) for id in chosen.ids])
    again = select(log, "hardest", pool=curriculum.source["location"], out=tmp_path / "again")
    assert again.ids == chosen.ids
    assert not differences(tmp_path / "again")


def test_a_random_control_needs_no_word_on_shaped_rewards(lab, tmp_path):
    groups = [{"id": row["id"], "step": 1, "rewards": [0.1, 1.1]} for row in measured(lab)]
    log = write_rows(tmp_path / "log.jsonl", groups)
    hardest = select(log, "hardest", keep=7, solved_at=1)
    control = select(log, "random", like=hardest, pool=lab.out, out=tmp_path / "control")
    assert control.ids == select(lab.out, "random", keep=7).ids
    assert not differences(tmp_path / "control")
    several = [{"step": 1, "prompt": "Why?", "advantage": 0.0, "style": 0.3, "length": 0.7}]
    assert len(select(several, "random")) == 1


def test_rows_that_the_build_removed_are_never_selected(lab, tmp_path, caplog):
    assert set(select(log_for(lab, tmp_path), "random", pool=lab.out).ids) == {
        row["id"] for row in measured(lab)
    }
    assert "1 of the log's 41 prompts" in caplog.text


def test_checks_notice_a_changed_set_log_or_setting(lab, tmp_path):
    log, out = log_for(lab, tmp_path), tmp_path / "set"
    select(log, "variance", keep=5, pool=lab.out, out=out)
    for path, change, finding in [
        (
            out / "prompts.jsonl",
            lambda text: text.replace("plums", "pears"),
            "prompts.jsonl does not have its recorded hash",
        ),
        (
            out / "selection.json",
            lambda text: text.replace('"variance"', '"hardest"'),
            "not what the recorded",
        ),
        (log, lambda text: text + "\n", "log.jsonl is missing or has changed"),
    ]:
        before = path.read_text()
        path.write_text(change(before))
        assert finding in "".join(differences(out))
        path.write_text(before)


def test_a_selection_outlives_a_rerun_of_its_build(tmp_path):
    lab = Lab(tmp_path)
    with lab.server:
        lab.build(rollouts=4)
        select(lab.out, "hardest", keep=3, out=tmp_path / "set")
        lab.build(rollouts=4, temperature=0.5)
    assert open_set(tmp_path / "set").provenance.recipe.temperature == 1
    assert not differences(tmp_path / "set")
    shutil.rmtree(lab.out)
    with pytest.raises(PassbandError, match="no longer at"):
        open_set(tmp_path / "set")


def test_nothing_is_overwritten(lab, tmp_path):
    out = tmp_path / "set"
    select(lab.out, "hardest", keep=3, out=out)
    before = {path: path.read_bytes() for folder in (out, lab.out) for path in folder.glob("*.json*")}
    select(lab.out, "hardest", keep=3, out=out)
    for taken in (out, lab.out, lab.pool):
        with pytest.raises(PassbandError, match="already holds"):
            select(lab.out, "random", keep=3, out=taken)
    assert before == {path: path.read_bytes() for path in before}
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


@pytest.mark.parametrize("command", ["plan", "report", "review", "replenish"])
def test_a_command_that_needs_rollouts_says_that_a_selection_has_none(lab, tmp_path, command):
    select(lab.out, "hardest", keep=3, out=tmp_path / "set")
    with pytest.raises(PassbandError, match="is a selection"):
        getattr(passband, command)(tmp_path / "set")


def test_a_newer_selection_is_refused(tmp_path):
    (tmp_path / "selection.json").write_text('{"version": 3}')
    with pytest.raises(PassbandError, match="newer passband"):
        open_set(tmp_path)


def test_a_trace_joins_a_verl_dataset_by_its_index(tmp_path):
    rows = [{"prompt": f"Add {n}.", "answer": "007", "extra_info": {"index": n + 10}} for n in range(3)]
    trace, pool = tmp_path / "trace.json", write_rows(tmp_path / "pool.jsonl", rows)
    trace.write_text('{"11": [0, 0.5], "12": [0, 1]}')
    with pytest.raises(PassbandError, match="--pool"):
        select(trace, "variance", out=tmp_path / "set")
    select(trace, "variance", pool=pool, out=tmp_path / "set")
    written = [(row["id"], row["prompt"], row["gold"]) for row in read_rows(tmp_path / "set/prompts.jsonl")]
    assert written == [("12", "Add 2.", "007"), ("11", "Add 1.", "007")]
    assert not differences(tmp_path / "set")
    with pytest.raises(PassbandError, match="selected from a pool"):
        open_set(tmp_path / "set")
    with pytest.raises(PassbandError, match="No prompt of the log"):
        select({"1": [0, 1]}, "variance", pool=pool)


def test_trls_row_numbers_are_not_taken_for_an_index(tmp_path):
    rows = [{"prompt": f"Add {n}.", "extra_info": {"index": 2 - n}} for n in range(3)]
    write_rows(tmp_path / "groups.jsonl", [group(0, 1, 3)])
    (tmp_path / "curriculum.json").write_text('{"version": 1, "trainer": {"name": "trl"}, "prompts": 3}')
    assert [row["prompt"] for row in select(tmp_path, "hardest", pool=rows).rows()] == ["Add 0."]


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/selecting.md").read_text()
    exec(page.partition("```python")[2].partition("```")[0], names := {})
    assert names["chosen"].scores == pytest.approx([6**-0.5])


def test_templated_text_is_joined_to_the_question_that_was_asked():
    questions = {
        "shot": "What is 1+1?",
        "short": "What is 2+2?",
        "long": "What is 2+2? Double it.",
        "c": "Name\n3.",
    }
    pool = [{"id": id, "prompt": question} for id, question in questions.items()]
    asked = [questions["long"], questions["c"], questions["short"], "What is 2+2? Halve it."]
    log = [dumped(f"u{n}_0_0", f"What is 1+1? 2\nQ:{question}A:", 0, 1) for n, question in enumerate(asked)]
    assert select(log, "never-solved", pool=pool).ids == ["long", "c", "short"]


def test_rows_with_one_question_are_told_apart_by_their_system_prompts():
    def chat(system, question):
        return [{"role": "system", "content": system}, {"role": "user", "content": question}]

    prompts = {
        f"{system}{n}": chat(f"Speak {system}.", f"Add {n}.") for system in ("Urdu", "Thai") for n in (1, 2)
    }
    log = [{"step": 1, "prompt": prompts[id], "acc": 0.0, "advantage": 0.0} for id in ("Thai1", "Urdu2")]
    pool = [{"id": id, "prompt": prompt} for id, prompt in prompts.items()]
    assert select(log, "never-solved", pool=pool).ids == ["Thai1", "Urdu2"]


def test_the_command_prints_a_ranking_and_a_control_of_its_size(lab, tmp_path, passband_command):
    log, out = log_for(lab, tmp_path), tmp_path / "set"
    ranked = passband_command(
        "select", log, "--by", "limr", "--min-score", 0.6, "--pool", lab.out, "--out", out
    )
    control = passband_command("select", log, "--by", "random", "--like", out)
    lines = list(map(json.loads, ranked.stdout.splitlines()))
    assert lines == list(select(log, "limr", min_score=0.6, pool=lab.out))
    assert 0 < len(lines) == len(control.stdout.splitlines()) < 40


def test_a_control_for_an_empty_selection_is_refused(lab, tmp_path, passband_command):
    (empty := tmp_path / "empty.jsonl").touch()
    refused = passband_command("select", log_for(lab, tmp_path), "--by", "random", "--like", empty)
    assert refused.returncode
    assert "holds no prompts" in refused.stderr


def test_a_runs_never_solved_prompts_reach_the_review(lab, tmp_path, passband_command):
    build = shutil.copytree(lab.out, tmp_path / "build")
    stuck = lab.bucket("prompts")[0]["id"]
    log = write_rows(
        tmp_path / "log.jsonl", [group(stuck, 1, 0), group(lab.bucket("prompts")[1]["id"], 1, 3)]
    )
    (tmp_path / "never.jsonl").write_text(passband_command("select", log, "--by", "never-solved").stdout)
    listed = passband_command("review", build, "--add", tmp_path / "never.jsonl", "--list", "--top-up", 0)
    assert stuck in [json.loads(line)["id"] for line in listed.stdout.splitlines()], listed.stderr
