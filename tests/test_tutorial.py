import passband
from tests.shown_output import roughly, without_timings, wording_and_numbers
from tests.tutorial_page import PAGE, with_real_output

STALE = "run: python -m tests.tutorial_page"


def test_the_tutorial_prints_what_it_shows_and_does_what_it_says(tmp_path):
    pages = PAGE.read_text(), with_real_output(PAGE.read_text(), tmp_path)
    shown, printed = (without_timings(page).split("$ python train.py") for page in pages)
    assert printed[0] == shown[0], STALE
    # The curriculum works in single precision, so near ties fall otherwise on another processor.
    assert wording_and_numbers(printed[1]) == roughly(shown[1], within=15), STALE

    before, after = (rows_of(tmp_path / "work" / name) for name in ("run", "run-100"))
    assert (before["3-plus-4"]["gold"], before["9-minus-5"]["gold"]) == ("7", "4")
    assert sum(after[id]["p_hat"] - before[id]["p_hat"] for id in before) / len(before) > 0.05


def rows_of(path):
    build = passband.Folder(path)
    buckets = ("prompts", "reserve", "never_solved", "always_solved")
    return {row["id"]: row for bucket in buckets for row in build.rows(bucket)}
