"""A boxed answer against a gold."""

import json
from pathlib import Path

import pytest

from passband import verify
from testbed.answer_pairs import DIFFERENT, SAME, cases


@pytest.mark.parametrize(("gold", "answer"), cases(SAME))
def test_an_answer_with_the_same_meaning_is_solved(gold, answer):
    assert verify(f"So we get $\\boxed{{{answer}}}$.", gold).outcome == "solved"


@pytest.mark.parametrize(("gold", "answer"), cases(DIFFERENT))
def test_an_answer_with_another_meaning_is_wrong(gold, answer):
    assert verify(f"So we get $\\boxed{{{answer}}}$.", gold).outcome == "wrong"


def test_a_backslash_that_json_swallowed_is_restored():
    assert verify("\\boxed{1.5}", json.loads(r'"3 \times \frac{1}{2}"'))


REPORTED = [json.loads(line) for line in Path(__file__).with_name("reported.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["id"])
def test_faults_reported_against_other_verifiers(case):
    assert verify(case["response"], case["gold"]).solved is case["correct"]


@pytest.mark.parametrize(
    ("prompt", "gold", "answer"),
    [
        ("Compute $\\binom{8}{2}$.", "28", "\\binom{8}{2}"),
        ("Simplify $\\frac{6}{8}$.", "\\frac34", "\\dfrac68"),
        ("Factor $x^2 - 1$.", "(x-1)(x+1)", "x^2-1"),
        ("What is 12 + 30?", "42", "12+30"),
        ("Give the answer as a common fraction.", "\\frac{600}{7}", "85.71"),
        ("List the roots in increasing order.", "1, 2", "2, 1"),
        ("Let k be an integer. Find the roots.", "k\\pi", "n\\pi"),
    ],
)
def test_the_prompt_can_rule_an_answer_out(prompt, gold, answer):
    assert verify(f"\\boxed{{{answer}}}", gold)
    assert not verify(f"\\boxed{{{answer}}}", gold, prompt=prompt)


@pytest.mark.parametrize(
    ("prompt", "gold", "answer"),
    [
        ("What percent is left?", "0.5", "0.5\\%"),
        ("How many million people live there?", "5", "5 \\text{ million}"),
        ("Pick one: (A) 10 (B) 12 (C) 14", "12", "B"),
        ("Find $3a + 2b$.", "7", "3a+2b = 7"),
        ("How many pupils came?", "6 (students)", "6 \\text{ pupils}"),
        ("He has 2 red and 4 green apples. How many fruits has he?", "6 (fruits)", "6 \\text{ apples}"),
    ],
)
def test_the_prompt_can_rule_an_answer_in(prompt, gold, answer):
    assert not verify(f"\\boxed{{{answer}}}", gold)
    assert verify(f"\\boxed{{{answer}}}", gold, prompt=prompt)


@pytest.mark.parametrize("response", ["It takes 150 min.", "\\boxed{150 min}", "The answer is 150 sec"])
def test_a_unit_that_is_also_a_functions_name_may_end_the_answer(response):
    assert verify(response, "150")
