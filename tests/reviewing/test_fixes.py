import shutil

import pytest

import passband
from passband.building.corrections import corrected
from passband.pools import Pool
from passband.reviewing import Desk
from tests.reviewing.world import boxed, problems, rows_of


def undo(world):
    with Desk(world.out, reviewer="first") as desk:
        desk.undo(desk.last())


def test_the_next_build_rescores_sets_aside_and_records_without_a_rollout(built):
    built.say("wrong", "wrong_gold", "9/10", "it telescopes")
    built.say("figure", "ambiguous")
    built.say("rounded", "verifier_failure")
    built.say("cut", "wrong_gold")
    built.say("hard", "hard")
    assert passband.audit(built.out)
    paid = built.server.completions
    built.build()
    rows = built.rows()
    assert built.server.completions == paid
    assert (rows["wrong"]["bucket"], rows["wrong"]["gold"]) == ("always_solved", "9/10")
    assert [rows[id]["reason"] for id in ("figure", "rounded", "cut")] == [
        "ambiguous",
        "verifier_failure",
        "wrong_gold",
    ]
    assert rows["hard"]["bucket"] == "never_solved"
    fixes = {fix.id: fix for fix in passband.Folder(built.out).provenance.corrections}
    assert fixes.keys() == {"wrong", "figure", "rounded", "cut"}
    fix = fixes["wrong"]
    assert (fix.gold, fix.corrected_gold, fix.note, fix.reviewer) == (
        r"\frac{8}{9}",
        "9/10",
        "it telescopes",
        "first",
    )
    assert passband.audit(built.out)


def test_undo_after_a_rebuild_brings_the_row_back(built):
    before = built.rows()
    for id, verdict in (("wrong", ["wrong_gold", "9/10"]), ("figure", ["ambiguous"])):
        built.say(id, *verdict)
        built.build()
        assert built.rows() != before
        undo(built)
        built.build()
        assert built.rows() == before


def test_nothing_to_fix_costs_nothing(built):
    built.say("hard", "hard")
    with Pool.of([]) as pool:
        assert corrected(pool, built.out, None) == (pool, {}, [])


@pytest.mark.parametrize("change", [{"question": "What is angle x in a square's corner?"}, {"answer": "36"}])
def test_a_verdict_lapses_when_the_source_row_changes(built, listed, change):
    built.say("figure", "ambiguous")
    built.write([row | change if row["id"] == "figure" else row for row in rows_of(problems())])
    built.build()
    assert built.rows()["figure"]["bucket"] == "never_solved"
    assert "figure" in listed("--top-up", 0)


def test_a_verdict_outlives_a_change_of_instruction(world, listed):
    world.build(instruction="Think first.", system="Be brief.")
    assert listed("--top-up", 0)["wrong"]["prompt"] == problems()["wrong"][0]
    world.say("wrong", "wrong_gold", "9/10")
    world.say("hard", "hard")
    world.build(instruction="Q: {prompt} A:", api="completions", max_tokens=500)
    assert world.rows()["wrong"]["gold"] == "9/10"
    assert "hard" not in listed("--top-up", 0)


def test_verdicts_descend_through_from_and_outlive_their_folder(built):
    built.say("wrong", "wrong_gold", "9/10")
    second, third = built.home / "second", built.home / "third"
    built.build(out=second, from_=built.out, checkpoint="step-1")
    shutil.rmtree(built.out)
    built.build(out=third, from_=second, checkpoint="step-2")
    assert built.rows(third)["wrong"]["gold"] == "9/10"
    assert passband.audit(third)


def test_a_verdict_covers_the_prompts_copies(world):
    copies = [
        row | {"id": f"{row['id']}-again"} for row in rows_of(problems()) if row["id"] in ("wrong", "figure")
    ]
    world.use(problems(), copies).build()
    world.say("wrong", "wrong_gold", "9/10")
    world.say("figure", "ambiguous")
    world.build()
    rows = world.rows()
    assert rows["wrong"]["bucket"] == "always_solved"
    assert (rows["wrong-again"]["reason"], rows["figure-again"]["reason"]) == ("duplicate", "ambiguous")
    assert passband.audit(world.out)


@pytest.mark.parametrize(
    "verdict", [("twin", "hard"), ("kept1", "wrong_gold", "47"), ("kept1", "wrong_gold")]
)
def test_one_verdict_settles_conflicting_golds(world, verdict):
    rows = rows_of(problems())
    twin = next(row for row in rows if row["id"] == "kept1") | {"id": "twin"}
    world.write([*(row | {"answer": "48"} if row["id"] == "kept1" else row for row in rows), twin])
    world.build()
    world.say(*verdict)
    world.build()
    measured = [
        row for id, row in world.rows().items() if id in ("kept1", "twin") and row["bucket"] != "removed"
    ]
    assert [row["gold"] for row in measured] == ["47"]
    assert passband.audit(world.out)


def test_calling_a_corrected_prompt_hard_keeps_its_correction(built):
    built.say("hard", "wrong_gold", "268")
    built.build()
    built.say("hard", "hard", reviewer="second")
    built.build()
    assert built.rows()["hard"]["gold"] == "268"


def test_a_misjudged_prompt_returns_with_another_verifier_and_verifiers_are_compared(world, review):
    world.use(problems() | {"half": ("Halve one.", "1/2", boxed("0.5"))}).build(verifier="exact")
    world.say("half", "verifier_failure")
    world.say("hard", "hard")
    world.build(verifier="exact")
    assert world.rows()["half"]["reason"] == "verifier_failure"
    compared = review("--compare", "exact", "--compare", "math").out
    assert compared.splitlines() == [
        "exact: agrees on 1 of 1 sound prompts, and changes the verdicts of 0 of 1 verifier failures.",
        "  repeats the failure on: half",
        "math: agrees on 1 of 1 sound prompts, and changes the verdicts of 1 of 1 verifier failures.",
    ]
    world.build(verifier="math")
    assert world.rows()["half"]["bucket"] == "always_solved"
    assert review("--compare", "exact", "--compare", "math").out == compared


def test_a_correction_that_cannot_serve_is_not_saved(built):
    with Desk(built.out) as desk:
        for gold in ["267", "267.0", "see the solution", "I don't know", "x" * 40_000]:
            with pytest.raises(passband.PassbandError):
                desk.verdict(desk.queue.items["hard"], "wrong_gold", gold)


def test_no_verdict_overrules_another_reviewers_unnoticed(built, caplog):
    with Desk(built.out, reviewer="second") as desk:
        mine = desk.verdict(desk.queue.items["wrong"], "hard")
        built.say("wrong", "wrong_gold", "9/10")
        with pytest.raises(passband.PassbandError, match="first's verdict, “wrong reference → 9/10”"):
            desk.save([mine], seen=[])
        desk.save([mine])
    assert "wrong: the new verdict replaces first's verdict" in caplog.text


def test_a_choice_is_corrected_to_one_of_its_letters(world):
    world.use(problems() | {"pick": ("Which is even?\nA) 3\nB) 4\nC) 5", "A", boxed("B"))}).build()
    with pytest.raises(passband.PassbandError, match="cannot use"):
        world.say("pick", "wrong_gold", "4")
    world.say("pick", "wrong_gold", "B")
    world.build()
    assert world.rows()["pick"]["bucket"] == "always_solved"
