import json
from pathlib import Path

import pytest

from passband import Curriculum, PassbandError
from passband.curriculum import Group, TrainingLog
from passband.reporting import report
from passband.reporting.training import training_page
from testbed.made_up import write
from testbed.server import uniform
from tests.reporting.logs import staged_log
from tests.reporting.reading import Reader, section


def train(folder, steps, rate, **settings):
    curriculum = Curriculum([f"p{n}" for n in range(40)], **settings)
    log = TrainingLog(folder / "passband", curriculum)
    log.begin()
    for step in range(1, steps + 1):
        for id in curriculum.sample(8, step=step):
            solved = [uniform(id, step, n) < rate(id, step) for n in range(8)]
            curriculum.observe(id, solved)
            log.write([Group(id, step, [0.1 + each for each in solved], solved)])
    log.save()
    return curriculum


def heights(plot, label):
    """A line's values, as shares of the plot's height."""
    rules = [shape.attributes["y1"] for shape in plot.shapes if shape.tag == "line"]
    line = next(shape for shape in plot.shapes if shape.tag == "polyline" and shape.text == label)
    ys = [float(point.split(",")[1]) for point in line.attributes["points"].split()]
    return [round((max(rules) - y) / (max(rules) - min(rules)), 2) for y in ys]


def test_silent_share_is_drawn_for_each_step(tmp_path):
    groups = {1: [[0, 1], [0, 1]], 2: [[0, 0], [1, 0]], 3: [[1, 1], [0, 0]]}
    rows = [
        {"id": n, "step": step, "rewards": r} for step, each in groups.items() for n, r in enumerate(each)
    ]
    page, _ = training_page(write(tmp_path / "log.jsonl", rows))
    assert heights(*section(page, "Silent groups"), "silent groups") == [0, 0.5, 1]
    assert [value for value, _ in page.headlines] == ["6", "50.0%", "50.0%", "2"]


def test_a_curriculums_record_shows_band_changes_and_retirements(tmp_path):
    curriculum = train(
        tmp_path, 60, lambda id, step: 0.5 if step < 25 else 1, recipe="harder", stage_steps=20
    )
    retired = sum(len(event["ids"]) for event in curriculum.schedule if event["event"] == "retired")
    path = report(tmp_path)
    page = Reader(path)
    assert path == tmp_path / "passband" / "report.html"
    assert page.row("21") == ["21", "Stage 2 begins, with the band 0.2 to 0.65"]
    assert retired > 1
    assert f"made {retired} retirements" in page.text


def test_each_group_is_held_against_the_band_of_its_step(tmp_path):
    page, _ = training_page(staged_log(tmp_path, range(1, 5), (4,)))
    assert page.headlines[2] == ("75.0%", "of groups were in the band")


def test_bands_are_labelled_where_there_is_room_and_always_named_in_the_caption(tmp_path):
    for change, labels in ((50, ["0.1–0.8", "0.1–0.55"]), (3, [])):
        (plot,) = section(training_page(staged_log(tmp_path, range(1, 101), (change,)))[0], "Band occupancy")
        assert [mark.text for mark in plot.marks if "–" in mark.text] == labels
        assert f"0.1 to 0.8; from step {change}, 0.1 to 0.55." in plot.caption


def test_a_curriculum_from_a_build_is_held_against_that_builds_band(lab, tmp_path):
    curriculum = Curriculum.load(lab.build(band=(0.1, 0.9), rollouts=4).path)
    log = TrainingLog(tmp_path / "log", curriculum)
    log.begin()
    solved = [True] + [False] * 7
    log.write([Group(curriculum.ids[0], 1, list(map(float, solved)), solved)])
    page, _ = training_page(log.folder)
    assert page.headlines[2] == ("100.0%", "of groups were in the band")
    assert "loaded from: 0.1 to 0.9" in section(page, "Band occupancy")[0].caption
    assert training_page(log.folder, band=(0.2, 0.8))[0].headlines[2][0] == "0.0%"


