import pytest

from passband.reviewing import Desk
from tests.building.lab import write_rows

STEM = "Which of these planets has the shortest year?"


def question(*options):
    return STEM + "".join(f"\n{letter}) {option}" for letter, option in zip("ABCD", options, strict=True))


@pytest.mark.parametrize(
    ("correction", "reasons"), [("B", ["never_solved", "duplicate"]), ("", ["wrong_gold", "wrong_gold"])]
)
def test_a_verdict_on_a_letter_follows_its_option_to_a_shuffled_copy(lab, correction, reasons):
    twins = [
        {"id": "first", "question": question("Venus", "Mercury", "Mars", "Saturn"), "answer": "A"},
        {"id": "copy", "question": question("Saturn", "Mars", "Venus", "Mercury"), "answer": "C"},
    ]
    write_rows(lab.pool, [*lab.rows, *twins])
    lab.build(rollouts=4)
    with Desk(lab.out, reviewer="first") as desk:
        (item,) = desk.queue.fetch(["first"])
        desk.save([desk.verdict(item, "wrong_gold", correction, "")])
    fixes = lab.build(rollouts=4).provenance.corrections
    rows = {row["id"]: row for rows in lab.files().values() for row in rows}
    assert [rows[id]["reason"] for id in ("first", "copy")] == reasons
    assert [fix.corrected_gold for fix in fixes] == (["B", "D"] if correction else [None, None])
