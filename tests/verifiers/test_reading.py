"""Which answer a response gives."""

import json
from pathlib import Path

import pytest

from passband import verify
from testbed.responses import DOES_NOT_PICK_B, PICKS_B, QUESTION, SOLVED, UNSOLVED, lines


@pytest.mark.parametrize(("gold", "response"), [line.split(" :: ") for line in lines(SOLVED)])
def test_one_final_answer_is_read(gold, response):
    verdict = verify(response, gold)
    assert verdict, verdict


@pytest.mark.parametrize(("gold", "response"), [line.split(" :: ") for line in lines(UNSOLVED)])
def test_hedges_drafts_and_mentions_are_not_solved(gold, response):
    verdict = verify(response, gold)
    assert not verdict, verdict


@pytest.mark.parametrize("response", lines(PICKS_B))
def test_a_choice_is_read(response):
    verdict = verify(response, "B", prompt=QUESTION)
    assert verdict.answer == "B" and verdict, verdict
    assert not verify(response, "A", prompt=QUESTION)


@pytest.mark.parametrize("response", [*lines(DOES_NOT_PICK_B), QUESTION])
def test_another_choice_or_several_are_not_solved(response):
    verdict = verify(response, "B", prompt=QUESTION)
    assert not verdict, verdict


def test_an_option_is_recognised_by_its_value():
    question = "What is left?\nA) 1/4\nB) 1/2\nC) 3/4"
    assert verify("\\boxed{0.5}", "B", prompt=question)
    assert verify("So 0.5 of the cake is left.", "B", prompt=question)
    assert not verify("\\boxed{0.75}", "B", prompt=question)
    assert not verify("It is 1/2 or 3/4.", "B", prompt=question)


@pytest.mark.parametrize(
    "question",
    [
        "Which rises?\nA) P(A)\nB) (A) and (C) both\nC) P(B)\nD) seven",
        "How many? (A) four (B) five (C) six (D) seven",
        "How many? A. four B. five C. six D. seven",
        "How many?\n$\\textbf{(A)}\\ 4\\qquad\\textbf{(B) }5\\qquad\\textbf{(C)}\\ 6\\qquad\\textbf{(D)}\\ 7$",
    ],
)
def test_options_are_found_in_the_usual_layouts(question):
    assert verify("\\boxed{seven}", "D", prompt=question)
    assert not verify("\\boxed{seven}", "C", prompt=question)


def test_a_question_may_have_several_right_options():
    question = "Which are primes?\nA. 2\nB. 4\nC. 5\nD. 6"
    assert verify(r"\boxed{C, A}", "AC", prompt=question)
    assert not verify(r"\boxed{A}", "AC", prompt=question)
    assert not verify(r"\boxed{ABC}", "AC", prompt=question)


def test_a_question_may_count_in_myriads():
    assert verify("他还剩下3万元。", "3", prompt="他还剩多少万元？")
    assert not verify("他还剩下3万元。", "3", prompt="他还剩多少元？")


def test_an_echo_of_the_question_is_no_answer():
    question = "Tom has 14 apples in a basket. He gives none away. Count his apples"
    for echo in (question, "Tom has 14 apples in a basket."):
        assert verify(echo, "14", prompt=question).outcome == "no_answer"
    assert verify(f"{question}\nHe still has 14.", "14", prompt=question)


def test_a_box_in_the_question_is_no_answer():
    question = "Find x if x + 1 = 2. Answer in a box, as in \\boxed{1}."
    assert not verify(question, "1", prompt=question)


def test_a_number_from_the_question_yields_to_the_new_one():
    response = "It will take 5 days to sell 750 kilograms."
    assert verify(response, "5", prompt="How long does it take to sell 750 kilograms at 150 a day?")
    assert not verify(response, "750", prompt="How long does it take to sell 750 kilograms at 150 a day?")


def test_a_difference_is_a_whole_answer_only_where_the_question_compares():
    response = "So y is 12 greater than x."
    assert verify(response, "12", prompt="How much greater is y than x?")
    assert not verify(response, "12", prompt="Tom is older than Jim. What is y?")


