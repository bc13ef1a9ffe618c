import csv
import zipfile
from datetime import datetime

import openpyxl
import pytest

from passband.records.reviews import Reviews
from tests.reviewing.world import boxed, lost, problems, rows_of

GOLDS = ["007", "1/2", "3.10", "1e3", "-5", "123456789012345678901234567890"]
TEXTS = [
    '=HYPERLINK("x","Add two and two")',
    "+1 apple is how many?",
    "@SUM(A1) is what?",
    "-3 squared\x0b is _x000A_?",
]
AWKWARD = {
    f"00{n}": (f"Name the number {'!' * n} called {'abcdef'[n] * 5}.", gold, lost)
    for n, gold in enumerate(GOLDS)
}
AWKWARD |= {f"=t{n}": (text, "4", boxed("=1+1")) for n, text in enumerate(TEXTS)}


def fill(path, changes):
    """Type into a sheet as an expert would: {id: {column: value}}."""
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(row | changes.get(row["id"].lstrip("'"), {}) for row in rows)
    else:
        book = openpyxl.load_workbook(path)
        header, *rows = book.active.rows
        for row in rows:
            typed = changes.get(row[0].value, {})
            for name, cell in zip(header, row, strict=True):
                cell.value = typed.get(name.value, cell.value)
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        book.save(path)


@pytest.fixture
def export(world, review):
    def run(suffix, table=None):
        world.use(problems() | (table or {})).build()
        review("--export", world.home / f"sheet{suffix}", "--top-up", 0)
        return world.home / f"sheet{suffix}"

    return run


def standing(world):
    return {review.id: review for review in Reviews(world.out).standing()}


def test_a_workbook_holds_only_text_and_golds_as_written(export):
    path = export(".xlsx", AWKWARD)
    sheet = openpyxl.load_workbook(path).active
    assert {cell.number_format for row in sheet.rows for cell in row} == {"@"}
    assert {cell.data_type for row in sheet.rows for cell in row if cell.value is not None} == {"s"}
    assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    rows = {row[0]: row for row in sheet.values}
    assert [rows[f"00{n}"][2] for n in range(len(GOLDS))] == GOLDS
    assert rows["=t0"][1] == TEXTS[0]


def test_a_csv_marks_as_text_what_a_spreadsheet_would_run_or_retype(export):
    with export(".csv", AWKWARD).open(encoding="utf-8-sig", newline="") as file:
        rows = {row[0]: row for row in csv.reader(file)}
    assert not [cell for row in rows.values() for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert [rows[f"'00{n}"][2] for n in range(len(GOLDS))] == [f"'{gold}" for gold in GOLDS]
    assert rows["hard"][2] == "267"


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_verdicts_come_back_with_golds_as_typed_and_only_once(world, export, review, suffix):
    path, golds = export(suffix, AWKWARD), [*GOLDS[1:], GOLDS[0]]
    changes = {
        f"00{n}": {"verdict": "Wrong reference", "corrected answer": gold} for n, gold in enumerate(golds)
    }
    changes["=t0"] = {"verdict": " AMBIGUOUS", "note": "two\nlines", "reviewer": "outside"}
    fill(path, changes)
    assert "Saved 7 new" in review("--import", path, "--reviewer", "inside").err
    saved = standing(world)
    assert [saved[f"00{n}"].corrected_gold for n in range(len(golds))] == golds
    assert (saved["=t0"].note, saved["=t0"].reviewer, saved["000"].reviewer) == (
        "two\nlines",
        "outside",
        "inside",
    )
    assert "Saved 0 new" in review("--import", path, "--reviewer", "another").err
    world.build()
    assert [world.rows()[f"00{n}"]["gold"] for n in range(len(golds))] == golds
    assert "Saved 0 new" in review("--import", path, "--reviewer", "inside").err


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".xlsx", {"verdict": "fishy"}, "'fishy' is no verdict"),
        (".xlsx", {"corrected answer": "3"}, "is no verdict"),
        (".xlsx", {"verdict": "hard", "corrected answer": "3"}, "goes only with"),
        (".xlsx", {"verdict": "wrong", "corrected answer": datetime(2027, 1, 2)}, "a date"),
        (".xlsx", {"verdict": "hard", "id": "cut"}, "only some columns"),
        (".csv", {"verdict": "wrong", "corrected answer": "02-Jan"}, "retyped"),
        (".csv", {"verdict": "wrong", "corrected answer": "1.23457E+29"}, "retyped"),
        (".csv", {"verdict": "hard", "id": "gone", "check": ""}, "no such prompt"),
    ],
)
def test_one_bad_row_imports_nothing(world, export, review, suffix, change, message):
    path = export(suffix)
    fill(path, {"hard": {"verdict": "hard"}, "wrong": change})
    with pytest.raises(SystemExit, match=message):
        review("--import", path)
    assert not standing(world)


def test_a_sheet_is_refused_for_a_problem_that_has_changed(world, export, review):
    path = export(".csv")
    fill(path, {"hard": {"verdict": "hard"}})
    world.write([row | {"answer": "268"} if row["id"] == "hard" else row for row in rows_of(problems())])
    world.build()
    with pytest.raises(SystemExit, match="has changed since the export"):
        review("--import", path)


def test_a_sheet_does_not_approve_a_correction_that_it_never_showed(world, export, review):
    path = export(".xlsx")
    world.say("wrong", "wrong_gold", "9/10")
    world.build()
    fill(path, {"wrong": {"verdict": "hard"}})
    with pytest.raises(SystemExit, match="has been corrected since the export"):
        review("--import", path)
    fill(path, {"wrong": {"verdict": "wrong", "corrected answer": r"\frac{8}{9}"}})
    review("--import", path)
    world.build()
    assert world.rows()["wrong"]["gold"] == r"\frac{8}{9}"


def test_a_row_that_repeats_a_replaced_verdict_is_named(world, export, review, caplog):
    path = export(".csv")
    world.say("hard", "hard")
    world.say("hard", "ambiguous", reviewer="second")
    fill(path, {"hard": {"verdict": "hard"}})
    review("--import", path)
    assert "second's “ambiguous or incomplete” has replaced it" in caplog.text
    assert standing(world)["hard"].verdict == "ambiguous"
    fill(path, {"hard": {"note": "I checked again"}})
    review("--import", path)
    assert standing(world)["hard"].verdict == "hard"


def test_an_id_that_a_spreadsheet_retyped_still_finds_its_prompt(world, export, review):
    path = export(".csv", AWKWARD)
    fill(path, {"001": {"id": "1", "verdict": "1"}})
    review("--import", path)
    assert standing(world).keys() == {"001"}


def test_an_export_overwrites_no_sheet(export, review):
    with pytest.raises(SystemExit, match="may hold someone's verdicts"):
        review("--export", export(".csv"))
