import pytest

from passband import verify
from passband.pools import read_pools
from passband.recipe import Reading
from passband.text.options import lettered_options

LABELS = ["\n%s) ", "\n(%s) ", "\n%s. ", "\n%s: ", " (%s) ", r"\qquad\textbf{(%s)}\ "]
LISTS = [
    "".join(label % letter + value for letter, value in zip("ABCD", "3579", strict=True)) for label in LABELS
]
LISTS += ["\na) 3\nb) 5\nc) 7\nd) 9", " a ) 3 , b ) 5 , c ) 7 , d ) 9"]


@pytest.mark.parametrize("listed", LISTS)
def test_every_form_is_read_in_a_question_by_the_verifier_and_in_a_cell(listed):
    question = f"Which is a square?{listed}"
    assert lettered_options(question).options == {"A": "3", "B": "5", "C": "7", "D": "9"}
    assert verify(r"\boxed{9}", "D", prompt=question)
    assert not verify(r"\boxed{7}", "D", prompt=question)
    with read_pools([[{"question": "Which?", "options": listed, "answer": "D"}]], Reading()) as pool:
        assert [prompt.text for prompt in pool] == ["Which?\nA) 3\nB) 5\nC) 7\nD) 9"]


@pytest.mark.parametrize("listed", LISTS)
def test_options_that_the_question_lists_are_not_added_again(listed):
    row = {"question": f"Which?{listed}", "options": list("3579"), "answer": "D"}
    with read_pools([[row]], Reading()) as pool:
        assert [prompt.text for prompt in pool] == [row["question"]]


@pytest.mark.parametrize(
    "text",
    [
        "A line joins A. It meets B. Then it meets C. It ends at D. How long is it?",
        "A ball is dropped.\n(a) How far does it fall?\n(b) How fast does it land?",
        "draw(P--A); draw(P--B); draw(P--C); draw(P--D);",
        "Who speaks first?\nA: Hello\nB: Good morning",
    ],
)
def test_points_parts_and_speakers_are_not_options(text):
    assert lettered_options(text) is None
