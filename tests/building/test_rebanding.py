import passband
from tests.building.lab import problems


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
    assert moves["reserve"]["prompts"] > 10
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


def test_rebanding_in_place_can_be_run_twice(lab):
    lab.build()
    again = {"from_": lab.out, "checkpoint": "run-7/step-200"}
    (link,) = lab.build(**again).provenance.chain
    provenance = lab.provenance()
    assert lab.build(**again).cost.rollouts == 0
    assert lab.provenance() == provenance
    assert passband.audit(link.location)
