"""Golds that list alternatives."""

import numpy as np
import pytest

from passband import Prompt, verify
from passband.verifiers import Judge


@pytest.mark.parametrize("verifier", ["math", "exact"])
@pytest.mark.parametrize(
    "gold", [["Prague", "Praha"], '["Prague", "Praha"]', {"target": np.array(["Prague", "Praha"])}]
)
def test_any_one_alternative_solves(gold, verifier):
    answers = ("Prague", "Praha", "Brno", "Prague or Brno")
    solved = [verify(f"<answer> {each} </answer>", gold, verifier=verifier).solved for each in answers]
    assert solved == [True, True, False, False]


def test_an_alternative_is_compared_by_its_value():
    assert verify(r"\boxed{6/8}", r'["\\frac{3}{4}", "0.75"]', prompt="Find the roots.")
    assert verify(r"\boxed{144}", '["144"]')


@pytest.mark.parametrize(
    ("gold", "prompt"),
    [
        ([1, 2], None),
        (["1", "2"], "Find all roots."),
        (["A", "C"], "Which are primes?\nA. 2\nB. 4\nC. 5\nD. 6"),
    ],
)
def test_the_parts_of_one_answer_are_all_needed(gold, prompt):
    assert verify(rf"\boxed{{{gold[0]}, {gold[1]}}}", gold, prompt=prompt)
    assert not verify(rf"\boxed{{{gold[0]}}}", gold, prompt=prompt)


def test_alternatives_may_name_an_option():
    question = "Which?\nA) Brno\nB) Prague"
    assert verify("B", ["Prague", "Praha"], prompt=question, verifier="choice")
    assert not verify("A", ["Prague", "Praha"], prompt=question, verifier="choice")


def test_a_row_is_set_aside_only_if_no_alternative_can_be_checked():
    assert Judge().screen(Prompt("", "Where?", '["", "?"]'))
    assert not Judge().screen(Prompt("", "Where?", '["?", "Prague"]'))
