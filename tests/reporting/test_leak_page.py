"""Eval text stands on the page of leak pairs, and in nothing that users publish."""

import json
from hashlib import sha256

import pytest

import passband
from passband.records.publishing import LEAK_PAGE
from tests.building.lab import Lab, write_rows
from tests.contamination.material import CLEAN, FERRY, FERRY_REWORDED
from tests.reporting.reading import Reader

FILLER = " ".join(f"Rule {n} of the club asks members to keep their desks tidy." for n in range(20))


def pairs(tmp_path, pool, suite):
    passband.decontaminate(pool, eval=suite, out=tmp_path)
    page = Reader(tmp_path / LEAK_PAGE)
    return page, [row for row in page.rows if len(row) == 3 and row[0] != "Match"]


@pytest.fixture
def built(tmp_path):
    """A copy is removed, and a rewording stays as the closest row."""
    lab = Lab(tmp_path)
    rows = [{"question": text, "answer": "2849"} for text in (FERRY, FERRY_REWORDED)]
    suite = write_rows(tmp_path / "exam.jsonl", rows[:1])
    pool = lab.add_pool("ferries", rows)
    with lab.server:
        lab.again = lambda **more: lab.build(lab.pool, pool, eval=suite, rollouts=4, leak_threshold=1, **more)
        lab.again()
        yield lab


def quoting(folder):
    return {path.name for path in folder.glob("*.*") if b"fjord" in path.read_bytes()}


def test_a_builds_record_and_report_hold_ids_and_hashes(built):
    nearest = built.provenance()["decontamination"]["value"]["nearest_kept"][0]
    assert nearest["item_sha256"] == sha256(FERRY.encode()).hexdigest()
    assert nearest["item_sha256"][:12] in Reader(built.out / "report.html").text
    assert quoting(built.out) & {"provenance.json", "report.html", LEAK_PAGE} == {LEAK_PAGE}
    assert passband.audit(built.out)


def test_a_record_that_quotes_items_opens_is_not_shown_and_is_rewritten(built):
    record = built.provenance()
    found = record["decontamination"]["value"]
    for near in found["nearest_kept"]:
        del near["item_sha256"]
        near |= {"prompt": FERRY_REWORDED, "item_prompt": FERRY}
    for name in ("copied", "copies", "same_answer"):
        del found["suites"][0][name]
    (built.out / "provenance.json").write_text(json.dumps(record))
    page = Reader(passband.report(built.out))
    assert page.row("exam")[1:5] == ["1", "–", "1", "1"]
    assert "fjord" not in page.html
    built.again()
    assert "provenance.json" not in quoting(built.out)


@pytest.mark.parametrize("setting", ["system", "instruction"])
def test_an_item_in_the_recipes_own_text_is_refused_by_its_id(built, setting):
    with pytest.raises(
        passband.PassbandError, match=f"--{setting} holds item .* of the eval suite exam"
    ) as error:
        built.again(**{setting: f"Here is a worked example. {FERRY} The answer is 2849."})
    assert "fjord" not in str(error.value)


def test_decontaminate_quotes_items_only_in_its_rows_and_on_the_page(tmp_path):
    result = passband.decontaminate([FERRY, FERRY_REWORDED, *CLEAN], eval=[FERRY]).at(1.0)
    result.write(tmp_path)
    assert quoting(tmp_path) == {"kept.jsonl", "removed.jsonl", LEAK_PAGE}
    assert "fjord" not in str(result)
    passband.decontaminate(CLEAN, no_eval=True, out=tmp_path)
    assert not (tmp_path / LEAK_PAGE).exists()


def test_long_texts_are_compared_and_shown_whole_with_both_golds(tmp_path):
    item = f"{FILLER} {FERRY}"
    page, [(match, ours, theirs)] = pairs(
        tmp_path, [{"prompt": item.replace("46", "47"), "gold": "2905"}], [{"prompt": item, "gold": "2849"}]
    )
    assert match.endswith("another gold")
    assert ours.endswith(f"Gold: 2905{item.replace('46', '47')}")
    assert theirs.endswith(f"Gold: 2849{item}")
    assert [part.partition("<")[0] for part in page.html.split("<mark>")[1:]] == ["47 ", "46 "]


def test_the_message_that_matched_is_shown_and_not_the_last(tmp_path):
    turns = [("user", FERRY), ("assistant", "2849"), ("user", CLEAN[0])]
    chat = [{"role": role, "content": content} for role, content in turns]
    page, [(match, ours, _)] = pairs(tmp_path, [{"prompt": chat}], [FERRY])
    assert match == "exact\n1.00\ncopy"
    assert ours.endswith(FERRY)
    assert "mark" not in page.tags


@pytest.mark.parametrize("role", ["user", "system"])
def test_an_item_inside_a_long_message_is_shown_and_not_a_short_message_beside_it(tmp_path, role):
    turns = [(role, f"{FILLER}\n{FERRY.upper()}\n{FILLER}"), ("assistant", "Noted."), ("user", CLEAN[0])]
    chat = [{"role": role, "content": content} for role, content in turns]
    _, [(_, ours, _)] = pairs(tmp_path, [{"prompt": chat}], [FERRY])
    assert ours.rstrip().endswith(f"after this passage{FERRY.upper()}")


def test_a_worked_example_that_both_chats_share_is_not_shown_as_the_match(tmp_path):
    def chat(question):
        turns = [("user", CLEAN[0]), ("assistant", "7"), ("user", question)]
        return {"prompt": [{"role": role, "content": content} for role, content in turns]}

    _, [(_, ours, theirs)] = pairs(tmp_path, [chat(FERRY.replace("46", "47"))], [chat(FERRY)])
    assert "47" in ours and "46" in theirs


def test_an_item_inside_a_long_row_is_shown_without_its_surroundings(tmp_path):
    _, [(match, ours, _)] = pairs(tmp_path, [f"{FILLER}\n{FERRY}\n{FILLER}"], [FERRY])
    assert match.endswith("copy")
    assert ours.rstrip().endswith(f"after this passage{FERRY}")


def test_text_from_pools_and_suites_stays_text(tmp_path):
    markup = "</td><script>alert(1)</script>"
    row = {"id": markup, "prompt": f"{markup} {FERRY}", "gold": markup}
    page, _ = pairs(tmp_path, [row], [row])
    assert "script" not in page.tags
    assert page.text.count(markup) == 6