def test_a_point_that_rests_on_few_groups_says_so(tmp_path):
    rows = [{"id": n, "step": 1 + n // 40, "rewards": [0, n % 2]} for n in range(201)]
    page, _ = training_page(write(tmp_path / "log.jsonl", rows))
    (line,), (areas,) = section(page, "Silent groups"), section(page, "Band occupancy")
    assert [mark.text for mark in line.marks if mark.tag == "circle"] == ["1 group"] * 2
    assert [mark.text for mark in areas.marks if mark.tag == "circle"] == ["1 group"]
    assert "The last rests on 1 group." in line.caption and "The last rests on 1 group." in areas.caption


def test_each_domain_of_a_run_has_a_row(tmp_path):
    rows = [{"id": n, "step": n, "rewards": [0, n > 0], "domain": "code" if n else "math"} for n in range(4)]
    page = Reader(report(write(tmp_path / "log.jsonl", rows)))
    assert page.row("code")[1:] == ["3", "75.0%", "–", "0.0%", "100.0%", "50.0%"]
    assert page.row("math")[1:] == ["1", "25.0%", "–", "100.0%", "0.0%", "0.0%"]


def test_a_log_that_grew_after_it_was_read_gets_no_hash(tmp_path):
    log = write(tmp_path / "log.jsonl", [{"id": "a", "step": 1, "rewards": [0, 1]}])
    page, _ = training_page(log)
    log.write_text(log.read_text() * 2)
    assert section(page, "Provenance")[-1].rows[0][1] == "none: the file changed while it was read"


def test_solved_counts_before_a_shaped_reward_and_unknown_outcomes_do_not_count(tmp_path):
    row = {"id": "<b>a</b>", "step": 0, "rewards": [0.2, 1.3, None], "solved": [False, False, None]}
    page, _ = training_page(write(tmp_path / "log.jsonl", [row]))
    assert page.headlines[:2] == [("1", "groups, of 2 rollouts"), ("100.0%", "of groups were silent")]


def test_a_long_run_with_gaps_makes_a_small_page(tmp_path):
    rows = [{"id": n, "step": n * (1 if n < 15_000 else 1000), "rewards": [n % 2, 1]} for n in range(30_000)]
    page = Reader(report(write(tmp_path / "long.jsonl", rows)))
    assert len(page.html) < 60_000
    assert "nan" not in page.html.replace("enance", "")


def test_a_log_never_takes_the_place_of_another_report(tmp_path):
    log = write(tmp_path / "run.jsonl", [{"id": "a", "step": 1, "rewards": [0, 1]}])
    assert report(log) == tmp_path / "run.report.html"
    assert report(log, tmp_path / "mine.html").is_file()


def test_half_a_last_line_is_skipped_and_other_damage_is_named(tmp_path):
    log, line = tmp_path / "groups.jsonl", '{"id": "a", "step": 1, "rewards": [0, 1]}\n'
    log.write_text(line + line[:20])
    assert training_page(log)[0].headlines[0][0] == "1"
    log.write_text(line + line[:20] + "\n" + line)
    with pytest.raises(PassbandError, match="line 2"):
        report(log)
    log.write_text("")
    with pytest.raises(PassbandError, match="no groups"):
        report(log)


def test_a_newer_record_is_refused(tmp_path):
    write(tmp_path / "groups.jsonl", [{"id": "a", "step": 1, "rewards": [0, 1]}])
    (tmp_path / "curriculum.json").write_text('{"version": 99}')
    with pytest.raises(PassbandError, match="newer passband"):
        report(tmp_path)


def test_shaped_rewards_and_another_band_are_given_as_flags(tmp_path, passband_command):
    log = write(tmp_path / "run.jsonl", [{"id": "a", "step": 1, "rewards": [0.1, 0.1, 0.1, 1.1]}])
    assert "--solved-at" in passband_command("report", log).stderr
    written = passband_command("report", log, "--solved-at", 0.9, "--band", 0.3, 0.7).stdout.strip()
    assert written == str(tmp_path / "run.report.html")
    assert "0.0% of groups were silent0.0% of groups were in the band" in Reader(Path(written)).text


def test_a_trace_is_drawn_by_visit_and_claims_no_rollouts(tmp_path):
    (tmp_path / "trace.json").write_text(json.dumps({"a": [0, 0.5, 1], "b": [0.25, 1, 1]}))
    page, _ = training_page(tmp_path / "trace.json")
    assert page.headlines[0] == ("6", "groups")
    assert "visits" in page.subtitle
    assert heights(*section(page, "Silent groups"), "silent groups") == [0.5, 0.5, 1]


def test_a_folder_of_verls_dumps_gets_a_report(tmp_path):
    for step, scores in ((1, [0, 1]), (2, [1, 1])):
        rows = [
            {"input": "2 + 2?", "output": "4", "gts": "4", "score": score, "step": step} for score in scores
        ]
        write(tmp_path / f"{step}.jsonl", rows)
    assert report(tmp_path) == tmp_path / "report.html"
    assert "50.0% of groups were silent" in Reader(tmp_path / "report.html").text
