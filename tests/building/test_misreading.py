import json

import pytest

import passband
from passband import PassbandError
from passband.building.screening import forecast
from passband.verifiers import Judge
from tests.building.lab import problems, write_rows
from tests.sandbox import need_sandbox


def refusal_of(rows):
    with passband.inspect(rows) as pool, Judge() as judge:
        return forecast(pool, judge).refusal


def worked(rows, off_by=0):
    return [row | {"solution": rf"Add them: \boxed{{{int(row['answer']) + off_by}}}."} for row in rows]


def test_a_source_that_collapses_stops_the_build_before_any_rollout(lab):
    rows = [{"prompt": f"Preamble {'AB'[n % 2]}.", "tale": f"Tale {n}", "answer": n} for n in range(12)]
    with pytest.raises(PassbandError, match=r"misread collapses into duplicates.*--prompt-column.*tale"):
        lab.build(lab.pool, write_rows(lab.folder / "misread.jsonl", rows))
    assert not lab.asked()


def test_programs_with_one_prompt_and_different_tests_collapse_too():
    need_sandbox()
    rows = [{"prompt": "import math", "gold": f"assert f{n}() == {n}"} for n in range(12)]
    assert "collapses" in str(refusal_of(rows))
    assert refusal_of(rows[:2] * 50) is None


def test_a_pool_that_repeats_its_rows_still_builds(lab):
    repeated = [row | {"copy": copy} for copy in range(100) for row in problems(10)]
    lab.build(write_rows(lab.folder / "repeated.jsonl", repeated))
    assert len(lab.bucket("removed")) == 990


def test_a_corrected_copy_of_a_pool_is_no_collapse(lab):
    corrected = write_rows(lab.folder / "corrected.jsonl", [row | {"answer": "1"} for row in problems(10)])
    with passband.inspect(lab.pool, corrected) as pool:
        removed, refusal = forecast(pool, Judge())
    assert (len(removed), refusal) == (20, None)


def test_solutions_that_fail_their_own_golds_stop_the_build(lab):
    shifted = write_rows(lab.folder / "shifted.jsonl", worked(problems(40), off_by=8))
    with pytest.raises(PassbandError, match=r"12 of the 12 reference solutions.*--gold-column.*--columns"):
        lab.build(shifted)
    assert not lab.asked()
    assert lab.build(shifted, columns=["answer"]).counts.buckets["prompts"]


def test_some_wrong_solutions_and_those_without_an_answer_stop_nothing():
    assert refusal_of(worked(problems(20), off_by=1) + worked(problems(20, start=20))) is None
    assert refusal_of([row | {"solution": "Add 1 to 1 and go on."} for row in problems(20)]) is None


@pytest.mark.parametrize(
    ("solution", "refused"),
    [("print(int(input()) * {n})", False), ("print(0)", True), ("int main() {{ return {n}; }}", False)],
)
def test_reference_programs_in_python_are_run_against_their_tests(solution, refused):
    need_sandbox()
    rows = [
        {
            "question": f"Multiply the number by {n}.",
            "input_output": json.dumps({"inputs": ["2"], "outputs": [str(2 * n)]}),
            "solutions": json.dumps([solution.format(n=n)]),
        }
        for n in (3, 50, 700)
    ]
    assert ("reference solutions" in str(refusal_of(rows))) == refused
