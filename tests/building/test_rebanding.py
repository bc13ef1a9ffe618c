from collections import Counter

import passband
from passband.types import USABLE
from tests.building.lab import problems, write_rows


def places(built):
    return Counter(
        bucket if bucket == "prompts" else row["reason"] for bucket in USABLE for row in built.rows(bucket)
    )


def shift(lab, moves):
    lab.rates.update({text: (gold, moves.get(rate, rate)) for text, (gold, rate) in lab.rates.items()})


def test_a_new_checkpoint_drops_what_became_easy_and_promotes_the_rest(lab, tmp_path):
    first = lab.build(lab.add_pool("big", problems(400)))
    shift(lab, {0.6: 1, 0.1: 0.5})
    second = passband.build(from_=lab.out, checkpoint="run-7/step-200", out=tmp_path / "second")
    rates = [lab.rates[row["prompt"]][1] for row in second.prompts]
    assert 1 not in rates
    moves = second.provenance.movement.moves
    assert moves["prompts"]["always_solved"] > 30
    assert moves["too_hard"]["prompts"] > 10
    assert "left it" in str(second)
    assert all(len(passband.Folder(second.path).stored(row)) == row["rollouts"] for row in second.prompts)

    third = passband.build(from_=second.path, checkpoint="run-7/step-300", out=tmp_path / "third")
    assert [link.checkpoint for link in third.provenance.chain] == ["run-7/step-100", "run-7/step-200"]
    assert third.provenance.chain[0].buckets == first.counts.buckets
    assert passband.audit(third.path)


def test_regressions_in_the_archive_are_reported(lab, tmp_path):
    lab.build(lab.add_pool("big", problems(400)))
    archived = {row["id"] for row in lab.bucket("always_solved")}
    shift(lab, {1: 0.3})
    movement = passband.build(from_=lab.out, checkpoint="step-200", out=tmp_path / "next").provenance.movement
    assert movement.rechecked >= movement.regressed > 10
    assert {row["id"] for row in movement.regressions} <= archived


def test_a_lucky_two_of_two_is_no_ground_for_a_regression(lab, tmp_path):
    lab.build(lab.add_pool("big", problems(60)), rollouts=2)
    moved = passband.build(
        from_=lab.out, checkpoint="same", rollouts=12, out=tmp_path / "next"
    ).provenance.movement
    assert moved.moves["always_solved"]["prompts"] > 5
    assert (moved.regressed, moved.harder, moved.easier) == (0, {}, {})


def test_movement_accounts_for_every_prompt_of_both_builds(lab, tmp_path):
    first = lab.build(lab.add_pool("big", problems(100)), keep=8, rollouts=4)
    leaked, dropped = (row["prompt"] for row in first.prompts[:2])
    suite = write_rows(tmp_path / "exam.jsonl", [{"question": leaked, "answer": "1"}])
    pool = lab.add_pool("next", [row for row in problems(130) if row["question"] != dropped])
    settings = {"eval": suite, "leak_threshold": 1, "checkpoint": "step-200", "out": tmp_path / "next"}
    second = lab.build(pool, from_=lab.out, **settings)
    moved = second.provenance.movement
    assert (moved.moves["prompts"]["removed"], moved.moves["prompts"]["absent"]) == (1, 1)
    assert moved.removed == {"exact": 1}
    before = Counter({place: sum(after.values()) for place, after in moved.moves.items()})
    assert before == places(first) + Counter(new=30)
    assert sum(map(Counter, moved.moves.values()), Counter()) == places(second) + Counter(removed=1, absent=1)
    assert before["not_measured"] and "not_measured" not in moved.easier | moved.harder
    assert "This build removed 1 of the earlier build's prompts: 1 exact." in str(second)


def test_rebanding_in_place_can_be_run_twice(lab):
    lab.build()
    again = {"from_": lab.out, "checkpoint": "run-7/step-200"}
    (link,) = lab.build(**again).provenance.chain
    provenance = lab.provenance()
    assert lab.build(**again).cost.rollouts == 0
    assert lab.provenance() == provenance
    assert passband.audit(link.location)
