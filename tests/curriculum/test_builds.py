import json
from collections import Counter

import pytest

from passband import Curriculum, export
from passband.curriculum import Feed, Group, TrainingLog
from passband.records.reviews import Review, Reviews, text_key
from tests.building.lab import Lab, problems, read_rows
from tests.curriculum.world import ALL, NONE, events, train


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    with lab.server:
        yield lab


def ids(lab, bucket, out=None):
    return {row["id"] for row in lab.bucket(bucket, out)}


def review(lab, row, verdict, **more):
    facts = {"id": row["id"], "gold": row["gold"], "text": text_key(row["prompt"]), "reviewer": "me"}
    Reviews(lab.out).add([Review(verdict=verdict, **facts, **more)])


def test_training_finds_the_prompts_that_come_into_the_band(lab):
    lab.build()
    never, curriculum = ids(lab, "never_solved"), Curriculum.load(lab.out)
    late = train(curriculum, lambda id: 0.5 if id in never else 1, 100, batch=2)[60:]
    assert sum(id in never for batch in late for id in batch) > 40


def test_rejected_prompts_and_likely_wrong_golds_are_left_out(lab):
    lab.rates[lab.rows[0]["question"]] = ("12345", 1)
    lab.build(rollouts=16)
    (wrong,) = (row for row in lab.bucket("never_solved") if row["gold"] == lab.rows[0]["answer"])
    everything = {row["id"] for rows in lab.files().values() for row in rows}
    assert everything - set(Curriculum.load(lab.out).ids) == {wrong["id"]}
    assert wrong["id"] in Curriculum.load(lab.out, buckets=["never_solved"]).ids

    kept = lab.bucket("prompts")
    review(lab, wrong, "hard")
    review(lab, kept[0], "ambiguous")
    review(lab, kept[1], "wrong_gold", corrected_gold="-987654")
    curriculum = Curriculum.load(lab.out)
    assert everything - set(curriculum.ids) == {kept[0]["id"], kept[1]["id"]}
    assert curriculum.source["left_out"] == {"rejected in review": 2}
    exported = export(lab.out, format="trl", out=lab.folder / "rows.jsonl", bucket="curriculum")
    assert ([row["id"] for row in read_rows(exported.path)], exported.rows) == (curriculum.ids, 38)
    lab.build(rollouts=16)
    assert everything - set(Curriculum.load(lab.out).ids) == {kept[0]["id"]}


def test_a_policy_that_repeats_its_mistakes_loses_no_hard_prompts(lab, caplog):
    lab.rates.update({row["question"]: ("12345", 1) for row in lab.rows[:12]})
    lab.build(rollouts=16)
    assert len(Curriculum.load(lab.out)) == 40
    assert "On 12 of 40 prompts the policy agrees on another answer" in caplog.text


def test_a_build_without_its_ledger_still_loads(lab, caplog):
    lab.build(rollouts=8)
    (lab.out / "ledger.sqlite").unlink()
    assert len(Curriculum.load(lab.out)) == 40
    assert "not checked for wrong golds" in caplog.text


def test_a_builds_pools_are_its_domains(lab):
    lab.build(lab.pool, lab.add_pool("more", problems(20, 100)), rollouts=4)
    curriculum = Curriculum.load(lab.out)
    assert Counter(map(curriculum.domain_of, curriculum.sample(9))) == {"pool": 6, "more": 3}
    assert Curriculum.load(lab.out, domains=None).mix is None


def test_a_builds_mix_is_the_curriculums(lab):
    lab.build(lab.pool, lab.add_pool("more", problems(20, 100)), rollouts=4, mix={"pool": 0.25, "more": 0.75})
    curriculum = Curriculum.load(lab.out)
    assert Counter(map(curriculum.domain_of, curriculum.sample(8))) == {"pool": 2, "more": 6}


def partial_credit(response, gold):
    """Never the full reward. It is 0.5 throughout unless 3 divides the gold."""
    return 0.5 if int(gold) % 3 else int(response.split()[1].strip(".")) % 4 / 4


def test_a_graded_build_hands_over_its_means_and_spreads(lab):
    lab.build(rollouts=16, verifier=partial_credit)
    varied = {row["id"] for rows in lab.files().values() for row in rows if row["reward_std"]}
    curriculum = Curriculum.load(lab.out)
    assert (len(curriculum), len(varied)) == (40, 14)
    assert set(curriculum.sample(28)[:14]) == varied
    assert all(
        rate == pytest.approx(0.5, abs=0.02)
        for id, rate in curriculum.pass_rates().items()
        if id not in varied
    )


