"""What the summary and the report say of the pool, and of each source."""

import re
import shutil
from pathlib import Path
from random import Random

import pytest

import passband
from passband.reviewing import Desk
from tests.building.lab import problems, write_rows

SETTINGS = {"model": "coin", "checkpoint": "step-0", "license": "MIT", "no_eval": True, "progress": False}


class Policy:
    """It solves the sums at `rate`, each time with another wrong answer, and gives `letter` for the rest."""

    def __init__(self, rate=0.5, letter=None):
        self.rate, self.letter = rate, letter

    def generate(self, prompt, seeds):
        text = prompt[-1]["content"]
        return [passband.Rollout(f"\\boxed{{{self.answer(text, Random(seed))}}}", 3) for seed in seeds]

    def answer(self, text, rng):
        number = int(re.search(r"\d+", text)[0])
        if "crate" in text:
            return 8 * number + 3 if rng.random() < self.rate else -rng.randrange(10**6)
        return self.letter(number, rng)


def quiz(options, count=150):
    listed = "".join(f"\n{letter}) door {letter * 2}" for letter in "ABCDEFGHIJ"[:options])
    return [
        {"question": f"Which opens with key {i}?{listed}", "answer": gold(i, options)} for i in range(count)
    ]


def gold(number, options):
    return Random(number).choice("ABCDEFGHIJ"[:options])


def build(folder, policy, settings=(), **pools):
    paths = [write_rows(folder / f"{name}.jsonl", rows) for name, rows in pools.items()]
    try:
        return passband.build(*paths, policy=policy, **SETTINGS | {"out": folder / "run"} | dict(settings))
    except passband.errors.PassbandError as error:
        return error.built


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """Every prompt is in the band, and few are wanted."""
    return build(tmp_path_factory.mktemp("kept"), Policy(), {"keep": 60}, pool=problems(500))


def test_a_build_under_keep_judges_the_pool_and_not_its_own_counts(kept):
    for text in (str(kept), (kept.path / "report.html").read_text()):
        assert int(re.search(r"An estimated (\d+)%", text)[1]) > 80 and "The pool suits this policy" in text
    measured = [row for row in kept.rows("reserve") if row["reason"] != "not_measured"]
    alike = [row for row in measured if row["successes"] in (0, row["rollouts"])]
    assert {row["reason"] for row in alike} == {"given_up"}
    assert kept.counts.buckets["never_solved"] == kept.counts.buckets["always_solved"] == 0
    assert passband.audit(kept.path)


def test_prompts_that_were_given_up_on_reach_the_curriculum_and_not_the_review(kept):
    unsolved = {
        row["id"] for row in kept.rows("reserve") if row["reason"] == "given_up" and not row["successes"]
    }
    assert unsolved and unsolved <= set(passband.Curriculum.load(kept.path).ids)
    with Desk(kept.path) as desk:
        assert not unsolved & {item.id for item in desk.queue.ranked()}


def test_replenish_counts_the_pool_as_the_summary_does(kept):
    in_band = sum(each.in_band for each in passband.replenish(kept.path, progress=False).outlook.subjects)
    assert in_band / 500 == pytest.approx(kept.provenance.measuring.value.shares.inside.value, abs=0.05)


def test_what_a_rebanding_passed_over_has_not_left_the_band(tmp_path):
    first = build(tmp_path, Policy(), pool=problems(300))
    later = {"from_": first.path, "out": tmp_path / "next", "checkpoint": "step-9", "keep": 30}
    built = build(tmp_path, Policy(), later, pool=problems(300))
    assert int(re.search(r"(\d+) left it", str(built))[1]) < 30
    assert int(re.search(r"Another (\d+) of the earlier set", str(built))[1]) > 200


@pytest.mark.parametrize("name", ["keep", "budget"])
def test_a_released_build_that_stopped_short_says_that_it_cannot_tell(tmp_path, name):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/0.1.0" / name, tmp_path / name)
    page = passband.report(folder).read_text()
    assert "cannot tell" in page and "The pool is" not in page and "pool suits this policy." not in page


def test_a_misread_pool_shows_on_its_own_line(tmp_path):
    misread = [row | {"answer": "7"} for row in problems(30, 100)]
    built = build(
        tmp_path, Policy(letter=lambda i, _: gold(i, 4)), good=problems(60), bad=misread, quiz=quiz(4, 20)
    )
    for line in (r"pool bad +30 +0 +30 +0 +0\.0%", r"verifier choice +20 +0 +100\.0%", "verifier math +90 "):
        assert re.search(line, str(built))
    for text in (str(built), (built.path / "report.html").read_text()):
        assert "The pool bad has hardly a solved rollout" in text and "verifier choice" in text


@pytest.mark.parametrize(
    ("options", "letter", "said"),
    [
        (4, lambda i, rng: rng.choice("ABCD"), "what guessing would give (25%)"),
        (2, lambda i, rng: rng.choice("AB"), "what guessing would give (50%)"),
        (4, lambda i, rng: "A" if gold(i, 4) != "A" else "B", "less than guessing would give"),
        (10, lambda i, rng: gold(i, 10) if rng.random() < 0.17 else rng.choice("ABCDEFGHIJ"), None),
        (4, lambda i, rng: gold(i, 4) if i % 3 == 0 else rng.choice("ABCD"), None),
    ],
)
def test_guessing_is_told_from_skill_by_the_number_of_options(tmp_path, options, letter, said):
    summary = str(build(tmp_path, Policy(letter=letter), quiz=quiz(options)))
    assert (said in summary and "suits" not in summary) if said else "guessing would" not in summary
