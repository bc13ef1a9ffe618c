import re
import shutil
from pathlib import Path

import pytest

from passband import Folder, PassbandError
from passband.estimating import estimates_of
from passband.records.publishing import LEAK_PAGE
from passband.reporting import movement, report
from passband.reporting.build import build_page
from passband.reporting.measurements import silent_before_and_after
from passband.reporting.row_statistics import RowStatistics
from passband.reviewing import Desk
from testbed.made_up import build, pass_rate, policy, problems, write
from testbed.server import StandIn
from tests.reporting.reading import Reader, section

ROWS = problems(240)
TANK = "A tank holds 240 litres. A pump drains 15 litres each minute. After how many minutes is it empty?"


@pytest.fixture(scope="module")
def server():
    with StandIn(policy(ROWS, cut_off=0.1)) as running:
        yield running


@pytest.fixture(scope="module")
def built(server, tmp_path_factory):
    home = tmp_path_factory.mktemp("report")
    extra = [{"question": TANK.upper(), "answer": "16"}, {"question": "What is left?", "answer": ""}]
    pools = (
        write(home / "book.jsonl", ROWS[:160] + ROWS[:7] + extra),
        write(home / "contest.jsonl", ROWS[160:]),
    )
    suite = write(home / "exam.jsonl", [{"question": TANK, "answer": "16"}])
    return build(server, home / "set", *pools, eval=suite, rollouts=8, max_tokens=256)


def page_of(built):
    return Reader(report(built.path))


def test_every_build_writes_a_page_that_needs_nothing_else(built):
    page = Reader(built.path / "report.html")
    assert page.sections == [
        *("From raw to kept", "Pass rates", "Rollouts spent and saved", "Silent groups", "Truncation"),
        *("Sources and subjects", "Leaks", "Provenance"),
    ]
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert all(link.startswith("#") for link in page.links)
    assert "url(" not in page.html


def test_the_funnel_has_the_count_after_each_stage(built):
    page = page_of(built)
    left = [
        page.row(stage)[2]
        for stage in ("Read", "Screened", "Decontaminated", "Deduplicated", "Measured", "Kept")
    ]
    assert left == ["249", "248", "247", "240", "240", str(len(built.prompts))]
    assert page.row("duplicate")[-1] == "7"


def test_the_histogram_draws_kept_prompts_inside_the_band_and_no_others(built):
    (plot,) = section(build_page(built.path), "Pass rates")
    band, *columns = [shape for shape in plot.shapes if shape.tag == "rect"]
    start, end = band.attributes["x"], band.attributes["x"] + band.attributes["width"]
    for column in columns:
        centre = column.attributes["x"] + column.attributes["width"] / 2
        assert (start < centre < end) == column.text.startswith("kept")
    assert sum(int(column.text.rpartition(" ")[2]) for column in columns) == 240


def test_expected_silent_shares_are_near_those_of_the_true_pass_rates(server, tmp_path):
    result = build(server, tmp_path, ROWS, rollouts=32)
    chance = {row["question"]: pass_rate(row) ** 8 + (1 - pass_rate(row)) ** 8 for row in ROWS}
    kept = [chance[row["prompt"]] for row in result.prompts]
    before, after = silent_before_and_after(RowStatistics(Folder(tmp_path)), 8)
    assert before == pytest.approx(sum(chance.values()) / len(chance), abs=0.05)
    assert after == pytest.approx(sum(kept) / len(kept), abs=0.03)


def test_truncation_and_the_mix_agree_with_the_rows(built):
    page, kept = page_of(built), built.prompts
    cut = sum(row["truncated"] for row in kept) / (8 * len(kept))
    assert cut > 0
    assert page.row("kept")[-1] == f"{cut:.1%}"
    assert page.row("contest")[2::2] == ["80", str(sum(row["pool"] == "contest" for row in kept))]
    assert page.row("rates")[4] == str(sum(row["subject"] == "rates" for row in kept))


def test_a_leak_stands_beside_the_item_that_it_matched(built):
    _, ours, theirs = next(
        row for row in Reader(built.path / LEAK_PAGE).rows if row[0].startswith("normalized\n")
    )
    assert ours.endswith(TANK.upper())
    assert theirs.startswith("exam")
    assert theirs.endswith(TANK)


def test_writing_it_again_changes_nothing(built, passband_command):
    before = (built.path / "report.html").read_bytes()
    (built.path / "report.html").unlink()
    assert passband_command("report", built.path).stdout.strip() == str(built.path / "report.html")
    assert (built.path / "report.html").read_bytes() == before


def test_savings_are_counted_against_fixed_rollouts(server, tmp_path):
    result = build(server, tmp_path, ROWS)
    spent = result.counts.rollouts
    assert page_of(result).row("all measured")[3:] == [f"{spent:,}", f"{16 * 240 - spent:,}"]


