import pytest

from passband import verify
from passband.errors import PassbandError, VerifierFailed
from passband.recipe.verifying import Verifying
from passband.types import Prompt
from passband.verifiers import Judge
from passband.verifiers.rewards import compute_score, trl_reward

FOREIGN = [
    ('{"header": ["Seat"], "rows": [["1"]]}', "an object"),
    ("{'value': 5, 'modulus': 7}", "an object"),
    ('[{"num_words": 50, "relation": "at least"}]', "an object"),
    ('"input": {"start": 808}', "an object"),
    ('[{"input": "1 2", "output": "3"}]', "a program's tests"),
    ("eJxrYJnqzwABPd7R1UqZeQWlJUpWCkqGCkYxeUo6Ckr5pSVQIWOgQK2OApIiUwVzdEWGIG21sVP0ACjfGKU=", "packed data"),
    ("def add(a, b):\n    return a + b", "a program"),
    ("#include <stdio.h>\nint main() {}", "a program"),
    ("SELECT name FROM singers", "a program"),
    ("select name from singers where age = 30", "a program"),
    ("const next = (a) => a + 1", "a program"),
    ("theorem zero (n : Nat) : n + 0 = n := by simp", "a program"),
    ('[get_weather(city="Paris")]', "a call to a tool"),
    *(
        (gold, "neither mathematics nor words")
        for gold in (
            *(
                "CCO",
                "CC(=O)O",
                "c1ccccc1",
                "N#N",
                r"^\d+$",
                "[A-Z]{3}",
                ".*foo",
                "ls -la",
                "mkdir a && cd a",
            ),
            *("<a>1</a>", "<br/>", "name: x\nage: 3", "- a\n- b"),
        )
    ),
]


@pytest.mark.parametrize(("gold", "kind"), FOREIGN)
def test_a_gold_that_is_no_answer_is_never_judged_as_maths(gold, kind):
    assert f"looks like {kind}" in Judge().screen(Prompt("a", "Well?", gold)).detail
    with pytest.raises(VerifierFailed, match=kind):
        verify(r"\boxed{1}", gold)
    assert compute_score("pool", gold, gold) == 0
    assert trl_reward([r"\boxed{1}"], [gold]) == [None]


@pytest.mark.parametrize(
    "gold",
    [
        "{1, 2}",
        r"\{x : x > 0\}",
        "{x: x > 0}",
        "[[1, 2], [3, 4]]",
        '["Prague", "Praha"]',
        "f'(x) : 2",
        "import duty",
        *("C++", "A*", "CCl4", "Cocos", "AT&T", "cos -x", "c(c-1)", "<1,2,3>", "(+)-limonene", "[Ar] 3d5"),
        "ACGTTGCAACGTTGCAACGTTGCAACGTTGCAACGTTGCA",
        "Run it:\n```python\nprint(5)\n```\nSo \\boxed{5}.",
    ],
)
def test_answers_that_resemble_those_still_go_to_maths(gold):
    assert Judge().name_for(Prompt("a", "Well?", gold)) == "math"


def test_prose_that_answers_a_question_outside_maths_needs_a_judge():
    sky = Prompt(
        "a", "Why is the sky blue?", "Air scatters short wavelengths much more strongly than long ones."
    )
    assert Judge().name_for(sky) == "judge"
    assert (
        Judge().name_for(Prompt("a", "天为何是蓝的", "空气对短波长的光散射得比长波长的光强烈得多")) == "judge"
    )
    assert "--judge-model" in Judge().screen(sky).detail
    with pytest.raises(PassbandError, match=r"judge.model"):
        verify("Scattering.", sky.gold, prompt=sky.prompt)
    with pytest.raises(PassbandError, match=r"judge.model"):
        verify("Scattering.", sky.gold)


def test_prose_about_maths_earns_no_reward_and_its_verdict_says_what_would_check_it():
    question, gold = "Cut a triangle in 2.", r"\text{It can be cut along the midline to form a parallelogram}"
    assert "--verifier judge" in verify(r"\boxed{midline}", gold, prompt=question).reason
    assert trl_reward([r"\boxed{midline}"], [gold], prompts=[question]) == [None]


def test_with_a_judge_model_all_prose_goes_to_it():
    cut = Prompt("a", "Cut a triangle in 2.", "It can be cut along the midline to form a parallelogram.")
    assert "--verifier judge" in Judge().screen(cut).detail
    settings = Verifying(judge_model="grader", judge_endpoint="http://127.0.0.1:1/v1")
    assert Judge(settings).name_for(cut) == "judge"


@pytest.mark.parametrize(
    "gold",
    [
        '{"instruction_id_list": ["punctuation:no_comma"], "kwargs": [{}]}',
        "[{'instruction_id': ['punctuation:no_comma'], 'kwargs': [None]}]",
        '{"func_name": "validate_no_commas", "N": null}',
    ],
)
def test_rules_go_to_constraints_as_they_were_published(gold):
    assert [verify(text, gold).solved for text in ("Boats rock.", "Boats rock, gulls cry.")] == [True, False]


def test_a_verifier_that_the_user_names_gets_any_gold():
    assert verify(FOREIGN[0][0], FOREIGN[0][0], verifier="exact")
