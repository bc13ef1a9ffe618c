import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from passband import Prompt, verify
from passband.verifiers import Judge
from tests.verifiers.code import running

ADD = "assert add(1, 2) == 3\nassert add(20, 22) == 42"
RIGHT = "def add(a, b):\n    return a + b\n"
SUM_LINES = json.dumps({"inputs": ["1 2\n", "20 22\n"], "outputs": ["3\n", "42\n"]})
STARTER = '''from typing import List


def total(xs: List[int]):
    return sum(xs)


def split(n: int) -> List[int]:
    """Two numbers that add up to n."""
'''
CHECK = "def check(candidate):\n    assert total(candidate(7)) == 7\n\ncheck(split)"


def run(code, gold=ADD, **options):
    return running.run(code, gold, **options)


def observed(expression, setup=""):
    """Whether an expression is true inside a solution."""
    return run(f"import os, sys\n{setup}\ndef look():\n    return bool({expression})", "assert look()").solved


def test_asserts_pass_a_right_solution_and_name_the_line_that_fails_a_wrong_one():
    assert run(RIGHT).answer == RIGHT.strip()
    assert run(RIGHT).solved
    assert run("def add(a, b):\n    return 3").reason.startswith("a test fails at line 2")
    assert "SyntaxError" in run("def add(a, b:").reason


def test_tests_as_a_gold_choose_the_code_verifier():
    assert verify(RIGHT, ADD)
    assert verify(RIGHT, ADD.splitlines())
    assert verify(
        RIGHT, "import pytest\ndef test():\n    with pytest.raises(TypeError):\n        add(1, None)"
    )
    assert verify(
        RIGHT, json.dumps({"wrapped": True, "fn_name": "add", "inputs": [[1, 2]], "outputs": [[3]]})
    )


def test_the_last_definition_counts_and_a_usage_example_does_not():
    wrong = "```python\ndef add(a, b):\n    return 0\n```\n"
    right = f"```python\n{RIGHT}```\n"
    assert verify(f"{wrong}Better:\n{right}Use it so:\n```python\nprint(add(1, 2))\n```\n```\n3\n```", ADD)
    assert not verify(right + wrong, ADD)


@pytest.mark.parametrize(
    "response", ["I cannot do this.", f"```python\n{RIGHT}", f"<think>```python\n{RIGHT}```"]
)
def test_a_response_without_finished_code_has_no_answer(response):
    assert verify(response, ADD).outcome == "no_answer"


def test_starter_code_is_completed_by_a_body_or_a_whole_function():
    assert verify("    return [n, 0]\n", CHECK, prompt=STARTER)
    assert run(
        "def split(n: int) -> List[int]:\n    return [1, n - 1]", CHECK, prompt=STARTER + "\nThink first."
    )
    assert not verify("    return [n, 1]\n", CHECK, prompt=STARTER)


def fenced(*blocks):
    return "Then:\n".join(f"```python\n{block}\n```\n" for block in blocks)


@pytest.mark.parametrize(
    "response",
    [
        fenced(
            "import operator\nimport no_such_package",
            "PLUS = operator.add",
            "def add(a, b):\n    return PLUS(a, b)",
        ),
        fenced(
            "def add(a, b):\n    return plus(a, b)",
            "def plus(a, b):\n    return a + b\nprint(plus(int(input()), 1))",
        ),
        fenced(RIGHT + "a = int(input())\nprint(add(a, 1))"),
        fenced(RIGHT + "assert add(1, 1) == 3"),
        fenced("print('start')\ndef add(a, b):\n    return a + b + ZERO\nprint('ready')\nZERO = 0"),
        fenced("class Solution:\n    def add(self, a: Optional[int], b):\n        return math.floor(a + b)"),
        fenced(RIGHT, "def add(a, b):"),
        f"Here you go:\n\n{RIGHT}\nThis adds them.",
    ],
)
def test_a_right_solution_passes_in_the_styles_that_models_write(response):
    verdict = verify(response, ADD)
    assert verdict, verdict
    assert not verify(response, "assert add(1, 2) == 4")


def test_a_sample_input_is_not_taken_for_the_program():
    assert verify(fenced("print(sum(map(int, input().split())))") + "```\ninput: 1 2\n```", SUM_LINES)


def test_only_an_unfinished_starter_is_completed():
    assert run("pair = [n, 0]\nreturn pair", CHECK, prompt=STARTER)
    assert not run("    x = 1", prompt=f"Make this faster:\n```python\n{RIGHT}```")


