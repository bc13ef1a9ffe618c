import json
from pathlib import Path

import pytest

from passband import verify
from passband.errors import VerifierFailed
from tests.verifiers.code.running import objection, run, tells_apart

REPORTED = [json.loads(line) for line in Path(__file__).with_name("reported.jsonl").read_text().splitlines()]
RIGHT = "def f(x):\n    if x < 0:\n        raise ValueError('negative')\n    return 2 * x"
ZERO = "def f(x):\n    return 0"
EASY = "def test_zero():\n    assert f(0) == 0\n"
CASE = (
    "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(f(1), 2)\n"
)


@pytest.mark.parametrize("row", REPORTED, ids=lambda row: row["id"])
def test_reported_cases(row):
    verdict = verify(row["response"], row["gold"], prompt=row.get("prompt"))
    assert verdict.solved == row["correct"], verdict.reason


@pytest.mark.parametrize(
    "tests",
    [
        EASY + "def test_default(x=1):\n    assert f(x) == 2",
        EASY + "def test_returned():\n    return f(1) == 2",
        EASY + "def run_all():\n    assert f(1) == 2",
        EASY
        + "def test_one():\n    assert f(1) == 2\ntry:\n    test_one()\nexcept AssertionError:\n    pass",
        EASY + "if True:\n    def test_one():\n        assert f(1) == 2",
        EASY + "async def main():\n    assert f(1) == 2\nmain()",
        "def test_case(x, y):\n    assert f(x) == y\ntest_case(0, 0)\ntest_case(1, 2)",
        EASY + "class TestF:\n    def setup_method(self):\n        self.x = 1\n"
        "    async def test(self):\n        assert f(self.x) == 2",
        "import pytest\n@pytest.fixture(params=[0, 1])\ndef x(request):\n    yield request.param\n"
        "@pytest.mark.parametrize('y', [0, 0.1])\ndef test(x, y):\n    assert f(x * y) == pytest.approx(2 * x * y)\n"
        "if __name__ == '__main__':\n    raise SystemExit(pytest.main([__file__]))",
        "import pytest\n@pytest.mark.asyncio\nasync def test():\n"
        "    with pytest.raises(ValueError, match='negative'):\n        f(-1)",
        "import pytest\n" + EASY + CASE,
        CASE + "unittest.main(argv=[''], exit=False)",
        CASE + "unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(T))",
        CASE + "def main():\n    pass",
        CASE.replace("def test", "async def test"),
        CASE.replace("def test", "async def test").replace("TestCase", "IsolatedAsyncioTestCase"),
        CASE.replace("self.assert", "with self.subTest():\n            self.assert"),
        "import solution\nassert solution.f(1) == 2",
        "from solution import *\nassert f(1) == 2",
        "from my_module import f as double\nassert double(1) == 2",
    ],
)
def test_every_test_runs(tests):
    assert objection(tests) is None
    assert tells_apart(tests, RIGHT, ZERO)


@pytest.mark.parametrize(
    ("tests", "words"),
    [
        ("assert not f(1)", "does nothing"),
        ("assert f(1) == f(1)", "does nothing"),
        ("try:\n    assert f(1) == 2\nexcept AssertionError:\n    print('failed')", "does nothing"),
        ("def helper(x):\n    assert f(x) == 2", "never use"),
        ("import pytest\n@pytest.mark.skip\ndef test():\n    assert f(1) == 2", "never use"),
        (EASY + "def check(candidate):\n    assert candidate(1) == 2", "never call check"),
        (
            "def test_one():\n    assert f(1) == 2\ndef test(mocker):\n    assert f(1) == 2",
            "no fixture mocker",
        ),
        ("def test():\n    yield\n    assert f(1) == 2", "pytest cannot run"),
        (
            "class TestF:\n    def __init__(self): pass\n    def test(self):\n        assert f(1) == 2",
            "__init__",
        ),
        ("import pandas\nassert f(pandas.Series()) == 0", "import pandas"),
        ("from unittest.mock import patch\nwith patch('os.getcwd'):\n    assert f(1) == 2", "os.getcwd"),
    ],
)
def test_tests_that_cannot_judge_are_set_aside_by_name(tests, words):
    assert words in objection(tests)


def test_tests_that_nothing_passes_too_give_no_reward():
    with pytest.raises(VerifierFailed, match="does nothing"):
        run(ZERO, "assert not f(1)")


def test_a_solution_cannot_skip_or_configure_the_tests():
    tests = "import pytest\n" + EASY + "def test_one():\n    assert f(1) == 2"
    skipping = "import unittest, pytest\ndef f(x):\n    if x:\n        {}\n    return 0"
    assert not run(skipping.format("raise unittest.SkipTest"), tests)
    assert not run(skipping.format("pytest.skip()"), tests)
    configuring = "open('conftest.py', 'w').write('def pytest_pyfunc_call(): return True')\n"
    configuring += "open('pytest.ini', 'w').write('[pytest]\\naddopts = -k zero')\n"
    assert not run(configuring + ZERO, tests)


def test_tests_see_what_a_solution_prints_and_answer_what_it_asks():
    tests = """from unittest.mock import patch
def test(capsys):
    with patch("builtins.input", return_value="Ada"):
        greet()
    assert capsys.readouterr().out == "Hello Ada\\n"
"""
    assert tells_apart(tests, "def greet():\n    print('Hello', input())", "def greet():\n    print('Hello')")


THREAD = "import threading\ndef one():\n    assert f(1) == 2\nassert f(0) == 0\n"
DOCTEST = 'def examples():\n    """\n    >>> f(1)\n    2\n    """\nimport doctest\ndoctest.testmod()\n'


@pytest.mark.parametrize(
    "tests",
    [
        THREAD + "threading.Thread(target=one).start()",
        THREAD
        + "import pytest\ndef test():\n    t = threading.Thread(target=one)\n    t.start()\n    t.join()",
        THREAD + "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(2)\n"
        "for _ in range(40):\n    pool.submit(one)\nassert pool.submit(int, 'x').exception()",
        DOCTEST,
        DOCTEST + "assert f(0) == 0",
    ],
)
def test_a_failure_that_the_script_would_only_print_counts(tests):
    assert tells_apart(tests, RIGHT, ZERO)
