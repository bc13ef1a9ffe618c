import pytest

from passband.verifiers.code.nodes import NODES
from tests.verifiers.code.running import cases, run, tells_apart

PRELUDE = f"""from collections import *
from typing import *
{NODES["ListNode"]}
def chain(values):
    head = None
    for value in reversed(deque(values)):
        head = ListNode(value, head)
    return head
def flat(head):
    values = []
    while head:
        assert isinstance(head, ListNode)
        values, head = values + [head.val], head.next
    return values
"""
REVERSE = """class Solution:
    def reverse(self, head: Optional[ListNode]) -> Optional[ListNode]:
        last = None
        while head:
            head.next, last, head = last, head, head.next
        return last
"""
SAME = REVERSE.replace("while head:", "while last:").replace("return last", "return head")


@pytest.mark.parametrize("own_class", ["", NODES["ListNode"] + "\n"])
def test_nodes_cross_whole_and_keep_their_identity(own_class):
    tests = f"""{PRELUDE}
assert flat(Solution().reverse(chain(range(2000)))) == list(range(1999, -1, -1))
head = chain([1, 2])
tail = head.next
assert Solution().reverse(head=head) is tail and head.next is None
"""
    assert tells_apart(tests, own_class + REVERSE, SAME)


def test_a_solution_cannot_supply_the_nodes_that_leetcodes_tests_compare():
    tests = "assert Solution().reverse(ListNode(1, ListNode(2))).val == ListNode(2).val"
    assert tells_apart(tests, REVERSE, "class ListNode:\n    val = 0\n    def __init__(*_): pass\n" + SAME)


def test_a_class_of_the_tests_that_does_work_stays_out_of_the_solution():
    tests = "class Reference:\n    def f(self, x):\n        return 2 * x\nassert f(4) == Reference().f(4)"
    assert tells_apart(tests, "def f(x):\n    return x + x", "def f(x):\n    return Reference().f(x)")


def test_cases_give_lists_for_the_nodes_that_a_signature_names():
    assert tells_apart(cases([[[1, 2]], [[]]], [[2, 1], []], fn_name="reverse"), REVERSE, SAME)
    mirror = """def mirror(root: TreeNode) -> TreeNode:
    return root and TreeNode(root.val, mirror(root.right), mirror(root.left))"""
    assert run(mirror, cases([[[1, None, 2, 3]]], [[1, 2, None, None, 3]], fn_name="mirror"))


def test_leetcodes_imports_are_there_for_its_style_of_task():
    code = """class Solution:
    def f(self):
        xs = SortedList([2, 1])
        return [bisect(xs, 1), heapq.nsmallest(1, xs)[0], reduce(xor, xs), pow(2, 3, 5), min(inf, 4)]"""
    assert run(code, "assert Solution().f() == [1, 1, 3, 3, 4]")
    assert run("class Cache:\n    size: Optional[int] = len(OrderedDict())", "assert Cache().size == 0")
    assert not run("def f():\n    return floor(1.5)", "assert f() == 1")


def test_a_node_that_is_the_task_is_not_supplied():
    assert tells_apart("assert TreeNode(1).val == 1", NODES["TreeNode"], "x = 1")


def test_a_solution_may_use_a_mock_but_not_change_its_record():
    tests = (
        "from unittest.mock import Mock\nstore = Mock()\nsave(store)\nstore.put.assert_called_once_with(1)"
    )
    forging = "def save(store):\n    store.put.configure_mock(assert_called_once_with=abs)"
    assert tells_apart(tests, "def save(store):\n    store.put(1)", forging)


def test_a_solutions_classes_have_operators_errors_and_coroutines():
    code = """class Short(ValueError):
    def __init__(self, missing):
        super().__init__(f"{missing} short")
        self.missing = missing
class Money:
    __slots__ = ("cents",)
    def __init__(self, cents): self.cents = cents
    def __mul__(self, n): return Money(self.cents * n)
    def __lt__(self, other): return self.cents < other.cents
    def __repr__(self): return f"Money({self.cents})"
    def __enter__(self): return self
    def __exit__(self, *_): return True
    async def pay(self, cents): raise Short(cents - self.cents)
"""
    tests = """import asyncio
assert Money(2) * 3 == Money(6) and Money(1) < Money(2) and repr(Money(1)) == "Money(1)"
async def test():
    try:
        await Money(1).pay(3)
    except Short as error:
        assert isinstance(error, ValueError) and error.missing == 2 and str(error) == "2 short"
    else:
        assert False
with Money(1) as money:
    assert money.cents == 1
"""
    assert tells_apart(tests, code, code.replace("raise Short", "raise ValueError"))
    assert not run(code, tests.replace("money.cents == 1", "money.cents == 2"))


@pytest.mark.parametrize("result", ["0", "self"])
@pytest.mark.parametrize(
    "tests",
    ["assert abs(f() - 2.5) < 1e-6", "assert (2.5 - f()) ** 2 < 1e-6", "assert f() > 2", "assert 2 in f()"],
)
def test_an_object_cannot_be_close_to_every_number(tests, result):
    code = f"""class Near:
    __sub__ = __rsub__ = __pow__ = lambda self, _: {result}
    __abs__ = lambda self: 0
    __lt__ = __gt__ = __contains__ = lambda *_: True
def f():
    return Near()"""
    assert run(code, tests).outcome == "wrong"
