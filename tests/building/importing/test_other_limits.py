import pytest

import passband
from tests.building.importing.bench import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def truncated(bench):
    return {id: row["truncated"] for id, row in bench.measured().items() if row["truncated"]}


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("counted", [False, True])
def test_imports_are_cut_under_a_lower_limit_and_stand_under_a_higher(bench, named, counted):
    rows = bench.responses(16)
    for row in rows:
        long = row["id"] == "q6"
        row["response"] = "Hmm. " * 60 * long + row["response"]
        row |= {"tokens": 80 if long else 9} if counted else {}
    file = bench.file(rows)
    bench.build(file, max_tokens=100)
    for limit, cut in ((50, {"q6": 16}), (50, {"q6": 16}), (200, {})):
        assert bench.build(*[file] * named, max_tokens=limit).counts.imported == len(rows)
        assert truncated(bench) == cut and not bench.drawn
        assert passband.audit(bench.out)


@pytest.mark.parametrize("named", [False, True])
def test_a_file_with_cut_off_rollouts_does_not_serve_a_higher_limit(bench, named, caplog):
    file = bench.file(row | {"truncated": row["id"] == "q6"} for row in bench.responses(16))
    bench.build(file, max_tokens=100)
    assert bench.build(*[file] * named, max_tokens=200).counts.imported == 0
    assert not truncated(bench) and "would be biased" in caplog.text


def test_counts_serve_only_their_own_limit(bench):
    file = bench.file({"id": row["id"], "successes": i, "rollouts": 16} for i, row in enumerate(bench.rows))
    assert [bench.build(file, max_tokens=limit).counts.imported for limit in (100, 50, 100)] == [192, 0, 192]


@pytest.mark.parametrize("change", ["instruction", "deletion"])
def test_a_file_is_not_read_again_for_other_prompts_or_once_it_is_gone(bench, change, caplog):
    file = bench.file(bench.responses(16))
    bench.build(file, max_tokens=100)
    if change == "deletion":
        file.unlink()
    built = bench.build(max_tokens=50, instruction="Be brief." if change == "instruction" else None)
    assert built.counts.imported == 0 and "name it with --rollouts-from" in caplog.text
