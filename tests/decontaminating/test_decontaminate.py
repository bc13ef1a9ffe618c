import json
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import passband
from passband import PassbandError
from passband.contamination import workers
from tests.contamination.material import CLEAN, ENZYME, FERRY, FERRY_REWORDED


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def files(tmp_path):
    texts = [FERRY, FERRY_REWORDED, *CLEAN, CLEAN[0], " "]
    pool = [{"id": f"r{at}", "question": text, "level": at} for at, text in enumerate(texts)]
    items = [{"id": "ferry", "problem": FERRY}, {"id": "enzyme", "problem": ENZYME}]
    return write(tmp_path / "pool.jsonl", pool), write(tmp_path / "exam.jsonl", items)


def test_the_command_accounts_for_every_row(files, tmp_path, passband_command):
    done = passband_command("decontaminate", files[0], "--eval", files[1], "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "exam: 1 of 2 items copied, in 1 row. Removed as variants: 1 row" in done.stdout
    kept, removed = read(tmp_path / "out/kept.jsonl"), read(tmp_path / "out/removed.jsonl")
    assert [row["prompt"] for row in kept] == CLEAN
    assert kept[0] == {"id": "r2", "prompt": CLEAN[0], "gold": "", "pool": "pool", "level": 2}
    assert [row.get("match", {}).get("id") for row in removed] == ["ferry", "ferry", "r2", None]
    assert [removed[at]["reason"] for at in (0, 2, 3)] == ["exact", "duplicate", "empty_prompt"]
    assert json.loads((tmp_path / "out/decontamination.json").read_text())["counts"]["kept"] == len(CLEAN)


@pytest.mark.parametrize(
    "shape", [list, lambda t: [{"problem": x} for x in t], lambda t: pa.table({"prompt": t})]
)
def test_rows_can_be_strings_dicts_or_a_table(shape):
    result = passband.decontaminate(shape([FERRY, *CLEAN]), eval=shape([FERRY, ENZYME]))
    assert [row["prompt"] for row in result.kept] == CLEAN
    assert (list(result.removals), result.suites[0].leaked) == ([0], 1)


def test_a_looser_result_restores_one_copy_of_a_repeated_row():
    result = passband.decontaminate([FERRY_REWORDED, FERRY_REWORDED, *CLEAN], eval=[FERRY])
    looser = result.at(1.0)
    assert (len(result.kept), len(looser.kept)) == (len(CLEAN), len(CLEAN) + 1)
    assert [row["reason"] for row in looser.removed] == ["duplicate"]
    assert looser.nearest_kept[0].prompt == FERRY_REWORDED


def test_the_earlier_pool_keeps_its_copy_and_equal_golds_agree():
    first, second = (
        [{"id": "z", "prompt": FERRY, "gold": "x+1"}],
        [{"id": "a", "prompt": FERRY, "gold": "1+x"}],
    )
    result = passband.decontaminate([first, second], no_eval=True)
    assert ([row["id"] for row in result.kept], result.counts["duplicate"]) == (["z"], 1)
    assert len(passband.decontaminate([first, second], no_eval=True, keep_duplicates=True).kept) == 2


def test_duplicates_are_the_same_whether_or_not_leaks_are_looked_for(cache_folder, monkeypatch):
    monkeypatch.setattr(workers, "CHUNK_ROWS", 3)
    pool = [*CLEAN, *(text.upper() for text in CLEAN[::2])]
    alone = passband.decontaminate(pool, no_eval=True).removed
    shutil.rmtree(cache_folder)
    assert passband.decontaminate(pool, eval=[FERRY]).removed == alone
    assert [row["prompt"] for row in alone] == pool[len(CLEAN) :]


def test_a_mistyped_path_is_not_taken_for_a_prompt(files):
    for path in ("my exams/aime.jsonl", "exams/aime"):
        with pytest.raises(PassbandError, match="no such file"):
            passband.decontaminate(files[0], eval=[path])


def test_a_missing_suite_is_refused(files):
    with pytest.raises(PassbandError, match="--no-eval"):
        passband.decontaminate(files[0], eval=[])


def test_nothing_is_written_over_an_input_or_a_build(files, tmp_path):
    passband.decontaminate(files[0], files[1], tmp_path / "out")
    before = (tmp_path / "out/removed.jsonl").read_bytes()
    with pytest.raises(PassbandError, match="another --out"):
        passband.decontaminate(tmp_path / "out/kept.jsonl", files[1], tmp_path / "out")
    (tmp_path / "out/provenance.json").write_text("{}")
    with pytest.raises(PassbandError, match="holds a build"):
        passband.decontaminate(CLEAN, files[1], tmp_path / "out")
    assert (tmp_path / "out/removed.jsonl").read_bytes() == before


def test_the_summary_holds_no_control_characters():
    summary = str(passband.decontaminate([{"id": "mine\x1b[2J", "prompt": FERRY_REWORDED}], [FERRY]).at(1.0))
    assert "mine" in summary
    assert "\x1b" not in summary


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/decontamination.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert len(names["clean"].removed) == 1
    assert (tmp_path / "stricter/kept.jsonl").exists()


def test_a_sources_domain_column_is_still_there_for_the_build(tmp_path):
    rows = [{"question": text, "subject": "misc", "domain": f"d{n}"} for n, text in enumerate(CLEAN[:2])]
    passband.decontaminate(rows, eval=["Which prime follows 89?"], out=tmp_path / "clean")
    kept = passband.inspect(tmp_path / "clean/kept.jsonl", domain_column="domain")
    assert [prompt.domain for prompt in kept] == ["d0", "d1"]
