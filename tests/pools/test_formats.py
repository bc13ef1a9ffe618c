import csv
import datetime
import gzip
import json
import re
import tracemalloc
import zipfile
from decimal import Decimal

import datasets
import numpy as np
import openpyxl
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from passband import PassbandError
from passband.pools import as_sources, read_pools, read_rows, read_suites, source_sha256
from passband.pools.formats import jsonfile
from passband.recipe import Reading, Source
from tests.pools.reading import read, write_jsonl

GOLDS = ["007", "1/2", "1e3", "3.10", "NA", "1" * 30, "null", "TRUE", "=1+1", "2020-01-02"]
TEXTS = ["One, two; three?", 'Say "é"\ntwice', "# of cats?", "It's 'odd'", "a|b\tc"]
ROWS = [{"question": TEXTS[at % 5] + str(at), "answer": gold} for at, gold in enumerate(GOLDS)]
PAIRS = [(row["question"], row["answer"]) for row in ROWS]


def pairs(*sources):
    return [(p.prompt, p.gold) for p in read(*sources)]


def write_csv(path, above="", encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        file.write(above)
        csv.writer(file, **dialect).writerows([("Question ", "ANSWER"), *PAIRS[:3], (), ("", ""), *PAIRS[3:]])
    return path


class Formula(str):
    pass


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([cell[0] if isinstance(cell, tuple) else cell for cell in row])
            for at, cell in enumerate(row, 1):
                if isinstance(cell, tuple):
                    sheet.cell(sheet.max_row, at).number_format = cell[1]
                elif type(cell) is str:
                    sheet.cell(sheet.max_row, at).data_type = "s"
    book.save(path)
    return path


def test_golds_survive_every_format(tmp_path):
    lines = write_jsonl(tmp_path / "a.jsonl", ROWS).read_bytes()
    (tmp_path / "b.JSON").write_text("\ufeff" + json.dumps(ROWS, indent=1))
    (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(lines.replace(b"\n", b"\r\n\r\n")))
    (tmp_path / "d.jsonl.zst").write_bytes(zstandard.compress(lines))
    (tmp_path / "e.csv.gz").write_bytes(gzip.compress(write_csv(tmp_path / "f [1].csv").read_bytes()))
    write_csv(tmp_path / "g.tsv", delimiter="\t")
    write_book(tmp_path / "h.xlsx", Problems=[["Title"], [], ["question", "answer"], *PAIRS])
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "i.parquet", row_group_size=3)
    pd.DataFrame(ROWS).to_feather(tmp_path / "j.feather")
    pd.DataFrame(ROWS).to_json(tmp_path / "k.json")
    (tmp_path / "l.json").write_text(json.dumps({"version": 1, "examples": ROWS}))
    (tmp_path / "m.json").write_text(json.dumps({f"p{at}": row for at, row in enumerate(ROWS)}))
    assert {path.name: pairs(path) for path in tmp_path.iterdir()} == {
        p.name: PAIRS for p in tmp_path.iterdir()
    }
    assert pairs(tmp_path) == PAIRS * 13


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        pa.Table.from_pylist,
        pd.DataFrame,
        datasets.Dataset.from_list,
        lambda rows: datasets.Dataset.from_list(rows).to_iterable_dataset(),
        lambda rows: datasets.Dataset.from_list(rows[::-1]).select(range(len(rows))[::-1]),
        lambda rows: datasets.DatasetDict(
            test=datasets.Dataset.from_list(rows[:1]), train=datasets.Dataset.from_list(rows)
        ),
        lambda rows: pa.Table.from_pylist(rows).to_pydict(),
        read,
    ],
)
def test_rows_in_memory_are_one_source(make):
    assert pairs(*as_sources(make(ROWS))) == PAIRS


def test_several_sources_stay_several():
    assert as_sources(["a.csv", ROWS, {"path": "b.csv", "gold": "x"}]) == [
        "a.csv",
        ROWS,
        Source(path="b.csv", gold="x"),
    ]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "above", ["", "My problems\r\n\r\n", "Title{0}\r\nExported{0}today\r\n", "sep={0}\n"]
)
def test_a_spreadsheets_csv_reads_like_a_clean_one(tmp_path, delimiter, above):
    path = write_csv(tmp_path / "pool.csv", above.format(delimiter), "utf-8-sig", delimiter=delimiter)
    assert pairs(path) == PAIRS


