"""Each pool's own domain, framing, verifier and token limit."""

import pytest

import passband
from passband import PassbandError, Source
from tests.building.lab import problems, write_rows

BOX = r"Put your answer in \boxed{}."


@pytest.fixture
def other(lab):
    return lab.add_pool("other", problems(12, start=100))


def placed(lab, pool):
    return [
        row for name, rows in lab.files().items() if name != "removed" for row in rows if row["pool"] == pool
    ]


def test_a_rows_domain_is_its_pool_a_name_or_a_column(lab, other):
    rows = [
        {**row, "meta": {"area": area}} for row, area in zip(problems(3, 200), ["x", "y", None], strict=True)
    ]
    third = lab.add_pool("third", rows)
    lab.build(lab.pool, f"{other}::domain=sums", f"{third}::domain-column=meta.area", rollouts=2)
    assert [{row["domain"] for row in placed(lab, pool)} for pool in ("pool", "other", "third")] == [
        {"pool"},
        {"sums"},
        {"x", "y"},
    ]
    assert [row["reason"] for row in lab.bucket("removed")] == ["no_domain"]
    assert passband.audit(lab.out)


def test_a_missing_domain_column_is_refused(lab):
    with pytest.raises(PassbandError, match="no column 'area' to take the domain from"):
        lab.build(domain_column="area")
    assert not lab.asked()


def test_a_sources_column_named_domain_is_kept(lab):
    lab.build(lab.add_pool("omni", [{**row, "domain": "algebra"} for row in problems(8, 200)]), rollouts=4)
    assert {(row["domain"], row["source_domain"]) for row in placed(lab, "omni")} == {("omni", "algebra")}


def test_a_pool_has_its_own_framing_or_none(lab, other):
    third = lab.add_pool("third", problems(6, 200))
    example = {"prompt": "What is 2 and 2?", "response": "4"}
    own = Source(path=third, instruction="Be brief.", system="You count.", examples=[example])
    lab.build(
        lab.pool, f"{other}::instruction=none::system=none", own, instruction=BOX, system="Hi.", rollouts=2
    )
    for row in placed(lab, "pool"):
        assert row["prompt"][0]["content"] == "Hi." and row["prompt"][1]["content"].endswith(BOX)
    assert all(row["prompt"].endswith("How many is that?") for row in placed(lab, "other"))
    for row in placed(lab, "third"):
        texts = [message["content"] for message in row["prompt"]]
        assert texts[:3] == ["You count.", "What is 2 and 2?\n\nBe brief.", "4"] and texts[3].endswith(
            "brief."
        )
    assert passband.audit(lab.out)


def test_a_pools_verifier_goes_before_the_recipes(lab, other, tmp_path):
    third = lab.add_pool("third", problems(6, 200))
    (tmp_path / "mine.py").write_text("def yes(response, gold):\n    return True\n")
    mine = f"{tmp_path}/mine.py:yes"
    lab.build(
        lab.pool,
        f"{other}::verifier={mine}",
        f"{third}::verifier=none",
        verifier="exact",
        rollouts=4,
        band=(0, 1),
    )
    named = [{row.get("verifier") for row in placed(lab, pool)} for pool in ("pool", "other", "third")]
    assert named == [{"exact"}, {mine}, {None}]
    assert all(row["successes"] == 4 for row in placed(lab, "other"))
    assert set(lab.provenance()["verifier"]["value"]["names"]) == {"exact", "math", mine}
    assert passband.audit(lab.out, verifier=mine)


def test_a_recipe_file_gives_a_pool_its_settings(lab, other):
    recipe = lab.folder / "recipe.toml"
    recipe.write_text(
        f"instruction = '{BOX}'\n[[pools]]\npath = 'pool.jsonl'\n"
        "[[pools]]\npath = 'other.jsonl'\ninstruction = ''\ndomain = 'sums'\n"
    )
    passband.build(config=recipe, **lab.settings(rollouts=2))
    first = lab.files()
    assert {(row["domain"], type(row["prompt"])) for row in placed(lab, "other")} == {("sums", str)}
    assert passband.build(config=lab.out).cost.rollouts == 0
    assert lab.files() == first


def test_a_pools_instruction_may_not_quote_an_eval_item(lab):
    item = (
        "A train leaves the northern station at noon and travels sixty miles each hour. When does it arrive?"
    )
    suite = write_rows(lab.folder / "suite.jsonl", [{"question": item}])
    with pytest.raises(PassbandError, match="::instruction holds item"):
        lab.build(f"{lab.pool}::instruction=For example: {item}", eval=suite, matcher="plain")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("verifier=maths", "is not one of"),
        ("verifier=judge", "--judge-model"),
        ("max_tokens=lots", "max_tokens"),
        ("max_tokens=-1", "max_tokens"),
        ("examples=two", "give JSON"),
        ("domain=a::domain_column=b", "either domain"),
        ("instructions=Be brief.", "no such setting"),
    ],
)
def test_a_bad_option_is_refused(lab, option, message):
    with pytest.raises(PassbandError, match=message):
        lab.build(f"{lab.pool}::{option}")


def test_a_suite_takes_none_of_them(lab, other):
    with pytest.raises(PassbandError, match="only a pool takes instruction"):
        lab.build(eval=f"{other}::instruction=Be brief.")