def test_a_re_band_is_merged_once_and_a_rebuild_is_not(lab, tmp_path):
    lab.build(rollouts=16)
    never, old = ids(lab, "never_solved"), Curriculum.load(lab.out)
    train(old, lambda id: 0 if id in never else 0.5, 60, batch=8)

    def resumed(folder, state):
        curriculum = Curriculum.load(folder)
        curriculum.load_state_dict(json.loads(json.dumps(state)))
        return curriculum

    lab.build(rollouts=24)
    assert not events(resumed(lab.out, old.state_dict()), "measured")

    lab.rates.update({text: (gold, 1 if rate else 0.5) for text, (gold, rate) in lab.rates.items()})
    lab.build(rollouts=16, out=tmp_path / "again", checkpoint="out/checkpoint-60")
    merged = resumed(tmp_path / "again", old.state_dict())
    assert (merged.step, events(merged, "measured")[0]["at_step"]) == (60, 60)
    rates = merged.pass_rates()
    for row in (row for rows in lab.files(tmp_path / "again").values() for row in rows):
        assert rates[row["id"]] == pytest.approx(row["successes"] / 16, abs=0.15)
    assert resumed(tmp_path / "again", merged.state_dict()).state_dict() == merged.state_dict()
    assert len(events(resumed(lab.out, merged.state_dict()), "measured")) == 1

    # Training that went on past the measured checkpoint knows better.
    for id in old.sample(len(old), step=100):
        old.observe(id, NONE * 2)
    assert (
        max(resumed(tmp_path / "again", old.state_dict()).pass_rates()[id] for id in rates.keys() - never)
        < 0.2
    )


@pytest.mark.parametrize("names_its_build", [True, False])
@pytest.mark.parametrize(
    ("again", "at_step"),
    [({"rollouts": 24}, []), ({"rollouts": 16, "temperature": 0.7}, []), ({"checkpoint": "step-10"}, [10])],
)
def test_only_later_weights_outweigh_training(lab, tmp_path, caplog, names_its_build, again, at_step):
    lab.build(rollouts=8)
    train(old := Curriculum.load(lab.out), lambda id: 0.9, 30, batch=8)
    lab.build(out=tmp_path / "again", **again)
    new = Curriculum.load(tmp_path / "again")
    new.load_state_dict(old.state_dict() | ({} if names_its_build else {"measured": None}))
    assert [event["at_step"] for event in events(new, "measured")] == at_step
    assert (new.pass_rates() == pytest.approx(old.pass_rates(), abs=1e-4)) == (not at_step)
    assert ("keeps the checkpoint's estimates" in caplog.text) == (not at_step)


def test_rules_without_effect_may_change_between_runs():
    new = Curriculum(range(4), recipe="dapo")
    new.load_state_dict(Curriculum(range(4), recipe="dapo", lean=0.1, refills=2).state_dict())
    assert events(new, "rules")[0]["changed"] == {"refills": 10}


def test_a_new_measurement_brings_back_a_retired_prompt():
    old, new = Curriculum(range(4), measured={0: (4, 8)}), Curriculum(range(4), measured={0: (3, 8)})
    old.observe(0, ALL * 3)
    new.load_state_dict(old.state_dict())
    assert (old.retired, new.retired) == ([0], [])


def test_other_sampling_than_the_builds_is_told_and_recorded(lab, tmp_path, caplog):
    lab.build(rollouts=4, max_tokens=30)
    feed = Feed(Curriculum.load(lab.out))
    feed.compare_sampling(temperature=1, max_tokens=30, stop=[])
    assert "samples otherwise" not in caplog.text
    feed.compare_sampling(temperature=0.3, max_tokens=40)
    feed.begin(tmp_path)
    unlike = ["temperature is 0.3 and was 1.0", "max_tokens is 40 and was 30"]
    assert "; ".join(unlike) in caplog.text
    assert (
        json.loads((tmp_path / "passband/curriculum.json").read_text())["trainer"]["unlike_the_build"]
        == unlike
    )


def test_a_record_that_was_never_saved_is_current(tmp_path):
    record = TrainingLog(tmp_path, curriculum := Curriculum(range(9), recipe="scalerl"))
    record.begin()
    for id in curriculum.sample(3):
        curriculum.observe(id, ALL)
        record.write([Group(id, 1, ALL, ALL)])
    assert json.loads((tmp_path / "curriculum.json").read_text())["schedule"] == curriculum.schedule != []
