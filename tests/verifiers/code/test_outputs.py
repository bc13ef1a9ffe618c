import pytest

from passband.verifiers.code.comparing import same_output
from passband.verifiers.code.statements import leniency_of
from tests.verifiers.code.running import cases, objection, run, tells_apart

ANY_ORDER = "Print them in any order."


@pytest.mark.parametrize(
    ("question", "expected", "right", "wrong"),
    [
        ("", "123456789.00", "123456789", "123456789.01"),
        ("", "4", "4.0", "4.0000001"),
        ("", "1000", "1000.00", "1e3"),
        ("", "007", "007\n", "7"),
        ("", "9007199254740993", "9007199254740993.0", "9007199254740992.0"),
        (
            "The absolute or relative error must not exceed $10^{ - 6}$.",
            "123456789.00",
            "123456700",
            "123456000",
        ),
        ("An absolute error of 1e-4 is fine.", "1000.5", "1000.50005", "1000.51"),
        ("Answers within 10<sup>-5</sup> are accepted.", "2", "2.000004", "2.0001"),
        ("The error must be under 10⁻⁹.", "0.5", "0.5000000001", "0.5000001"),
        ("Print at least 3 digits after the decimal point.", "0.33333", "0.333", "0.33"),
        ("A relative error of 0.01 is fine.", "1000", "1000.5", "1001"),
        ("Each step takes 0.01 seconds.", "0.5", "0.50", "0.505"),
        ("You can print each letter in any case (upper or lower).", "YES", "yEs", "NO"),
        ("In any case, print YES or NO.", "YES", "YES", "yes"),
        (ANY_ORDER, "3\n1 2 5", "3\n5 1 2", "5\n3 1 2"),
        (ANY_ORDER, "1 2\n3 4", "3 4\n1 2", "1 4\n3 2"),
        (ANY_ORDER, "1 1 2", "2 1 1", "1 2 2"),
        ("For each test case, print them in any order.", "1 2\n3 4", "2 1\n4 3", "3 4\n1 2"),
        ("Print the minimum cost to visit them in any order.", "1 2", "1 2", "2 1"),
        ("Do not print them in arbitrary order.", "1 2", "1 2", "2 1"),
        ("", " *\n***\n", " * \n***", "*\n***"),
        ("Print a pyramid.", " 1\n2 3", " 1\n2 3\n", "1\n2 3"),
        ("", " 1\n2  3", "1 2 3", "1 3 2"),
    ],
)
def test_outputs_may_differ_as_the_problem_states(question, expected, right, wrong):
    assert same_output(right, expected, leniency_of(question))
    assert not same_output(wrong, expected, leniency_of(question))


def test_asserts_have_the_stated_freedom_too():
    gold, code = "assert f() == [[1, 2], [3, 4]]", "def f():\n    return {}"
    right, wrong = code.format([[3, 4], [1, 2]]), code.format([[2, 1], [3, 4]])
    assert tells_apart(gold, right, wrong, prompt="You may return the answer in **any order**.")
    assert not run(right, gold)


def test_a_result_is_unwrapped_only_in_apps_style():
    first = "def f(xs):\n    return xs[0]"
    assert run(first, cases([[[1]], [[2, 3]]], [[1], [2]], fn_name="f"))
    assert not run(first, cases([[[1]], [[[2, 3]]]], [[1], [2, 3]], fn_name="f"))
    assert not run(first, cases([[[1]]], [[1]], fn_name="f", wrapped=False))
    assert not run(first, cases([[[1]]], [[1]], fn_name="f"), prompt="def f(xs) -> List[int]:")
    assert not run(first, cases(["[1]"], ["[1]"], fn_name="f"))


@pytest.mark.parametrize(
    "program",
    [
        "import pathlib\nprint(pathlib.Path('/dev/stdin').read_text())",
        "import os\nos.write(1, os.read(os.open('/dev/stdin', os.O_RDONLY), os.fstat(0).st_size))",
        "out = open('/dev/stdout', 'w')\nout.write(open(0).read())",
    ],
)
def test_the_standard_streams_open_by_name_and_number(program):
    assert run(program, cases(["7\n", "8\n"], ["7", "8"]))


SCRIPT = """import sys
given, _, output = (open(name).read() for name in sys.argv[1:])
a, b = map(int, output.split())
print(100 * (a + b == int(given)))"""
FUNCTION = "def check(given, expected, output):\n    return sum(map(int, output.split())) == int(given)"
SEVERAL = "Print two numbers that add up to n. If there are several answers, print any of them."


@pytest.mark.parametrize("checker", [SCRIPT, FUNCTION])
def test_a_rows_checker_decides(checker):
    gold = cases(["2", "4", "6"], ["1 1", "2 2", "3 3"], checker=checker)
    assert objection(gold, SEVERAL) is None
    assert tells_apart(gold, "print(input(), 0)", "print('garbage')")
    assert run("print(min(4, int(input())), 0)", gold).reason == "the checker rejects the output on case 3"


@pytest.mark.parametrize(
    ("gold", "question", "words"),
    [
        (cases(["2"], ["1 1"]), SEVERAL, "several valid outputs"),
        ("assert f(2) == [1, 1]", "If there are multiple answers, return any.", "several valid outputs"),
        (cases(["2"], ["1"]), "This is an **interactive** problem.", "interactive"),
        (cases(["2"], ["1"]), "Guess.\n\n-----Interaction-----\nAsk.", "interactive"),
        (cases(["2"], ["1"], interactive=True), "Guess.", "interactive"),
        (cases(["2"], ["1"], checker='#include "testlib.h"\nint main() {}'), "", "not Python"),
        (cases(["2"], ["1"], checker="print(1)"), "", "does nothing"),
        (cases(["2"], ["1"], checker="print(0)"), "", "own expected output"),
        (cases([[[2, 1]]], [None], fn_name="sort"), "", "does nothing"),
    ],
)
def test_problems_that_outputs_cannot_judge_are_set_aside(gold, question, words):
    assert words in objection(gold, question)


def test_other_uses_of_those_words_set_nothing_aside():
    question = (
        "An interactive quiz has several answers. Do not print any of them. Print the rest in any order."
    )
    assert objection(cases(["2"], ["1"]), question) is None
    assert objection("assert sum(f(2) or []) == 2", SEVERAL) is None
