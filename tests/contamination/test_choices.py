import pytest

from passband.contamination import find_duplicates
from tests.contamination.material import CLEAN, FERRY, leaks, prompts

ORGANELLES = ["mitochondria", "ribosome", "Golgi apparatus", "endoplasmic reticulum"]
TRUTHS = ["True, True", "False, False", "True, False", "False, True"]
BUFFERS = ["a strong acid", "a weak acid", "a weak base", "a strong base"]
MAMMAL = "Which of the following is a marsupial?"


def asked(stem, options, gold=""):
    return stem + "".join(
        f"\n{letter}) {option}" for letter, option in zip("ABCD", options, strict=True)
    ), gold


PROTEINS = asked("Which organelle makes proteins?", ORGANELLES, "B")


def is_leak(row, item):
    found = leaks([row, *CLEAN], [item, FERRY]).removed
    assert set(found) <= {0}
    return bool(found)


def reasons(*rows):
    return {at: removal.reason for at, removal in find_duplicates(prompts(*rows)).items()}


@pytest.mark.parametrize("golds", [True, False])
@pytest.mark.parametrize(
    ("row", "item"),
    [
        (asked("Which structure has no membrane?", ORGANELLES, "B"), PROTEINS),
        (
            asked(
                "Statement 1 | Every subgroup of a cyclic group is cyclic. Statement 2 | Some rings have no unit.",
                TRUTHS,
                "A",
            ),
            asked(
                "Statement 1 | Every cyclic group is abelian. Statement 2 | Every field is a ring.",
                TRUTHS,
                "A",
            ),
        ),
        (
            asked(
                "A student has a liter of a solution of a strong acid. To prepare a buffer, it should be mixed with",
                BUFFERS,
                "C",
            ),
            asked("You cannot prepare a buffer from a strong base and", BUFFERS, "A"),
        ),
        (
            asked(MAMMAL, ["otter", "lemur", "wombat", "sloth"], "C"),
            asked(MAMMAL, ["koala", "badger", "tapir", "shrew"], "A"),
        ),
        (
            (f"{MAMMAL} (a) otter (b) lemur (c) wombat (d) sloth", "c"),
            asked(MAMMAL, ["koala", "badger", "tapir", "shrew"], "A"),
        ),
        (
            asked(
                "Which statement is true?",
                ["Iron floats", "Ice floats", "Gold rusts", "None of the above"],
                "B",
            ),
            asked(
                "Which statement is true?", ["Eels fly", "Bats fly", "Frogs purr", "None of the above"], "B"
            ),
        ),
    ],
)
def test_a_question_that_shares_only_options_or_a_stock_opening_is_kept(row, item, golds):
    assert not is_leak(*((row, item) if golds else (row[0], item[0])))


@pytest.mark.parametrize(
    ("row", "item"),
    [
        (asked("Which organelle makes proteins?", ORGANELLES[::-1], "C"), PROTEINS),
        (
            asked("Which organelle makes proteins?", ["vacuole", "nucleus", "lysosome", "ribosome"], "D"),
            PROTEINS,
        ),
        (asked("Proteins are made by which organelle?", ORGANELLES, "B"), PROTEINS),
        (("Which organelle makes proteins?", "ribosome"), PROTEINS),
        (
            ("Which of the following is a valid defence to battery?", "consent"),
            asked(
                "Which of the following is a valid defence to battery?",
                ["Consent", "Self-defence", "Necessity", "All of the above"],
                "D",
            ),
        ),
        (
            asked("Which city is the capital of France?", ["Lyon", "Paris", "Nice", "Lille"], "B"),
            ("What is the capital of France?", "Paris"),
        ),
        (
            asked(
                "Which statement is true?", ["Bats fly", "Frogs purr", "Eels fly", "None of the above"], "A"
            ),
            asked(
                "Which statement is true?", ["Eels fly", "Bats fly", "Frogs purr", "None of the above"], "B"
            ),
        ),
    ],
)
def test_a_question_is_found_with_other_options_or_none(row, item):
    assert is_leak(row, item)


def test_copies_with_shuffled_options_are_compared_by_the_option_and_not_its_letter():
    stem = "Which organelle makes proteins?"
    assert reasons(PROTEINS, asked(stem, ORGANELLES[::-1], "C")) == {1: "duplicate"}
    assert reasons(PROTEINS, asked(stem, ORGANELLES[::-1], "B")) == dict.fromkeys([0, 1], "conflicting_gold")


def test_options_that_name_letters_keep_their_order():
    first = asked("Which are prime?", ["2", "3", "4", "A and B"], "D")
    assert reasons(first, asked("Which are prime?", ["4", "3", "2", "A and B"], "D")) == {}


def test_two_questions_with_one_list_and_one_right_option_are_not_duplicates():
    options = [f"the {name} of a eukaryotic animal cell grown in warm culture" for name in ORGANELLES]
    rows = asked("Proteins are built by", options, "B"), asked("No membrane ever surrounds", options, "B")
    assert reasons(*rows) == {}
