import base64
import json
import pickle
import zlib

import pytest

from passband import PassbandError, verify
from passband.pools import read_pools, read_suites
from passband.recipe import Reading
from tests.pools.reading import read, write_jsonl
from tests.sandbox import need_sandbox

Q = "What is 2 + 3?"
ASKED = [{"role": "user", "content": Q}]
WITH_OPTIONS = f"{Q}\nA) four\nB) five\nC) six"
OPTIONS = ["four", "five", "six"]


@pytest.mark.parametrize(
    ("row", "prompt"),
    [
        ({"Problem": Q, "Final Answer": 5}, Q),
        ({"input": Q, "target": "5"}, Q),
        ({"question": Q, "answer": "2 + 3 = <<2+3=5>>5\n#### 5"}, Q),
        ({"problem": Q, "solution": r"Not \boxed{4}, as adding shows that it is $\boxed{5}$."}, Q),
        ({"problem": Q, "solution": r"It is $\boxed 5$."}, Q),
        ({"problem": Q, "solution": r"\boxed{4}", "answer": "5"}, Q),
        ({"prompt": Q, "solution": "5"}, Q),
        ({"query": Q, "response": "Add them.\nThe answer is: 5"}, Q),
        ({"Q": Q, "A": "5"}, Q),
        ({"problem": 17, "question": Q, "answer": "5"}, Q),
        ({"question": Q, "context": None, "final_answer": ["5"]}, Q),
        ({"Body": "Ann has 2.", "Question": "And 3 more?", "Answer": 5}, "Ann has 2. And 3 more?"),
        ({"instruction": "Add.", "input": "2, 3", "output": "5"}, "Add.\n\n2, 3"),
        ({"question": Q, "options": {"shuffle": True, "timed": False}, "answer": "5"}, Q),
        ({"question": Q, "options": "no calculator", "answer": "5"}, Q),
        ({"question": Q, "a": 2, "b": 3, "answer": 5}, Q),
        ({"prompt": ASKED, "reward_model": {"ground_truth": "5"}}, ASKED),
        ({"prompt": ASKED, "reward_model": {"ground_truth": '["5"]'}}, ASKED),
        ({"prompt": ASKED, "reward_model": {"ground_truth": {"solution": "x", "target": "5"}}}, ASKED),
        ({"prompt": json.dumps(ASKED), "reward_model": '{"ground_truth": "5"}'}, ASKED),
        ({"prompt": repr(ASKED), "reward_model": repr({"ground_truth": "5"})}, ASKED),
        ({"messages": [*ASKED, {"role": "assistant", "content": r"So \boxed{5}."}]}, ASKED),
        ({"messages": [*ASKED, {"role": "assistant", "content": "It is five."}], "answer": "5"}, ASKED),
        ({"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": "5"}]}, ASKED),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": Q}]}], "label": "5"}, ASKED),
        (
            {"system_prompt": "Be brief.", "question": Q, "answer": 5},
            [{"role": "system", "content": "Be brief."}, *ASKED],
        ),
    ],
)
def test_usual_layouts_need_no_options(row, prompt):
    [found] = read([row])
    assert (found.prompt, found.gold, found.verifier) == (prompt, "5", None)


def test_a_row_may_be_a_bare_conversation(tmp_path):
    turns = [{"from": "human", "value": Q}, {"from": "assistant", "ground_truth": {"value": "5"}}]
    (tmp_path / "pool.json").write_text(json.dumps([turns]))
    for path in (tmp_path / "pool.json", write_jsonl(tmp_path / "pool.jsonl", [turns])):
        assert [(p.prompt, p.gold) for p in read(path)] == [(ASKED, "5")]


@pytest.mark.parametrize(
    ("solution", "gold"),
    [
        (r"\boxed{\frac{1}{\sqrt{2}}}", r"\frac{1}{\sqrt{2}}"),
        (r"\boxed{\left\{1, 2\right.}", r"\left\{1, 2\right."),
        (r"The roots are $\boxed{1}$ and $\boxed{-2}$.", "1, -2"),
        (r"Cut off at \boxed{\frac{1}{", ""),
        ("The claim follows by induction.", ""),
    ],
)
def test_a_solution_gives_only_the_answer_that_it_marks(solution, gold):
    found = read([{"problem": "a", "solution": r"\boxed{1}"}, {"problem": "b", "solution": solution}])[1]
    assert (found.gold, found.columns["solution"]) == (gold, solution)


