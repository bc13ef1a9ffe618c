import json
from pathlib import Path

import pytest

from tests.contamination.material import CLEAN, ENZYME, FERRY, leaks

PASSAGE = (
    "Read the passage and answer the question.\n"
    '"We, the weavers of this valley, have laboured from dawn until the lamps are lit, and have seen our wages fall '
    "each winter while the price of bread has risen. Our children stand at the looms when they should be at their "
    "lessons. We have petitioned the masters, and we have petitioned the magistrates, and neither has sent us a "
    'word. We therefore resolve that no shuttle shall move until our committee has been heard."\n'
    "Hannah Thorpe, address to the Colne weavers, 1842\n"
)
STRIKE = f"{PASSAGE}Which later labour reform most directly answered the grievance about working children?"
REPORTED = [json.loads(line) for line in Path(__file__).with_name("reported.jsonl").read_text().splitlines()]
MISSED = pytest.mark.xfail(reason="The two descriptions share only two words.", strict=True)


def is_leak(row, item):
    found = leaks([row, *CLEAN], [item, FERRY, ENZYME]).removed
    assert set(found) <= {0}
    return bool(found)


@pytest.mark.parametrize(
    ("row", "item"),
    [
        (
            "What did Thomas Hobbes consider to be the chief purpose of the sovereign?",
            "Thomas Hobbes believed that the main function of the sovereign is which of the following?",
        ),
        (
            "What were the consequences of the Bretton Woods agreement?",
            "The Bretton Woods agreement resulted in:",
        ),
        (
            "Why does a central bank raise interest rates when inflation is high?\nResponse: to curb demand.",
            "In times of high inflation, central banks put up interest rates because:",
        ),
        (
            "Determine the order of the quotient group Z_18/<6>.",
            "Find the order of the factor group Z_18/<6>.",
        ),
        (
            "Thorpe's complaint about working children was best addressed by which later labour reform?",
            STRIKE,
        ),
    ],
)
def test_a_reworded_knowledge_question_is_found(row, item):
    assert is_leak(row, item)


@pytest.mark.parametrize(
    ("row", "item"),
    [
        (
            "What did John Locke consider to be the chief purpose of property?",
            "Thomas Hobbes believed that the main function of the sovereign is which of the following?",
        ),
        (
            "What are the drawbacks of a floating exchange rate?",
            "Name the advantages of a floating exchange rate.",
        ),
        ("Which of these is not a noble gas?", "Which of these is a noble gas?"),
        ("Find the order of the factor group Z_20/<4>.", "Find the order of the factor group Z_18/<6>."),
        (
            "Write a function to find the list of maximum length in a list of lists.",
            "Write a python function to find the sublist whose sum of elements is the highest.",
        ),
        ("Which invention first let weavers work their looms by steam?", STRIKE),
    ],
)
def test_another_question_on_the_same_topic_is_kept(row, item):
    assert not is_leak(row, item)


@pytest.mark.parametrize(
    "case",
    [pytest.param(c, id=c["id"], marks=[MISSED] * (c["id"] == "function-renamed")) for c in REPORTED],
)
def test_a_reported_case(case):
    row, item = ((case[f"{side}_prompt"], case[f"{side}_gold"] or "") for side in ("pool", "eval"))
    assert bool(leaks([row], [item]).removed) == is_leak(row, item) == case["is_leak"]