def test_excels_first_line_names_the_separator(tmp_path):
    (path := tmp_path / "suite.csv").write_text("sep=;\nquestion\nAdd 1, 2 and 3.\n")
    assert list(read_rows(path)) == [{"question": "Add 1, 2 and 3."}]


@pytest.mark.parametrize(
    ("delimiter", "written", "meant"),
    [
        (";", "2,5 -0,125 1,250 1.234,5 2.000 7 1,2,3 (1,2)", "2.5 -0.125 1.250 1234.5 2000 7 1,2,3 (1,2)"),
        (";", "2,5kg 12,5% 1'000,5", "2.5kg 12.5% 1000.5"),
        (";", "1,250 2.000", "1,250 2.000"),
        (";", "2,5 0.75", "2,5 0.75"),
        ("|", "2,5", "2,5"),
    ],
)
def test_between_semicolons_a_golds_comma_is_the_decimal_sign(tmp_path, delimiter, written, meant):
    lines = [f"question{delimiter}answer", *(f"Is it 2,5?{delimiter}{gold}" for gold in written.split())]
    (path := tmp_path / "pool.csv").write_text("\n".join(lines))
    assert pairs(path) == [("Is it 2,5?", gold) for gold in meant.split()]


CELL = st.text("ab1 ,;|\t\"'#\n\\", min_size=1, max_size=12).map(lambda text: f"x{text}x")


@settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=6), delimiter=st.sampled_from(",;\t|"))
def test_any_csv_that_a_writer_makes_is_read_back(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("question", "answer"), *rows])
    assert [tuple(row.values()) for row in read_rows(path)] == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", b"question,answer\nA?,1\nOne, two?,3\nB?,2\n", "line 3.*3 here"),
        ("p.csv", b"question,answer\nOne, two?,3\nOne, three?,4\n", "line 2.*3 here"),
        ("p.csv", b"question\nA?,1\nB?,2\n", "line 2.*2 here"),
        ("p.csv", b'question,answer\n"A?,1\nB?,2\n', "quotes do not match"),
        ("p.csv", b"question,answer,Answer\nA?,1,2\n", "two columns"),
        ("p.csv", "question,answer\né?,1\n".encode("cp1252"), "not UTF-8"),
        ("p.csv", "question,answer\nA?,1\n".encode("utf-16"), "not UTF-8"),
        ("p.csv", b"question,answer\n", "empty"),
        ("p.jsonl", b'{"question": "A?", "answer": 1}\n{"question": "B\n', "line 2.*not valid JSON"),
        ("p.jsonl", b'{"question": "A?", "answer": 1}\n17\n', "line 2.*must be a JSON object"),
        ("p.json", b'[{"question": "A?", "answer": 1},', "end of the file"),
        ("p.jsonl", b'{"x": ' + b"[" * 70 + b"]" * 70 + b"}", "line 1.*limit of 64 levels"),
        ("p.jsonl", b'{"x": ' + b"[" * 100_000, "limit of 64 levels"),
        ("p.jsonl.gz", gzip.compress(b'{"question": "A?", "answer": 1}\n')[:-12], "cut short"),
        ("p.parquet", b"version https://git-lfs", "not a readable Parquet"),
        ("p.xlsx", b"question,answer", "not a readable workbook"),
        ("p.docx", b"", "cannot tell the format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PassbandError, match=message):
        read(tmp_path / name)


def test_json_numbers_keep_their_spelling_as_golds(tmp_path):
    spellings = ["3.10", "1e3", "1" * 30, "9" * 5000, "-0", "14.0", "0", "1E+400", "[1.50, 2]", "true"]
    path = tmp_path / "pool.jsonl"
    path.write_text("".join(f'{{"question": "Q?", "answer": {text}}}\n' for text in spellings))
    assert [p.gold for p in read(path)] == spellings
    assert [row["answer"] for row in read_rows(path)][:3] == spellings[:3]


def test_other_columns_become_json_that_means_the_same(tmp_path):
    path = tmp_path / "pool.jsonl"
    path.write_text(
        r'{"question": "Q\ud83d?", "answer": 1, "p": 0.50, "b": NaN, "c": -Infinity, "d": 1e-400,'
        r' "e": [12345678901234567890, 123456789012345678901], "f": 0.1234567890123456789}'
    )
    [found] = read(path)
    assert found.prompt == "Q\ufffd?"
    wanted = {"p": 0.5, "b": None, "c": "-Infinity", "d": "1e-400", "f": "0.1234567890123456789"}
    assert found.columns == {**wanted, "e": [12345678901234567890, "123456789012345678901"]}

    row = {"question": "Q?", "answer": Decimal("3.10"), "day": datetime.date(2020, 1, 2), "raw": b"\xff"}
    row |= {"scores": [float("inf"), float("nan")], "small": np.float32(3.1)}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "pool.parquet")
    wanted = {"day": "2020-01-02", "raw": "data:application/octet-stream;base64,/w==", "small": 3.1}
    for source in ([row], pd.DataFrame([row]), tmp_path / "pool.parquet"):
        [found] = read(source)
        assert found.gold == "3.10"
        assert orjson.loads(orjson.dumps(found.columns)) == {**wanted, "scores": ["Infinity", None]}