@pytest.mark.parametrize(
    "fields",
    [
        {"choices": OPTIONS, "answer": 1},
        {"choices": OPTIONS, "answer": "five"},
        {"choices": OPTIONS, "answer": "(b)"},
        {"choices": OPTIONS, "answer": "B. five"},
        {"options": ["A)four", "B)five", "C)six"], "correct": "B"},
        {"options": "a ) four , b ) five , c ) six", "correct": "b"},
        {"options": "['four' 'five' 'six']", "answer": "B"},
        {"options": json.dumps(OPTIONS), "answer": "B", "answer_index": 1},
        {"options": dict(zip("ABC", OPTIONS, strict=True)), "answer": "B"},
        {"choices": {"text": OPTIONS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"A": "four", "B": "five", "C": "six", "answer": "B"},
        {"Option 1": "four", "Option 2": "five", "Option 3": "six", "answer": "2"},
        {"question": WITH_OPTIONS, "choices": OPTIONS, "answer": "B"},
        {
            "question": {
                "stem": Q,
                "choices": [{"text": t, "label": k} for k, t in zip("ABC", OPTIONS, strict=True)],
            },
            "answerKey": "B",
        },
    ],
)
def test_options_join_the_prompt_and_the_gold_is_a_letter(fields):
    [found] = read([{"question": Q, **fields}])
    assert (found.prompt, found.gold, found.verifier) == (WITH_OPTIONS, "B", "choice")


def test_numbered_golds_are_read_as_the_whole_sample_shows(tmp_path):
    def letters(answers, options=OPTIONS, suffix=""):
        rows = [{"question": Q, "choices": options, "answer": answer} for answer in answers]
        return "".join(p.gold for p in read(f"{write_jsonl(tmp_path / 'pool.jsonl', rows)}{suffix}"))

    assert letters([0, 2]) == letters([1, 3]) == "AC"
    assert letters([1, 2], suffix="::index_base=1") == "AB"
    assert letters([1, 2], ["2", "1", "0"]) == "BC"
    assert letters(["1", "2"], ["2", "1", "0"]) == "BA"
    assert letters([1, 2], [2, 1, 0]) == "BA"
    with pytest.raises(PassbandError, match=r"row 301.*index_base=1"):
        letters([1] * 300 + [3])


def test_a_template_says_where_the_options_go():
    [found] = read([{"q": Q, "choices": OPTIONS, "answer": 1}], prompt_column=r"{q}\n{choices}\nPick one.")
    assert (found.prompt, found.gold) == (f"{WITH_OPTIONS}\nPick one.", "B")
    row = {"q": Q, "option1": "four", "option2": "five", "answer": "2"}
    [found] = read([row], prompt_column="{q} 1: {option1} 2: {option2}")
    assert (found.prompt, found.gold) == (f"{Q} 1: four 2: five", "2")


def test_a_right_answer_among_wrong_ones_gets_no_fixed_place():
    rows = [
        {
            "Question": f"{n}?",
            "Correct Answer": f"right {n}",
            **{f"Incorrect Answer {k}": f"{k}" for k in (1, 2, 3)},
        }
        for n in range(40)
    ]
    prompts = read(rows)
    assert all(f"{p.gold}) right" in p.prompt for p in prompts)
    assert {p.gold for p in prompts} == set("ABCD")


UNITTEST = """import unittest
class T(unittest.TestCase):
    def test_it(self):
        self.assertEqual(twice(2), 4)"""
STUB = 'def half(n):\n    return n / 2\n\ndef twice(n):\n    """Undo half."""\n'


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": STUB, "entry_point": "twice", "test": "def check(f):\n    assert f(half(4)) == 4"},
        {
            "text": "Double it.",
            "test_setup_code": "two = 2",
            "test_list": ["assert twice(two) == 4"],
            "code": "x",
        },
        {
            "question": "Write twice(n).",
            "test": "from solution import twice\ndef test_it():\n    assert twice(2) == 4",
        },
        {"instruct_prompt": "Write twice(n).", "test": UNITTEST, "entry_point": "twice"},
    ],
)
def test_tests_become_source_that_passes_right_code_and_fails_wrong_code(row):
    [found] = read([row])
    assert found.verifier == "code"
    assert "twice(" in found.prompt
    need_sandbox()
    for body, solved in (("2 * n", True), ("n", False)):
        assert verify(f"```python\ndef twice(n): return {body}\n```", found.gold).solved == solved


def test_a_prompt_gains_one_test_only_if_it_lacks_the_name():
    tests = ["assert twice(2) == 4", "assert twice(3) == 6"]
    bare, named = read(
        [{"text": text, "test_list": tests} for text in ("Double it.", "Write a function twice.")]
    )
    assert bare.prompt == f"Double it.\nYour code should pass this test:\n{tests[0]}"
    assert named.prompt == "Write a function twice."


CASES = {"inputs": ["1\n", "2\n"], "outputs": ["2\n", "4\n"]}
PACKED = base64.b64encode(
    zlib.compress(pickle.dumps(json.dumps([{"input": "2\n", "output": "4\n"}])))
).decode()


