import pytest

from passband.contamination import duplicates, find_duplicates
from passband.types import Prompt
from tests.contamination.material import CHINESE, CLEAN, FERRY, prompts

RETOLD = (
    "On every crossing of the fjord, a ferry takes 46 passengers along with 13 bicycles. Each passenger is "
    "charged $8 and each bicycle $3. What sum does Captain Ingrid gather during 7 crossings?"
)
CROSS = "What share of the offspring of a cross of {} and aa shows the dominant trait?"


def reasons(*rows, same_gold=None):
    found = find_duplicates(prompts(*rows), same_gold)
    return {at: removal.reason for at, removal in found.items()}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (FERRY, FERRY.lower()),
        (CROSS.format("Aa"), CROSS.format("Aa").lower()),
        (CROSS.format("Aa"), CROSS.format("Aa").upper()),
        ("Which gas is NOT a product of burning CH4?", "Which gas is not a product of burning CH4?"),
        ("Find 1,000 / 8.", "What is the value of $1000/8$?"),
        (FERRY, f"{FERRY} Let's think step by step and output the final answer within \\boxed{{}}."),
        (
            FERRY,
            [
                {"role": "system", "content": "You are a helpful assistant."},
                {"role": "user", "content": FERRY},
            ],
        ),
        (FERRY, f"Problem: {CLEAN[0]}\nAnswer: 60\n\nProblem: {FERRY}\nAnswer:"),
        (FERRY, f"Q: {CLEAN[0]}\nA: 60\n\nQ: {FERRY}\nA:"),
        (CHINESE[0], f"请逐步推理，并将最终答案放在 \\boxed{{}} 中。{CHINESE[0]}"),
        ((FERRY, "2849"), (RETOLD, "2,849")),
        ((FERRY, "2849"), (f"Good morning! Here is today's puzzle for our readers. {FERRY}", "2849")),
    ],
)
def test_the_later_of_two_copies_is_removed(first, second):
    found = find_duplicates(prompts(first, *CLEAN, second))
    assert {at: (r.reason, r.match["id"]) for at, r in found.items()} == {
        len(CLEAN) + 1: ("duplicate", "pool-0")
    }


def test_a_wrapper_that_one_pool_adds_is_ignored():
    wrapped = [
        f"Welcome to the Puzzle Marathon, where elegance earns points. {text} Good luck!" for text in CLEAN
    ]
    assert reasons(*CLEAN[:3], *wrapped) == dict.fromkeys([3, 4, 5], "duplicate")


@pytest.mark.parametrize("gold", ["", "120"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("What is 3+4?", "What is 3-4?"),
        ("What is 3+4?", "What is 4+3?"),
        ("What is 3.5 * 2?", "What is 35 * 2?"),
        (FERRY, FERRY.replace("46", "47")),
        (FERRY, FERRY.replace("$8", "$x").replace("$3", "$8").replace("$x", "$3")),
        (FERRY, FERRY.replace("collect", "lose")),
        (FERRY, FERRY.replace("collect", "not collect")),
        ("Find the largest prime factor of 9991.", "Find the smallest prime factor of 9991."),
        ("2x + 3y = 12 and x - y = 1. Solve for x.", "2x + 3y = 12 and x - y = 1. Solve for y."),
        ("Is (()) balanced?", "Is (() balanced?"),
        ("法国的首都是哪里？", "德国的首都是哪里？"),
        ("?", "!"),
        (CROSS.format("AA"), CROSS.format("Aa")),
        (CROSS.format("Aa"), CROSS.format("aa")),
        ("What is the molar mass of CO?", "What is the molar mass of Co?"),
        ("What is the molar mass of NO?", "What is the molar mass of No?"),
        ("How many watts are 5 mW?", "How many watts are 5 MW?"),
        ("How much salt is in a 2 M solution?", "How much salt is in a 2 m solution?"),
        (FERRY.replace("Ingrid", "CO"), RETOLD.replace("Ingrid", "Co")),
    ],
)
def test_prompts_that_differ_in_what_matters_are_both_kept(first, second, gold):
    assert reasons((first, gold), (second, gold), *CLEAN) == {}


@pytest.mark.parametrize("golds", [True, False])
def test_a_templated_pool_has_no_duplicates(golds):
    questions = [
        "Find its area.",
        "Find its perimeter.",
        "Give the answer in feet.",
        "Give the answer in yards.",
    ]
    rows = [
        (f"{name} has a rug of {a} by {b} metres. {question}", str(a * b) * golds)
        for name in ("Ana", "Ben")
        for a in range(2, 8)
        for b in range(2, 8)
        for question in questions
    ]
    assert reasons(*rows) == {}


