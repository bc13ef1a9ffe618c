import numpy as np
import pytest

from passband import verify
from passband.types import Prompt
from passband.verifiers import Judge
from passband.verifiers.rewards import compute_score

COUNTDOWN = {"target": 24, "numbers": [3, 3, 8, 8]}
KNIGHTS = {"solution_text_format": "(1) Tam is a knight\n(2) Uri is a knave"}


@pytest.mark.parametrize(
    "response",
    [
        "<answer> 8 / (3 - 8 / 3) </answer>",
        "<answer>8 ÷ [3 − 8 ÷ 3] = 24</answer>",
        r"\boxed{24 = \frac{8}{3 - \frac{8}{3}}}",
        "Try 8 * 3 = 24 first.\nThe expression is: **8 / (3 - 8 / 3)**.",
        "<think><answer>8 * 3</answer></think><answer>8/(3-8/3)</answer>",
    ],
)
def test_countdown_takes_any_expression_that_reaches_the_target(response):
    assert verify(response, COUNTDOWN)


@pytest.mark.parametrize(
    "answer",
    [
        "24",
        "8 * 3",
        "8 * 3 * 3 / 3",
        "8 + 8 + 3 + 3 = 24",
        "8 + 8 + 3 + 3 = 8 / (3 - 8 / 3)",
        "8 / (3 - 8 / 3) = 25",
        "8 * 8 / (3 - 3)",
        "8 ** 8 ** 3 ** 3",
        "8 * 3 + 3 // 8",
        "8.3 * 3.8",
        "(" * 400 + "8 + 8 + 3 + 3" + ")" * 400,
    ],
)
def test_countdown_takes_nothing_else(answer):
    assert verify(f"<answer>{answer}</answer>", COUNTDOWN).outcome == "wrong"


def test_countdown_is_rewarded_from_verls_own_file():
    gold = {"target": np.int64(24), "numbers": np.array([3, 3, 8, 8])}
    assert [compute_score("countdown", f"<answer>{a}</answer>", gold) for a in ("8/(3-8/3)", "24")] == [1, 0]


@pytest.mark.parametrize(
    ("response", "solved"),
    [
        ("<answer>Uri is a **knave**, and Tam is a knight.</answer>", True),
        ("Suppose Tam is a knave. No.\n\nTam: knight\nUri: knave", True),
        (r"\boxed{\text{Tam is a knight, Uri is not a knight}}", True),
        ("<answer>Tam is a knight</answer>", False),
        ("<answer>Tam is a knight or a knave. Uri is a knave.</answer>", False),
        ("<answer>Tam is a knight. Tam is a knave. Uri is a knave. Uri is a knight.</answer>", False),
        ("<answer>Tam is not a knight. Uri is a knave.</answer>", False),
    ],
)
def test_knights_needs_one_right_role_for_each_person(response, solved):
    assert verify(response, KNIGHTS).solved == solved


def test_a_required_format_holds_for_puzzles():
    assert verify("8 / (3 - 8 / 3)", COUNTDOWN, answer_format="tags").outcome == "no_answer"


@pytest.mark.parametrize("gold", ['{"solution_text_format": "reachable"}', '{"target": "a", "numbers": [1]}'])
def test_another_task_in_a_puzzles_layout_is_set_aside(gold):
    assert "not of the form" in Judge().screen(Prompt("a", "Well?", gold)).detail