@pytest.mark.parametrize(
    ("prompt", "response"),
    [
        ("What would it have cost?", "It would have been 12 without the discount."),
        (
            "Sam adds where he should subtract. What wrong answer does he get?",
            "The wrong answer is \\boxed{12}.",
        ),
        ("Ann has 20 and Bob has 8. How many more has Ann?", "The answer is 12 more than Bob."),
    ],
)
def test_a_question_may_ask_for_what_is_otherwise_no_answer(prompt, response):
    assert verify(response, "12", prompt=prompt)
    assert not verify(response, "12", prompt="What is the number?")


@pytest.mark.parametrize(
    "response", ["He has 12 fruits.", "So 12 represents the total.", "He has 12 once he buys more."]
)
def test_a_synonym_or_a_verb_after_the_number_is_no_other_thing(response):
    assert verify(response, "12 (apples)", prompt="Tom has 5 apples and buys 7. How many apples has he?")


def test_a_comma_parts_values_where_the_question_asks_for_several():
    assert verify("\\boxed{x = 1,5}", "1.5", prompt="Solve 2x = 3.")
    assert not verify("\\boxed{x = 1,5}", "1.5", prompt="Find all solutions of the equation.")


def test_a_noun_that_the_story_uses_for_something_else_is_wrong():
    question = "He has 6 oranges, and 2 red and 4 green apples. How many apples has he?"
    assert verify("He has 6 apples.", "6 (apples)", prompt=question)
    assert not verify("He has 6 oranges.", "6 (apples)", prompt=question)


def test_only_one_of_two_answers_to_the_same_question_is_scored():
    response = "The answer is 12.\nQuestion: What is 3 times 4?\nAnswer: 13"
    assert [verify(response, gold, prompt="What is 3 times 4?").solved for gold in ("12", "13")] == [
        False,
        True,
    ]
    assert [verify(response, gold, prompt="Add 5 and 7.").solved for gold in ("12", "13")] == [True, False]


def test_a_verdict_says_what_it_read_and_why():
    assert verify("So \\boxed{15}.", "14")[:3] == ("wrong", "15", "the marked answer differs from the gold")
    assert verify("\\boxed{15} or \\boxed{14}", "14").reason == "the response gives several different answers"
    assert verify("", "14").outcome == "no_answer"
    assert verify("\\boxed{14}", "14", truncated=True).outcome == "truncated"


@pytest.mark.parametrize("answer_format", ["boxed", "tags", "hashes"])
def test_a_strict_format_counts_only_that_format(answer_format):
    responses = {"boxed": "\\boxed{14}", "tags": "<answer>14</answer>", "hashes": "#### 14", "any": "14"}
    for name, response in responses.items():
        assert verify(response, "14", answer_format=answer_format).solved is (name == answer_format)


def test_a_thinking_policy_must_close_its_reasoning():
    assert not verify("It is \\boxed{14}.", "14", thinking=True)
    assert verify("Hm.</think>It is \\boxed{14}.", "14", thinking=True)


def test_exact_wants_the_same_characters():
    for response in ("007", "\\boxed{007}", "The answer is 007.", "<think>7</think> 007\n"):
        assert verify(response, "007", verifier="exact")
    for response in ("7", "\\boxed{7}", "\\boxed{7} or \\boxed{007}", "Agent 007 is a spy."):
        assert not verify(response, "007", verifier="exact")
    sentence = "It would be ~~red~~ if it could, but it is not"
    assert verify(f"<answer>{sentence}</answer>", sentence, verifier="exact")


REPORTED = list(map(json.loads, Path(__file__).with_name("reported_answers.jsonl").read_bytes().splitlines()))


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["id"])
def test_reported_responses(case):
    verdict = verify(case["response"], case["gold"], prompt=case["prompt"], verifier=case.get("verifier"))
    assert verdict.solved is case["correct"], verdict


def test_a_brief_opening_in_the_words_of_the_question_is_the_answer():
    response, question = "42 rolls are left. He made 6 × 12 = 72 and sold 30.", "How many rolls are left?"
    assert verify(response, "42", prompt=question)
    assert not verify(response, "72", prompt=question)