def test_tasks_that_read_like_instructions_are_not_ignored():
    tasks = ["Reply with the capital city.", "Reply with the longest river.", "Your task: name its currency."]
    countries = ["France", "Peru", "Kenya", "Nepal", "Canada", "Norway", "Chile", "Laos"]
    assert reasons(*(f"The country is {country}. {task}" for country in countries for task in tasks)) == {}


def test_two_pools_with_a_wrapper_each_share_a_prompt():
    first = "Welcome to the Puzzle Marathon, where elegance earns points and haste loses them. {}"
    second = "{} Our judges read every entry twice, so kindly keep yours tidy and short."
    rows = [(text, str(100 + at)) for at, text in enumerate([*CLEAN[:4], *CHINESE, FERRY, *CLEAN[8:]])]
    pools = [(first.format(t), gold) for t, gold in rows[:8]] + [
        (second.format(t), gold) for t, gold in rows[3:]
    ]
    assert reasons(*pools) == dict.fromkeys(range(8, 13), "duplicate")


def test_a_long_sentence_that_many_prompts_share_still_counts_for_its_numbers():
    story = "The school library on the hill had {} books on its shelves in May. It lent {} of them. How many stay?"
    assert reasons(*((story.format(a, b), "7") for a in range(20, 24) for b in range(12))) == {}


def test_copies_whose_golds_disagree_are_all_set_aside_and_point_at_each_other():
    found = find_duplicates(prompts((FERRY, "2849"), (FERRY, "2849"), (FERRY, "-2849"), (FERRY, "")))
    assert {removal.reason for removal in found.values()} == {"conflicting_gold"}
    assert [found[at].match["gold"] for at in range(4)] == ["-2849", "-2849", "2849", "2849"]


@pytest.mark.parametrize("golds", [("14.0", "14"), (r"\frac12", "1/2"), ("0.5", r"$\frac{1}{2}$"), ("7", "")])
def test_golds_of_equal_value_agree(golds):
    assert reasons(*((FERRY, gold) for gold in golds)) == {1: "duplicate"}


def test_the_verifier_can_say_that_golds_agree():
    rows = (FERRY, "x+1"), (FERRY, "1+x")
    assert reasons(*rows) == {0: "conflicting_gold", 1: "conflicting_gold"}
    assert reasons(*rows, same_gold=lambda a, b: sorted(a.gold) == sorted(b.gold)) == {1: "duplicate"}


def test_the_copy_with_a_gold_is_the_one_kept():
    assert reasons(FERRY, (FERRY, "2849")) == {0: "duplicate"}


def test_two_sets_of_tests_do_not_disagree():
    rows = [Prompt(str(n), "Write add(a, b).", f"assert add({n}, 0) == {n}", verifier="code") for n in (1, 2)]
    assert [removal.reason for removal in find_duplicates(rows).values()] == ["duplicate"]


def test_the_pairs_compared_grow_with_the_rows_and_not_with_their_square(monkeypatch):
    compared = []
    monkeypatch.setattr(duplicates, "duplicate_score", lambda *pair: compared.append(pair) and 0)
    words = ["".join(chr(97 + int(digit)) for digit in f"{n:04}") + "x" for n in range(2000)]
    rows = [(f"Sort {' '.join(words[n : n + 8])} into 17 bins.", str(100 + n // 100)) for n in range(1500)]
    assert len(reasons(*rows, *[FERRY] * 1500)) == 1499
    assert 0 < len(compared) <= duplicates.MAX_NEIGHBOURS * 1500


def test_questions_that_differ_in_case_and_gold_are_no_conflict():
    assert reasons((CROSS.format("AA"), "1"), (CROSS.format("Aa"), "1/2")) == {}


@pytest.mark.parametrize(
    "options", [["aorta", "hepatic portal vein", "renal vein", "jugular vein"], ["AA", "Aa", "aa", "AB"]]
)
def test_shuffled_options_after_colons_are_one_question(options):
    def asked(order):
        lines = (f"\n{letter}: {options[at]}" for letter, at in zip("ABCD", order, strict=True))
        return "Which of these did the students find in the sample?" + "".join(lines)

    assert reasons((asked([0, 1, 2, 3]), "B"), (asked([2, 3, 0, 1]), "D")) == {1: "duplicate"}