@pytest.mark.parametrize("chunk", [1, 2, 7, 64])
def test_json_is_read_across_chunk_boundaries(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(jsonfile, "_CHUNK", chunk)
    rows = [{**row, "n": -1.5e-7, "flag": False, "face": "😀"} for row in ROWS]
    (tmp_path / "pool.json").write_text(json.dumps(rows, indent=1))
    assert (
        list(read_rows(tmp_path / "pool.json"))
        == list(read_rows(write_jsonl(tmp_path / "p.jsonl", rows)))
        == rows
    )


def test_a_row_past_the_size_limit_is_refused(tmp_path):
    path = tmp_path / "pool.jsonl.gz"
    path.write_bytes(gzip.compress(b'{"question": "') + gzip.compress(b"x" * 2**20) * 1000)
    with pytest.raises(PassbandError, match=r"line 1.*limit of 128 MiB"):
        read(path)


def test_a_dict_that_holds_itself_is_refused():
    row = {"question": "Q?", "answer": 1}
    row["self"] = row
    with pytest.raises(PassbandError, match="limit of 64 levels"):
        read([row])


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv"])
def test_memory_does_not_grow_with_the_text(tmp_path, suffix):
    frame = pd.DataFrame({"question": [f"{n} {'word ' * 1000}" for n in range(10_000)], "answer": "1"})
    path = tmp_path / f"pool.{suffix}"
    frame.to_csv(path) if suffix == "csv" else frame.to_json(path, orient="records", lines=suffix == "jsonl")
    tracemalloc.start()
    count = sum(1 for _ in read_pools([path], Reading()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10_000
    assert peak < path.stat().st_size / 3


def test_a_workbooks_numbers_are_read_as_shown(tmp_path):
    cells = [(7, "000"), (3.1, "0.00"), (0.5, "# ?/?"), (0.25, "0%"), (3.14159, "0.00"), 12, 0.1 + 0.2]
    path = write_book(
        tmp_path / "pool.xlsx", Sheet1=[["question", "answer"], *(["Q?", cell] for cell in cells)]
    )
    assert [p.gold for p in read(path)] == ["007", "3.10", "1/2", "25%", "3.14159", "12", "0.3"]


@pytest.mark.parametrize("cell", [datetime.date(2025, 1, 2), 1.2345e29])
def test_a_gold_that_the_spreadsheet_retyped_is_refused(tmp_path, cell):
    with pytest.raises(PassbandError, match=r"cell B2.*as Text"):
        read(write_book(tmp_path / "pool.xlsx", Sheet1=[["question", "answer"], ["Q?", cell]]))


@pytest.mark.parametrize(
    ("row", "cell"), [(["Q?", Formula("=1+1")], "B3"), ([Formula('="Q"&"?"'), Formula("=1+1")], "A3")]
)
def test_a_formula_that_was_never_worked_out_is_refused(tmp_path, row, cell):
    path = write_book(tmp_path / "pool.xlsx", Sheet1=[["question", "answer"], ["Zero?", 0], row])
    with pytest.raises(PassbandError, match=rf"cell {cell}.*formula but not its value.*save it"):
        read(path)


def with_stored_value(path, value, *, worked_out):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            xml = re.sub("</f><v ?(/>|></v>)", f"</f><v>{value}</v>", xml)
            archive.writestr(name, xml.replace('fullCalcOnLoad="1"', "") if worked_out else xml)
    return path


def test_a_formulas_value_is_read_unless_it_is_a_librarys_placeholder(tmp_path):
    rows = [["question", "answer"], ["Q?", Formula("=1-1")], ["Blank?", (None, "0.00")]]
    saved = with_stored_value(write_book(tmp_path / "saved.xlsx", Sheet1=rows), 0, worked_out=True)
    assert [p.gold for p in read(saved)] == ["0", ""]
    with pytest.raises(PassbandError, match=r"cell B2.*formula"):
        read(with_stored_value(write_book(tmp_path / "fresh.xlsx", Sheet1=rows), 0, worked_out=False))


def test_a_formula_without_a_value_in_another_column_costs_one_warning(tmp_path, caplog):
    rows = [["question", "answer", "length"], ["Q?", 1, Formula("=LEN(A2)")], ["R?", 2, Formula("=LEN(A3)")]]
    rows.append([None, None, Formula("=LEN(A4)")])
    assert [p.columns["length"] for p in read(write_book(tmp_path / "pool.xlsx", Sheet1=rows))] == [None] * 2
    assert len(caplog.records) == 1


def test_every_sheet_of_problems_is_read_or_named(tmp_path):
    header = ["question", "answer"]
    sheets = {"Notes": [["Read me"]], "Easy": [header, *PAIRS[:4]], "Hard": [header, *PAIRS[4:]]}
    assert pairs(write_book(tmp_path / "pool.xlsx", **sheets)) == PAIRS
    path = write_book(tmp_path / "pool.xlsx", **sheets, Old=[["problem", "solution"], ["Q?", "1"]])
    with pytest.raises(PassbandError, match="::sheet="):
        read(path)
    assert pairs(f"{path}::sheet=hard") == PAIRS[4:]


def test_a_folder_has_splits_a_card_and_one_hash(tmp_path):
    write_jsonl(tmp_path / "data/train-00000.jsonl", ROWS[:5])
    write_jsonl(tmp_path / "data/test-00000.jsonl", ROWS[5:8])
    write_jsonl(tmp_path / "data/validation.jsonl", ROWS[8:])
    (tmp_path / "README.md").write_text("---\nlicense:\n- mit\n---\n# Sums\n")
    [origin] = read_pools([tmp_path], Reading()).origins
    assert (origin.rows, origin.split, origin.card_license) == (5, "train", "mit")
    assert read_suites([tmp_path], Reading())[0].origin.split == "test+validation"
    assert pairs(f"{tmp_path}::split=test") == PAIRS[5:8]
    with pytest.raises(PassbandError, match="no split 'extra'"):
        read(tmp_path, split="extra")
    assert origin.sha256 == source_sha256(origin.location)
    write_jsonl(tmp_path / "data/train-00000.jsonl", ROWS[:4])
    assert origin.sha256 != source_sha256(origin.location)


def test_a_suite_folder_loses_no_file_to_a_guess_about_splits(tmp_path):
    write_jsonl(tmp_path / "sums_test.jsonl", ROWS[:5])
    write_jsonl(tmp_path / "contest.jsonl", ROWS[5:])
    assert len(read_suites([tmp_path], Reading())[0].items) == len(ROWS)


def test_a_dataset_saved_to_disk_is_a_folder(tmp_path):
    datasets.Dataset.from_list(ROWS).save_to_disk(tmp_path)
    assert pairs(tmp_path) == PAIRS


@pytest.mark.parametrize("rows", [[], [{"question": " "}]])
def test_an_empty_suite_is_refused(tmp_path, rows):
    with pytest.raises(PassbandError, match="is empty"):
        read_suites([write_jsonl(tmp_path / "suite.jsonl", rows)], Reading())
