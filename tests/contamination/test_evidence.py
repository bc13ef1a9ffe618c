import random

import pytest

from tests.contamination.material import (
    CHINESE,
    CHINESE_CLEAN,
    CHINESE_REWORDED,
    CLEAN,
    ENZYME,
    FERRY,
    FERRY_IN,
    FERRY_REWORDED,
    VOWELS,
    VOWELS_REWRITTEN,
    leaks,
)

ITEMS = [FERRY, ENZYME, VOWELS]
SHOTS = "".join(f"Input: {text}\nOutput: 12\n\n" for text in CLEAN[:4])


def removed(pool, items):
    return sorted(leaks(pool, items).removed)


@pytest.mark.parametrize(
    ("leak", "item"),
    [
        (FERRY_REWORDED, 0),
        (FERRY.replace("46", "52").replace("$8", "$11").replace(" 7 ", " 9 "), 0),
        (FERRY.replace("A passenger", "The fjord is 900 m deep. A passenger"), 0),
        (f"My teacher set this and I am lost: {FERRY} Keep it brief!", 0),
        (f"{SHOTS}Input: {FERRY}\nOutput:", 0),
        (f"{SHOTS}Input: {FERRY_REWORDED}\nOutput:", 0),
        (f"Input: {FERRY}\nOutput: 2849\n\nInput: {CLEAN[0]}\nOutput:", 0),
        ([{"role": "system", "content": "Be brief."}, {"role": "user", "content": FERRY_REWORDED}], 0),
        *((text, 0) for text in FERRY_IN.values()),
        (f"Think step by step, and put the final answer in a box.\n{FERRY_IN['zh']}", 0),
        (ENZYME.partition("\n")[0], 1),
        (ENZYME.partition("\n")[0] + " (a) Telomerase (b) Primase (c) Helicase (d) Ligase", 1),
        (
            "Ahead of the replication fork, the double helix is opened so that both strands can act as "
            "templates. Name the enzyme responsible.\nA) Helicase\nB) Ligase\nC) Telomerase\nD) Primase",
            1,
        ),
        (VOWELS_REWRITTEN, 2),
    ],
)
def test_a_disguised_item_is_found_in_a_tiny_pool_without_golds(leak, item):
    found = leaks([*CLEAN, leak], ITEMS).removed
    assert {at: removal.match["id"] for at, removal in found.items()} == {len(CLEAN): f"suite-{item}"}


def test_chinese_rewordings_are_found_and_chinese_neighbours_are_kept():
    assert removed([*CHINESE_REWORDED, *CHINESE_CLEAN], CHINESE) == [0, 1, 2]


def test_an_english_row_is_found_in_a_chinese_suite():
    assert removed([FERRY, *CLEAN], [FERRY_IN["zh"], *CHINESE]) == [0]


def test_an_instruction_that_pool_and_suite_share_is_no_evidence():
    frame = (
        "You are competing in the Northern Lights Puzzle Marathon, where elegance earns bonus points. Scratch "
        "paper is permitted but calculators are forbidden. {} Submit a single line beginning with RESULT."
    )
    pool = [frame.format(text) for text in [*CLEAN, FERRY_REWORDED]]
    assert removed(pool, [frame.format(FERRY)]) == [len(CLEAN)]
    assert removed([pool[0], FERRY], [frame.format(item) for item in ITEMS]) == [1]


def test_a_shared_definition_does_not_make_two_questions_one():
    note = " (A palindrome is a number that reads the same forwards and backwards, such as 4774.)"
    pool = [
        "A car's odometer shows 15951 km. After how many kilometres will it next show a palindrome?" + note
    ]
    assert removed(pool + CLEAN, ["How many four-digit palindromes are divisible by 7?" + note, FERRY]) == []


def test_a_leak_that_fills_the_pool_is_not_boilerplate():
    assert len(removed([FERRY_REWORDED] * 100 + CLEAN, ITEMS)) == 100
    assert len(removed([f"Exercise {n}. {FERRY_REWORDED}" for n in range(100)] + CLEAN, ITEMS)) == 100
    short = (
        "A baker makes 48 muffins and packs them in boxes of 6. Each box sells for $9. What does she earn?"
    )
    retold = (
        "A baker bakes 48 muffins, putting 6 in each box, and a box sells for 9 dollars. What does she make?"
    )
    pool = [(f"Exercise {n}. {retold}", "72") for n in range(100)]
    assert len(removed(pool + CLEAN, [(short, "72"), *ITEMS])) == 100
    assert len(removed([f"{shot}\n\nNow this one. {FERRY_REWORDED}" for shot in CLEAN], ITEMS)) == len(CLEAN)