def test_movement_since_an_earlier_build_is_shown(built, tmp_path):
    with StandIn(policy(ROWS, skill=2)) as stronger:
        later = build(stronger, tmp_path, ROWS, from_=built.path, checkpoint="step-9")
    (_, bars, *_) = section(build_page(later.path), "Movement")
    kept_before = next(bar for bar in bars.rows if bar.label == "kept")
    prompts, easier, harder = map(int, kept_before.cells)
    assert prompts == sum(map(int, re.findall(r"\d+", kept_before.note))) == len(built.prompts)
    assert easier > 10 and not harder
    assert "above the band" in kept_before.note and "reserve" not in str(bars.rows)
    assert page_of(later).row("step-0")[4] == str(len(built.prompts))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"keep": 10, "rollouts": 8}, "not measured"),
        ({"keep": 10_000}, "The pool ran out"),
        ({"budget": 300}, "The budget ran out"),
        ({"band": (0, 1), "rollouts": 2}, "band 0 to 1"),
        ({"band": (0.5, 0.5), "rollouts": 64, "keep": 1}, "band 0.5 to 0.5"),
        ({"api": "completions", "instruction": "Be brief."}, "No eval suite was given"),
    ],
)
def test_every_kind_of_build_has_a_report(server, tmp_path, settings, said):
    page = page_of(build(server, tmp_path, ROWS[:60], **settings))
    assert said in page.text
    assert not re.search(r"\b(nan|inf|None)\b", page.html)


def test_the_regressions_that_0_1_0_listed_are_not_repeated():
    record = Folder(Path(__file__).parents[1] / "stored/0.1.0/rebanded").provenance
    lucky = {"id": "lucky", "earlier_rollouts": 2, "successes": 5, "rollouts": 8}
    moved = record.movement.model_copy(update={"regressed": 1, "regressions": [lucky]})
    text = str(list(movement.section(record.model_copy(update={"movement": moved}))))
    assert "lucky" not in text and "Run the build again" in text and "16 always solved" in text


def test_a_build_that_keeps_nothing_has_one_too(tmp_path):
    with StandIn(policy(ROWS, skill=-30)) as hopeless:
        page = page_of(build(hopeless, tmp_path / "hard", ROWS[:20]))
        assert page.row("Kept")[2] == "0"
        assert "too hard" in page.text
        page = page_of(build(hopeless, tmp_path / "void", [{"question": "Prove that 2 > 1.", "answer": "1"}]))
    assert page.sections == ["From raw to kept", "Sources and subjects", "Leaks", "Provenance"]


def test_prompts_without_subjects_are_clustered_and_a_sample_is_scaled_up(server, tmp_path, monkeypatch):
    result = build(
        server, tmp_path, [{"question": r["question"], "answer": r["answer"]} for r in ROWS], rollouts=2
    )
    assert "clustered by their words" in page_of(result).text
    monkeypatch.setattr("passband.reporting.row_statistics._MOST_CLUSTERED", 40)
    stats = RowStatistics(Folder(tmp_path))
    sampled = stats.by_subject()
    assert sampled.sampled
    assert sampled.counts.sum(axis=0) == pytest.approx(stats.total())


def test_a_rebuild_that_drew_nothing_says_so(server, tmp_path):
    assert "drew 80 rollouts" in page_of(build(server, tmp_path, ROWS[:40], rollouts=2)).text
    again = build(server, tmp_path, ROWS[:40], rollouts=2, band=(0.4, 0.6))
    assert "found them all in the ledger" in page_of(again).text


def test_many_subjects_and_long_texts_do_not_make_it_grow(server, tmp_path):
    rows = [row | {"subject": f"{n} {'topic ' * 300}"} for n, row in enumerate(ROWS)]
    page = page_of(build(server, tmp_path, rows, rollouts=2))
    assert page.row("221 smaller subjects")[2] == "221"
    assert len(page.html) < 50_000


def test_text_from_pools_and_settings_stays_text(server, tmp_path):
    markup = '</td><script>alert(1)</script><img src=x onerror="a">{{ 7 * 7 }}'
    leak = {"id": markup, "question": f"{markup} {TANK}", "answer": "16"}
    rows = [*(row | {"subject": markup[:50]} for row in ROWS[:9]), leak]
    page = page_of(
        build(server, tmp_path, rows, eval=[leak], name=markup, checkpoint=markup, system=markup, rollouts=2)
    )
    assert not page.tags & {"script", "img"}
    assert page.text.count(markup) >= 5
    assert page.row(markup[:50])[2] == "9"


@pytest.mark.parametrize("name", ["prompts.jsonl", "removed.jsonl"])
def test_an_edited_file_is_refused_and_the_old_report_stays(built, tmp_path, name):
    copy = shutil.copytree(built.path, tmp_path / "copy")
    before, rows = (copy / "report.html").read_bytes(), (copy / name).read_text()
    for content in ("", "{not json\n", rows.replace('"gold":"', '"gold":"9', 1)):
        (copy / name).write_text(content)
        with pytest.raises(PassbandError, match=f"{name} does not have its recorded hash"):
            report(copy)
    assert (copy / "report.html").read_bytes() == before


def test_a_wrong_path_gets_a_clear_error(built, tmp_path):
    with pytest.raises(PassbandError, match="nothing at"):
        report(tmp_path / "absent")
    with pytest.raises(PassbandError, match="no training log"):
        report(tmp_path)
    with pytest.raises(PassbandError, match=r"must name an \.html file"):
        report(built.path, built.path / "prompts.jsonl")


def test_review_estimates_appear_once_there_are_verdicts(tmp_path):
    with StandIn(policy(ROWS, skill=-3)) as weak:
        build(weak, tmp_path, ROWS)
    with Desk(tmp_path, reviewer="someone") as desk:
        drawn = desk.sample(size=20)
        desk.save([desk.verdict(item, "hard" if n % 4 else "ambiguous") for n, item in enumerate(drawn)])
        share, low, high = estimates_of(desk.folder).samples[0].shares["ambiguous"]
    page = Reader(report(tmp_path))
    assert "15 genuinely hard, 5 ambiguous" in page.text
    assert page.row("Ambiguous or incomplete")[2:] == [f"{share:.1%}", f"{low:.1%} to {high:.1%}"]
