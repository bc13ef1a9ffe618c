import pytest

from passband import PassbandError
from passband.recipe import Verifying
from passband.reviewing.checking import check_correction
from passband.types import Prompt
from passband.verifiers import Judge

OPTIONS = "Which is even?\nA) 3\nB) 4\nC) 5"


def check(present, gold, question="What is it?", answers=(), verifier=None):
    check_correction(gold, Prompt("a", question, present), Judge(Verifying.of(verifier=verifier)), answers)


@pytest.mark.parametrize(
    ("present", "gold", "why"),
    [
        ("12", "I don’t know.", "is no answer"),
        ("Paris", "not sure", "is no answer"),
        ("x^2", "n/a", "is no answer"),
        ("12", "should be 5", "this has words"),
        ("\\frac{x}{2}", "不知道", "this has words"),
        ("12", "5 (not sure)", "this has words"),
        ("12", "x+1 I guess", "this has words"),
        ("12", "5 or so", "this has words"),
        ("12", "ill-posed", "this has words"),
        ("12", "12.0", "written another way"),
        ("\\frac{1}{2}", "0.5", "written another way"),
        ("x+1", "$1 + x$", "written another way"),
    ],
)
def test_a_remark_or_the_same_answer_is_no_correction(present, gold, why):
    with pytest.raises(PassbandError, match=why):
        check(present, gold)


def test_a_choice_is_not_corrected_to_its_own_letter():
    with pytest.raises(PassbandError, match="written another way"):
        check("A", "(A)", OPTIONS)


@pytest.mark.parametrize(
    "case",
    [
        {"present": "0.333", "gold": "1/3"},
        {"present": "12", "gold": "\\text{no solution}"},
        {"present": "12", "gold": "no solution", "answers": ["No solution"]},
        {"present": "12", "gold": "\\infty"},
        {"present": "12", "gold": "5 apples"},
        {"present": "12", "gold": "2 cm or 3 cm"},
        {"present": "12", "gold": "arcsin x + 2abc"},
        {"present": "Monday", "gold": "Tuesday"},
        {"present": "True", "gold": "Unknown", "question": "Is it true, false or unknown?"},
        {"present": "1/2", "gold": "0.5", "verifier": "exact"},
    ],
)
def test_another_answer_is_a_correction(case):
    check(**case)