def test_many_number_swaps_of_one_item_are_all_leaks():
    swaps = [FERRY.replace("46", str(50 + n)).replace("13", str(200 - n)) for n in range(40)]
    assert removed(swaps + CLEAN, ITEMS) == list(range(40))


@pytest.mark.parametrize(
    "template",
    [
        "What is {} + {}?",
        "Compute ${} \\times {}$.",
        "Tom has {} apples and buys {} more. How many apples does he have now?",
        "A shop packs {} pens in each box and sells {} boxes on Monday. How many pens does the shop sell?",
        "小明有 {} 个苹果，又买了 {} 个。他现在一共有多少个苹果？",
    ],
)
@pytest.mark.parametrize("size", [10, 300])
@pytest.mark.parametrize("golds", [True, False])
def test_a_generic_template_removes_only_the_item_itself(template, size, golds):
    pairs = random.Random(0).sample(
        [(a, b) for a in range(10, 40) for b in range(10, 40) if a + b != 42], size
    )
    pairs += [(12, 30), (17, 30), (17, 25)]
    pool = [(template.format(a, b), str(a + b) * golds) for a, b in pairs]
    assert removed(pool, [(template.format(17, 25), "42"), FERRY, ENZYME]) == [len(pool) - 1]


@pytest.mark.parametrize(
    ("row", "item"),
    [
        ("What is 3 - 4?", "What is 3 + 4?"),
        ("What is 25 - 17?", "What is 17 - 25?"),
        ("What is 17 + 25 + 3?", "What is 17 + 25?"),
        ("What is 117 + 25?", "What is 17 + 25?"),
        ("What is 1.7 + 25?", "What is 17 + 25?"),
        ("What is -17 + 25?", "What is 17 + 25?"),
        (("What is 2 * 2?", "4"), ("What is 2 + 2?", "4")),
        ("Solve for x: 3x + 5 = 20.", "Solve for x: 3x + 5 = 26."),
        ("What is the capital of Spain?", "What is the capital of France?"),
        ("Who wrote the play Macbeth?", "Who wrote the play Hamlet?"),
        (
            "What is the smallest planet in the solar system?",
            "What is the largest planet in the solar system?",
        ),
        ("What is the chemical symbol for silver?", "What is the chemical symbol for gold?"),
        ("In what year did the Second World War end?", "In what year did the First World War begin?"),
        ("日本的首都是哪座城市？", "法国的首都是哪座城市？"),
    ],
)
def test_a_short_question_with_another_subject_is_kept(row, item):
    assert removed([row, *CLEAN], [item, FERRY, ENZYME]) == []


@pytest.mark.parametrize(
    ("row", "item"),
    [
        ("Be quick. Question: What is 17 + 25? Reply with a number.", "What is 17 + 25?"),
        ("<task>What is the capital of France?</task>", "What is the capital of France?"),
        (("Calculate 17 + 25.", "42"), ("What is 17 + 25?", "42")),
        (("Which city is the capital of France?", "Paris"), ("What is the capital of France?", "Paris")),
        (
            ("Who is the author of the play Hamlet?", "Shakespeare"),
            ("Who wrote the play Hamlet?", "Shakespeare"),
        ),
        (
            "Which planet of the solar system is the biggest?",
            "What is the largest planet in the solar system?",
        ),
        (
            "Name the treaty, signed in 1648, that brought the Thirty Years' War to an end.",
            "Which treaty ended the Thirty Years' War in 1648?",
        ),
        (
            "What do we call the process in which green plants use sunlight to turn carbon dioxide into sugar?",
            "By which process do plants convert sunlight and carbon dioxide into sugar?",
        ),
    ],
)
def test_a_short_question_is_found_wrapped_or_reworded(row, item):
    assert removed([row, *CLEAN], [item, FERRY, ENZYME]) == [0]
