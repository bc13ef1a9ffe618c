import pytest

from passband.pools import screen
from passband.types import Prompt


@pytest.mark.parametrize(
    ("question", "gold", "cause"),
    [
        (" \n", "1", "prompt is empty"),
        ("What is 1?", " ", "gold is empty"),
        ("Prove that 7 is prime.", "", "proof"),
        ("Let $a, b > 0$. Show that $a/b + b/a \\ge 2$.", "2", "proof"),
        ("If $n$ is odd, prove that 8 divides $n^2 - 1$.", "8", "proof"),
        ("For all real x prove that x^2 >= 0.", "0", "proof"),
        ("Prove that one can find two equal remainders among any 8 integers.", "8", "proof"),
        ("Prove that 7 is prime.\n\nWhat is your final answer? Put it in \\boxed{}.", "proof", "proof"),
        ("已知 a > 0，求证 a + 1/a ≥ 2。", "2", "proof"),
        ("Is every triangle with two equal bisectors isosceles? Use $a = b$.", "proof", "proof"),
    ],
)
def test_rows_without_a_checkable_answer_are_set_aside(question, gold, cause):
    assert cause in screen(Prompt("a", question, gold)).detail


@pytest.mark.parametrize(
    ("question", "gold"),
    [
        ("Show that the sequence converges and find its limit.", "2"),
        ("Prove that there are finitely many. Find the largest.", "11"),
        ("Find, with proof, the least n.", "4"),
        ("Find the smallest n, or show that there is none.", "3"),
        ("The records show that 5 hens lay 10 eggs. Give the number for one hen.", "2"),
        ("Dough takes 2 hours to prove and 1 to bake. Total hours:", "3"),
        ("Prove or disprove: 91 is prime.", "False"),
        ("What follows a theorem?", "proof"),
        ("Zero, please.", "0"),
    ],
)
def test_a_question_that_mentions_proving_is_kept(question, gold):
    assert screen(Prompt("a", question, gold)) is None


def test_only_the_last_question_counts_and_a_users_verifier_may_check_proofs():
    shots = [{"role": "user", "content": "Prove that 1 = 1."}, {"role": "assistant", "content": "Done."}]
    assert screen(Prompt("a", [*shots, {"role": "user", "content": "2 + 2 ="}], "4")) is None
    assert screen(Prompt("a", "Prove that 1 = 1.", "rfl", verifier="lean:check")) is None