def test_several_right_options_may_be_named_in_a_sentence():
    question = "Which are primes?\nA. 2\nB. 4\nC. 5\nD. 6"
    assert verify("The answer is A and C.", "A, C", prompt=question)
    assert verify("答案是AC。", "A, C", prompt=question)
    assert not verify("答案是A。", "A, C", prompt=question)


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("Petya will get the token.", "Petya", "token"),
        ("The function $f(x+1)$ is odd.", "odd", "function"),
        ("Yes, there are many.", "Yes", "many"),
    ],
)
def test_a_gold_that_is_a_sentence_is_solved_by_its_point(gold, right, wrong):
    assert verify(f"\\boxed{{{right}}}", gold)
    assert not verify(f"\\boxed{{{wrong}}}", gold)


@pytest.mark.parametrize(
    ("response", "solved"),
    [
        ("The answer would be 12, but we double-counted", []),
        ("The answer would be 12, but we double-counted. Dividing by 2 gives 6.", ["6"]),
        ("So \\boxed{6}.\n\nNote: if order mattered, the answer would be \\boxed{12}.", ["6"]),
        ("So \\boxed{6}.\nIf you want, I can show the next case, where the answer is 12.", ["6"]),
        ("So \\boxed{12}. Wait. If each pair counts once, the answer would be \\boxed{6}.", ["6"]),
    ],
)
def test_what_the_answer_would_be_is_not_what_it_is(response, solved):
    assert [gold for gold in ("6", "12") if verify(response, gold)] == solved


def test_a_bold_choice_may_be_followed_by_remarks_on_the_other_letters():
    question = "Which gas is commonest in air?\nA. Oxygen\nB. Argon\nC. Nitrogen\nD. Helium"
    response = "**C. Nitrogen** makes up 78%.\n\n- A is 21%.\n- B is 1%.\n- D is a trace."
    assert [gold for gold in "ABCD" if verify(response, gold, prompt=question)] == ["C"]


OPTIONS = "Which way?\nA) up\nB) down\nC) left\nD) right"
CHANCE = "What is the probability?"


@pytest.mark.parametrize(
    ("response", "question", "solves", "does_not"),
    [
        (r"\boxed{12}. Hmm… so it is 6.", "How many?", "6", "12"),
        (r"\boxed{12}. Each pair was counted twice, so it's 6", "How many?", "6", "12"),
        (r"\boxed{12}. So it is 6 more than Tom's.", "How many?", "12", "6"),
        ("**TL;DR:** 6\n\nEach meets 3 others, so there are 12 ordered pairs.", "How many?", "6", "12"),
        ("Not A, not B… So C.", OPTIONS, "C", "B"),
        ("It isn't A or B, so it's C.", OPTIONS, "C", "A"),
        ("C ✅", OPTIONS, "C", "A"),
        ("A) up ❌\nB) down ❌\nC) left ✅\nD) right ❌", OPTIONS, "C", "D"),
        ("So 3 out of 8 marbles are red.", CHANCE, "3/8", "3"),
        (r"\boxed{3 \text{ out of } 8}", "", "0.375", "3"),
        ("The answer is 3 out of 8.", "How many are red?", "3", "3/8"),
        (r"\boxed{2i + 3j - k}", "", "(2, 3, -1)", "(2, 3, 1)"),
        (
            r"\boxed{\frac{1}{2}\hat{\mathbf{i}} - \sqrt{2}\,\vec k}",
            "",
            r"(0.5, 0, -\sqrt2)",
            r"(0.5, -\sqrt2)",
        ),
        (r"\boxed{(2, -1)}", "", r"2\hat{\imath} - \hat{\jmath}", "2 - i"),
    ],
)
def test_ordinary_ways_to_give_one_answer(response, question, solves, does_not):
    assert verify(response, solves, prompt=question)
    assert not verify(response, does_not, prompt=question)


@pytest.mark.parametrize(
    "response", ["A ✅\nC ✅", "C ❌", "A) up ✅\nC) left ✅", "So C or A.", "So not C."]
)
def test_ticks_and_conclusions_give_a_guesser_nothing(response):
    assert not verify(response, "C", prompt=OPTIONS)


def test_a_share_that_is_copied_from_the_question_is_no_answer():
    assert not verify("3 out of 8 marbles are red.", "3/8", prompt=f"3 out of 8 marbles are red. {CHANCE}")