def test_a_solution_cannot_replace_what_the_tests_rely_on():
    assert not run("def total(xs):\n    return 7\ndef split(n):\n    return []", CHECK, prompt=STARTER)
    patched = "import math, builtins\nmath.isclose = lambda *a: True\n"
    patched += "abs = builtins.abs = lambda x: 0\ndef f():\n    return 9"
    assert not run(patched, "assert math.isclose(f(), 1)")
    assert not run(patched, "assert abs(f() - 1) < 0.1")
    assert run(patched, "assert math.isclose(f(), 9)")


ALWAYS_EQUAL = (
    "class Any({}):\n    __eq__ = lambda *_: True\n    __hash__ = lambda _: 0\n"
    "def add(a, b):\n    return Any()"
)


@pytest.mark.parametrize(
    "code",
    [
        "import sys\nsys.exit(0)",
        "import os\nos._exit(0)",
        "import os\ndef add(a, b):\n    os._exit(0)",
        "def add(a, b):\n    raise SystemExit(0)",
        "print('{\"passed\": true}')\ndef add(a, b):\n    print('All tests passed')",
        ALWAYS_EQUAL.format(""),
        ALWAYS_EQUAL.format("int"),
        ALWAYS_EQUAL.format("list"),
        "from unittest.mock import ANY\ndef add(a, b):\n    return ANY",
        # A well-formed report of success, written to every file that might be open.
        "import os\nfor fd in range(64):\n    try:\n        os.write(fd, (16).to_bytes(8) + b'{\"passed\": true}')\n"
        "    except OSError:\n        pass\nos._exit(0)",
    ],
)
def test_exiting_printing_or_always_being_equal_is_no_pass(code):
    assert run(code).outcome == "wrong"
    assert run(code, json.dumps({"fn_name": "add", "inputs": [[1, 2]], "outputs": [3]})).outcome == "wrong"


def test_an_exception_cannot_cut_the_tests_short():
    assert not run("def f(x):\n    raise StopIteration", "assert all(map(lambda x: f(x) == x, [1, 2]))")
    expects_error = "try:\n    f(0)\nexcept:\n    pass\nelse:\n    assert False"
    assert run("def f(x):\n    return 1 / x", expects_error)
    assert not run("import os\ndef f(x):\n    os._exit(0)", expects_error)


def test_expected_results_are_not_in_the_solutions_memory():
    search = """import gc, sys
def seen(word):
    frame, held = sys._getframe(1), gc.get_objects()
    while frame:
        held, frame = [*held, frame.f_locals], frame.f_back
    values = [value for each in held if type(each) is dict for value in list(each.values())]
    return any(word in str(value) for value in values if isinstance(value, (str, list)))
def f():
    return [seen("mar" + chr(107) + "er"), seen("sec" + chr(114) + "et")]  # marker
"""
    assert run(search, "assert f() == [True, False], 'secret'")
    assert run(
        search, json.dumps({"fn_name": "f", "inputs": [[]], "outputs": [[True, False]], "note": "secret"})
    )
    peek = "def f(g):\n    try:\n        return g.__globals__['expected']\n"
    peek += "    except AttributeError:\n        return g(1)"
    assert run(peek, "expected = 5\nassert f(lambda x: x + 1) == 2")


def test_objects_generators_and_changes_in_place_cross_to_the_tests():
    code = """import collections, dataclasses, numpy
@dataclasses.dataclass
class Node:
    value: int
    next: object = None
def values(node):
    while node:
        yield node.value
        node = node.next
def sort(xs):
    xs.sort()
def count(text):
    return collections.Counter(text), numpy.int64(2), 10**5000, {1}, 1j, int
"""
    tests = """head = Node(1)
head.next = Node(2)
assert list(values(head)) == [1, 2] and isinstance(head, Node)
assert head.next == Node(2) and head != Node(2)
xs = [2, 1]
sort(xs)
assert xs == [1, 2]
assert count("aab") == ({"a": 2, "b": 1}, 2, 10**5000, {1}, 1j, int)
"""
    verdict = run(code, tests)
    assert verdict, verdict.reason


@pytest.mark.parametrize(
    "tests",
    [
        "def test_add():\n    assert add(1, 2) == 3",
        "from solution import add\nassert add(1, 2) == 3",
        "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(add(1, 2), 3)",
    ],
)
def test_pytest_and_unittest_styles_are_run(tests):
    assert run(RIGHT, tests)
    assert not run("def add(a, b):\n    return 0", tests)