@pytest.mark.parametrize(
    "fields",
    [
        {"input_output": json.dumps(CASES), "solutions": "[]"},
        {"test_list": [{"input": "1\n", "output": ["2\n"]}, {"input": "2\n", "output": ["4\n"]}]},
        {
            "public_tests": {"input": ["1\n"], "output": ["2\n"]},
            "private_tests": {"input": ["2\n"], "output": ["4\n"]},
        },
        {"public_test_cases": json.dumps([{"input": "1\n", "output": "2\n"}]), "private_test_cases": PACKED},
        {"reward_model": {"ground_truth": json.dumps(CASES)}},
    ],
)
def test_input_and_output_cases_become_one_json_gold(fields):
    [found] = read([{"question": "Double it.", **fields}])
    assert (json.loads(found.gold), found.verifier) == (CASES, "code")


def test_function_cases_carry_the_name_and_the_prompt_the_starter_code():
    cases = json.dumps([{"input": "[1]\n2", "output": "3", "testtype": "functional"}])
    row = {"question_content": "Add.", "starter_code": "def add(a, b):", "public_test_cases": cases}
    [found] = read([{**row, "metadata": '{"func_name": "add"}'}])
    assert json.loads(found.gold) == {
        "inputs": [[[1], 2]],
        "outputs": [3],
        "wrapped": False,
        "fn_name": "add",
    }
    assert "def add(a, b):" in found.prompt


def test_a_builds_own_rows_are_read_as_they_stand():
    row = {"id": "a", "prompt": WITH_OPTIONS, "gold": r"\boxed{B}", "pool": "p", "verifier": "choice"}
    [found] = read([{**row, "reason": "in_band", "p_hat": 0.5, "context": "Old.", "choices": ["x", "y"]}])
    assert (found.id, found.prompt, found.gold) == ("a", WITH_OPTIONS, r"\boxed{B}")
    assert found.columns == {"context": "Old.", "choices": ["x", "y"]}


@pytest.mark.parametrize("before", [1, 600])
def test_rows_of_another_shape_in_the_same_file_are_recognised(before):
    rows = [{"question": f"{n}?", "answer": "1"} for n in range(before)]
    rows += [{"problem": Q, "solution": r"\boxed{5}"}, {"question": Q, "choices": OPTIONS, "answer": "B"}]
    found = read([*rows, {"question": Q}, {"answer": "5"}])
    assert [(p.prompt, p.gold) for p in found[before:]] == [(Q, "5"), (WITH_OPTIONS, "B"), (Q, ""), ("", "5")]
    assert (found[0].prompt, found[0].gold) == ("0?", "1")


@pytest.mark.parametrize("before", [1, 600])
def test_a_suite_never_loses_rows_of_an_unknown_shape(before):
    with pytest.raises(PassbandError, match="Frage"):
        read_suites([[{"question": Q}] * before + [{"Frage": Q}]], Reading())


@pytest.mark.parametrize(
    ("row", "flag"),
    [
        ({"Frage": Q, "answer": "5"}, "--prompt-column"),
        ({"problem": Q, "question": "Another?", "answer": "5"}, "--prompt-column"),
        ({"question": Q, "old_answer": "4", "new_answer": "5"}, "--gold-column"),
        ({"question": Q, "solution": "First we add,\nand then we stop."}, "--gold-column"),
    ],
)
def test_unclear_columns_are_refused_with_the_columns_and_the_flag(row, flag):
    with pytest.raises(PassbandError, match=flag) as refusal:
        read([row])
    assert all(name in str(refusal.value) for name in row)


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("task.text", "2 + 3"),
        ("task.parts.1", "3"),
        (
            r"{task.text}? Use \boxed{} and \frac{n}{n}, x^{k}, {1, 2}.",
            r"2 + 3? Use \boxed{} and \frac{n}{n}, x^{k}, {1, 2}.",
        ),
        (r"\sqrt{{n}} \neq {n}\n{Task.Text}", "\\sqrt{7} \\neq 7\n2 + 3"),
    ],
)
def test_options_name_nested_columns_and_templates(template, prompt):
    row = {"task": {"text": "2 + 3", "parts": [2, 3]}, "n": 7, "key": 5}
    [found] = read([row], prompt_column=template, gold_column="key", id_column="{n}_{key}")
    assert (found.id, found.prompt, found.gold) == ("7_5", prompt, "5")


def test_a_misspelt_column_is_refused():
    with pytest.raises(PassbandError, match="no column 'questoin'"):
        read([{"question": Q, "answer": 5}], prompt_column="Solve: {questoin}")


def test_a_sources_options_outrank_the_flags_and_suites_have_their_own(tmp_path):
    path = write_jsonl(tmp_path / "pool.jsonl", [{"x": "ex", "y": "why", "z": "zed"}])
    settings = Reading(prompt_column="x", gold_column="z", eval_prompt_column="z")
    pool = read_pools([path, f"{path}::prompt={{y}}, a=b::name=other::license=MIT"], settings)
    assert [(p.prompt, p.source) for p in pool] == [("ex", "pool"), ("why, a=b", "other")]
    assert [origin.declared_license for origin in pool.origins] == [None, "MIT"]
    assert read_suites([path], settings)[0].items[0].prompt == "zed"
    with pytest.raises(PassbandError, match="Did you mean gold"):
        read(f"{path}::glod=x")
