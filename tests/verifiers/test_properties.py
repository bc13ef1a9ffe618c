"""Seeded properties: rewriting an answer keeps its verdict, changing its value flips it, and nothing hangs."""

import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passband import verify
from passband.verifiers.math.notation.compare import equivalent
from testbed import hostile

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
integers = st.integers(-(10**12), 10**12)
fractions = st.builds(Fraction, integers, st.integers(1, 10**6))
frames = st.sampled_from(
    ["\\boxed{%s}", "<answer>%s</answer>", "#### %s", "The answer is $%s$.", "So we get \\(%s\\)."]
)


def spellings(value):
    top, bottom = value.numerator, value.denominator
    sign, (whole, part) = "-" * (top < 0), divmod(abs(top), bottom)
    forms = [
        f"{top}/{bottom}",
        f"\\frac{{{3 * top}}}{{{3 * bottom}}}",
        f"{sign}\\dfrac{{{abs(top)}}}{{{bottom}}}",
    ]
    forms.append(f"{sign}\\sqrt{{\\frac{{{top**2}}}{{{bottom**2}}}}}")
    if whole and part:
        forms.append(f"{sign}{whole}\\frac{{{part}}}{{{bottom}}}")
    if bottom == 1:
        forms += [f"{top:,}", f"{top}.00", f"{top}e0", str(top).replace("-", "−")]
    return forms


@seeded
@given(st.one_of(fractions, integers.map(Fraction)), fractions.filter(bool), frames, st.data())
def test_a_number_is_judged_by_its_value(value, change, frame, data):
    gold, same, other = (
        data.draw(st.sampled_from(spellings(each))) for each in (value, value, value + change)
    )
    assert verify(frame % same, gold)
    assert not verify(frame % other, gold)


@seeded
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=5), st.integers(0, 4), st.sampled_from([-1, 1]))
def test_a_polynomial_equals_its_factors_and_no_neighbour(roots, place, change):
    coefficients = [1]
    for root in roots:
        coefficients = [a - root * b for a, b in zip([0, *coefficients], [*coefficients, 0], strict=True)]

    def expanded():
        return "+".join(f"({c})x^{{{power}}}" for power, c in enumerate(coefficients))

    factored = "".join(f"(x{-root:+})" for root in roots)
    assert equivalent(expanded(), factored)
    coefficients[place % len(coefficients)] += change
    assert not equivalent(expanded(), factored)


@seeded
@given(st.lists(st.integers(-99, 99), min_size=3, max_size=6, unique=True), st.data())
def test_order_matters_in_a_tuple_and_not_in_a_set(values, data):
    shuffled = data.draw(st.permutations(values))
    a, b = (", ".join(map(str, each)) for each in (values, shuffled))
    assert equivalent(f"\\{{{a}\\}}", b)
    assert equivalent(f"({a})", f"({b})") is (values == shuffled)
    assert not equivalent(f"{a}, 100", b)


@seeded
@given(fractions, fractions.filter(bool), st.lists(st.booleans(), min_size=4, max_size=4))
def test_an_interval_equals_an_inequality_with_the_same_ends(low, width, closed):
    high = low + abs(width)
    interval = f"{'(['[closed[0]]}{low}, {high}{')]'[closed[1]]}"
    inequality = f"{low} {'<≤'[closed[2]]} x {'<≤'[closed[3]]} {high}"
    assert equivalent(inequality, interval) is (closed[:2] == closed[2:])


def test_mangled_responses_always_get_a_verdict():
    rng = random.Random(0)
    outcomes = {
        verify(hostile.random_response(rng), hostile.random_answer(rng), verifier="math").outcome
        for _ in range(1500)
    }
    outcomes |= {verify(hostile.mutated(rng, f"\\boxed{{{gold}}}"), gold).outcome for gold in hostile.ANSWERS}
    assert outcomes == {"solved", "wrong", "no_answer"}


@pytest.mark.parametrize("answer", hostile.COSTLY, ids=lambda answer: answer[:20])
def test_a_costly_answer_is_rejected_in_a_thread_with_little_memory(answer):
    tracemalloc.start()
    with ThreadPoolExecutor(1) as thread:
        verdicts = list(thread.map(lambda gold: verify(f"\\boxed{{{answer}}}", gold), ["12", "x+1", "x<1"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not any(verdicts)
    assert peak < 20 << 20


def test_a_flood_of_any_one_thing_is_not_solved():
    for flood in hostile.repeated(100_000):
        assert not verify(flood, "123") and not verify(f"\\boxed{{{flood}}}", "123")


def test_response_text_is_never_run(tmp_path):
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch() or 1"
    assert not verify(f"\\boxed{{{code}}}", "1")
    assert not any(tmp_path.iterdir())