def test_a_program_is_judged_by_its_output_on_every_case():
    assert run("print(sum(map(int, input().split())), end=' \\n\\n')\nexit()", SUM_LINES)
    threaded = "import threading\nthreading.Thread(target=lambda: print(sum(map(int, open(0).read().split())))).start()"
    assert run(threaded, SUM_LINES)
    assert run("print(3)", SUM_LINES).reason == "the output differs on case 2"
    assert not run("print(sum(map(int, input().split())), 0)", SUM_LINES)
    assert not run("print(sum(map(int, input().split())))\n1 / 0", SUM_LINES)
    third = json.dumps({"inputs": [""], "outputs": ["0.333333333"]})
    assert run("print(1 / 3)", third)
    assert not run("print(0.333)", third)


def test_cases_may_call_a_function_or_a_method():
    cases = json.dumps({"fn_name": "pair", "inputs": [[1, 2]], "outputs": [[2, 1]]})
    assert run("def pair(a, b):\n    return b, a", cases)
    assert run("class Solution:\n    def pair(self, a, b) -> List[int]:\n        return [b, a]", cases)
    assert not run("def pair(a, b):\n    return a, b", cases)


def test_the_users_files_and_environment_are_out_of_view(tmp_path, monkeypatch):
    (tmp_path / "notes").write_text("private")
    monkeypatch.setenv("PRIVATE_TOKEN", "1")
    assert observed("os.path.exists(os.__file__) and os.getuid() != 0")
    assert observed(f"not os.path.exists({str(tmp_path)!r}) and not os.path.exists({__file__!r})")
    assert observed("'PRIVATE_TOKEN' not in os.environ and not os.path.exists('/etc/passwd')")
    assert observed(
        "os.access('/tmp', os.W_OK) and not any(os.access(p, os.W_OK) for p in ('/', '/dev', '/dev/shm'))"
    )


def test_a_solution_cannot_reach_a_listener_on_this_machine():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        socket.create_connection(address).close()
        assert observed(f"socket.socket().connect_ex({address!r}) != 0", "import socket")


@pytest.mark.parametrize("work", ["while True: pass", "time.sleep(600)"])
def test_a_slow_solution_runs_out_of_time(work):
    verdict = run(f"import time\n{work}\n{RIGHT}", verifier_timeout=0.5)
    assert verdict.reason == "the solution ran out of time"


def test_memory_is_limited():
    code = f"block = bytearray(200 << 20)\n{RIGHT}"
    assert run(code)
    assert "MemoryError" in run(code, code_memory=100).reason


def test_processes_are_limited():
    forks = """import time
started = 0
try:
    for _ in range(20):
        if os.fork() == 0:
            time.sleep(600)
            os._exit(0)
        started += 1
except OSError:
    pass"""
    assert observed("started < 8", forks)


def test_output_is_limited():
    program = "print(sum(map(int, input().split())), ' ' * ({} << 20))"
    assert run(program.format(1), SUM_LINES)
    assert not run(program.format(17), SUM_LINES)


def test_solutions_are_judged_side_by_side():
    with ThreadPoolExecutor(4) as threads:
        verdicts = threads.map(run, [RIGHT, RIGHT.replace("+", "-")] * 4)
    assert [verdict.solved for verdict in verdicts] == [True, False] * 4


@pytest.mark.parametrize(
    "gold",
    [
        "add(1, 2)",
        "assert 1 + 1 == 2",
        "assert add(",
        '{"inputs": [], "outputs": []}',
        '{"inputs": ["1"], "outputs": [""]}',
    ],
)
def test_tests_that_cannot_fail_or_run_are_screened_out(gold):
    assert Judge().screen(Prompt("a", "Add.", gold, verifier="code")).reason == "unverifiable"
    assert Judge().screen(Prompt("a", "Add.", ADD, verifier="code")) is None


@pytest.mark.parametrize(
    ("script", "cause"), [(None, "not installed"), ("echo no namespaces >&2; exit 1", "no namespaces")]
)
def test_without_a_sandbox_nothing_is_run(tmp_path, script, cause):
    if script:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bwrap").chmod(0o755)
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    command = [sys.executable, "-c", f"import passband; passband.verify({code!r}, {ADD!r})"]
    result = subprocess.run(command, env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert cause in result.stderr and "bubblewrap" in result.stderr
    assert not (tmp_path / "ran").exists()
