import gzip
import hashlib
import json

import pytest

import passband
from passband.errors import PassbandError
from passband.measurement.offline.request_ids import RequestId, build_tag
from passband.records.imports import imported_files
from passband.records.ledger import Ledger
from passband.records.reviews import Reviews
from passband.reviewing.queue import Queue
from tests.building.importing.bench import Bench
from tests.building.lab import write_rows


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def counts_of(bench, rollouts):
    solved = {
        row["id"]: bench.texts(row, rollouts).count(f"\\boxed{{{row['answer']}}}") for row in bench.rows
    }
    return [{"id": id, "successes": count, "rollouts": rollouts} for id, count in solved.items()]


def outcomes(bench):
    return [
        {name: bench.measured()[row["id"]][name] for name in ("id", "successes", "rollouts")}
        for row in bench.rows
    ]


@pytest.mark.parametrize(("size", "each"), [(12, 16), (70, 16), (70, 45)])
def test_enough_imported_rollouts_are_all_used_and_nothing_is_drawn(tmp_path, size, each):
    bench = Bench(tmp_path, size)
    file = bench.file(bench.responses(each))
    built = bench.build(file, budget=16)
    assert not bench.drawn
    assert outcomes(bench) == counts_of(bench, each)
    (record,) = built.provenance.imports
    assert record.sha256.value == hashlib.sha256(file.read_bytes()).hexdigest()
    assert (record.model.value, record.model.status) == ("lab/model", "declared")
    assert "builder's word" in str(audit := passband.audit(bench.out))
    assert audit


@pytest.mark.parametrize("settings", [{}, {"budget": 150}, {"keep": 8}, {"rollouts": 8}])
def test_only_what_is_still_wanted_is_drawn(tmp_path, settings):
    bench = Bench(tmp_path, 70)
    built = bench.build(bench.file(bench.responses(5)), **settings)
    assert min(row["rollouts"] for row in bench.measured().values()) >= 5
    assert built.counts.imported == 350
    assert built.cost.rollouts == built.counts.rollouts - 350 <= settings.get("budget", 500)
    assert len({seed for _, seed in bench.drawn}) == len(bench.drawn)
    assert passband.audit(bench.out)


def test_the_order_of_a_file_decides_nothing(bench, tmp_path):
    rows = bench.responses(6)
    bench.build(bench.file(rows))
    stored, bench.out = bench.stored(), tmp_path / "sorted"
    bench.build(bench.file(sorted(rows, key=lambda row: row["response"])))
    assert bench.stored() == stored
    mixed = [texts[:6] for texts in stored.values() if len({"-" in text for text in texts[:6]}) == 2]
    assert len({"-" in texts[0] for texts in mixed}) == 2


def test_importing_again_adds_nothing(bench):
    rows = bench.responses(16)
    file = bench.file(rows)
    first, stored = bench.build(file), bench.stored()
    packed = bench.folder / "packed.jsonl.gz"
    packed.write_bytes(gzip.compress(file.read_bytes()))
    copies = bench.file(rows, "copy.jsonl"), packed, bench.file(rows[::-2], "part.jsonl")
    assert bench.build(file, *copies).provenance == first.provenance
    file.unlink()
    assert bench.build(file).provenance == bench.build().provenance == first.provenance
    assert bench.stored() == stored


def test_a_file_that_grew_adds_its_new_rows_and_another_job_adds_all_of_its_own(bench):
    bench.build(bench.file(bench.responses(16)))
    bench.build(bench.file(bench.responses(20)))
    assert outcomes(bench) == counts_of(bench, 20)
    built = bench.build(bench.file(bench.responses(20, "second"), "second.jsonl"))
    assert [file.rollouts for file in built.provenance.imports] == [12 * 16, 12 * 4, 12 * 20]
    assert not bench.drawn
    assert passband.audit(bench.out)


def test_importing_into_a_finished_build_draws_nothing(tmp_path):
    bench = Bench(tmp_path, 70)
    before = bench.build().counts.rollouts
    built = bench.build(bench.file(bench.responses(3)))
    assert (built.cost.rollouts, built.counts.rollouts) == (0, before + 210)
    assert passband.audit(bench.out)


def test_unmatched_rows_are_shown_and_join_once_the_pool_has_them(bench):
    file = bench.file(bench.responses(16))
    write_rows(bench.pool, bench.rows[:10])
    assert "Unmatched rows: 32, such as row 161 (id q10)" in str(bench.build(file))
    write_rows(bench.pool, bench.rows)
    bench.build(file)
    assert outcomes(bench) == counts_of(bench, 16)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: [*rows, {"id": "q1", "answer": "3"}], "row 49: there is no rollout"),
        (lambda rows: [*rows, rows[0] | {"model": "other/model-2"}], "other/model-2.*--prior-column"),
        (lambda rows: [row | {"temperature": 0} for row in rows], "temperature 0"),
        (lambda rows: [row for row in rows if "-" not in row["response"]], "not a sample"),
        (lambda rows: [row | {"id": "x"} for row in rows], "none is about a prompt"),
        (lambda rows: [{"id": "q1", "successes": 5, "rollouts": 4}], "5 successes in 4"),
        (lambda rows: [], "empty"),
    ],
)
def test_a_bad_file_changes_nothing_even_beside_a_good_one(bench, spoil, message):
    with pytest.raises(PassbandError, match=message):
        bench.build(
            bench.file(bench.responses(3, "good")), bench.file(spoil(bench.responses(4)), "bad.jsonl")
        )
    with Ledger.open(bench.out) as ledger:
        assert not imported_files(ledger)
        assert not any(ledger.rollouts(entry) for entry in range(20))
    assert not bench.drawn


def test_the_users_word_does_not_pass_to_another_checkpoint(bench, tmp_path):
    file = bench.file(bench.responses(16))
    bench.build(file)
    with pytest.raises(PassbandError, match="other weights"):
        bench.build(file, checkpoint="step-2")
    for source in ("from_", "config"):
        built = passband.build(
            **{source: bench.out}, policy=bench, checkpoint="step-2", out=tmp_path / source
        )
        assert not built.provenance.imports
    assert passband.build(config=bench.out, policy=bench, out=tmp_path / "copy").cost.rollouts == 0


def test_a_changed_verifier_judges_imported_text_again(bench):
    bench.build(bench.file(bench.responses(16)))
    bench.build(verifier=lambda response, gold: "-1" in response)
    assert bench.measured()["q0"]["successes"] == bench.texts(bench.rows[0], 16).count("\\boxed{-1}")
    assert not bench.drawn


@pytest.mark.parametrize(("size", "each"), [(12, 16), (12, 3), (70, 5)])
def test_counts_are_evidence_without_text(tmp_path, size, each):
    bench = Bench(tmp_path, size)
    file = bench.file(counts_of(bench, each))
    built = bench.build(file, bench.file(counts_of(bench, each)[::-1], "again.jsonl"))
    stored = bench.stored()
    for count in counts_of(bench, each):
        row = bench.measured()[count["id"]]
        assert (row["counted"], row["rollouts"]) == (each, each + len(stored[row["id"]]))
        assert row["successes"] == count["successes"] + sum("-" not in text for text in stored[row["id"]])
    assert built.cost.rollouts == built.counts.rollouts - size * each
    assert "no text to judge again" in str(audit := passband.audit(bench.out))
    assert audit
    assert bench.build(file).provenance == built.provenance


def test_counts_do_not_outlive_their_gold(bench):
    file = bench.file(counts_of(bench, 16))
    bench.build(file)
    write_rows(bench.pool, [bench.rows[0] | {"answer": "-1"}, *bench.rows[1:]])
    bench.build(file)
    assert {id for id, _ in bench.drawn} == {"q0"}
    assert "counted" not in bench.measured()["q0"]
    assert passband.audit(bench.out)


def test_audit_sees_an_import_that_the_provenance_hides(bench):
    bench.build(bench.file(bench.responses(16)))
    path = bench.out / "provenance.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"imports": []}))
    assert "does not list the files" in str(passband.audit(bench.out))


def test_results_of_the_builds_own_requests_take_the_samples_that_were_asked_for(bench):
    key = bench.build(rollouts=2).provenance.policy.key
    with passband.Folder(bench.out) as folder:
        keys = folder.decisions.keys.tolist()

    def result(at, start, build=build_tag(key, 0)):  # noqa: B008
        texts = [f"{sample}: \\boxed{{{bench.rows[at]['answer']}}}" for sample in (start, start + 1)]
        choices = [
            {"index": i, "message": {"content": t}, "finish_reason": "stop"} for i, t in enumerate(texts)
        ]
        response = {"status_code": 200, "body": {"choices": choices}}
        return {"custom_id": str(RequestId(build, keys[at], start, start + 2, 7)), "response": response}

    rows = [result(at, start) for at in range(12) for start in (4, 2)]
    rows[0] |= {"response": None, "error": {"code": "batch_expired", "message": "Too late."}}
    bench.drawn.clear()
    built = bench.build(bench.file(rows), rollouts=6)
    assert [id for id, _ in bench.drawn] == ["q0", "q0"]
    assert [text[0] for text in bench.stored()["q1"][2:]] == list("2345")
    assert (built.provenance.imports[0].failed, built.counts.imported) == (2, 0)
    with pytest.raises(PassbandError, match="another build"):
        bench.build(bench.file([result(0, 6, "0" * 8)]), rollouts=6)


def test_plan_and_review_say_that_counts_have_no_text(bench):
    bench.build(bench.file(counts_of(bench, 16)))
    assert passband.plan(bench.out).tokens is None
    with pytest.raises(PassbandError, match="counts have none"):
        passband.plan(bench.out, max_tokens=[100])
    with passband.Folder(bench.out) as folder:
        queue = Queue(folder, Reviews(bench.out), None)
        assert "imported counts of 16 rollouts" in queue.items["q0"].suspicion.why
        queue.close()


def test_a_mix_starts_from_imported_rollouts(tmp_path):
    bench = Bench(tmp_path, 140)
    write_rows(bench.pool, [row | {"kind": "ab"[i % 2]} for i, row in enumerate(bench.rows)])
    built = bench.build(
        bench.file(bench.responses(6)), domain_column="kind", mix={"a": 0.75, "b": 0.25}, keep=16, budget=200
    )
    assert (built.counts.imported, built.counts.buckets["prompts"]) == (840, 16)
    assert passband.audit(bench.out)


def test_an_environments_episodes_are_imported_by_their_rewards(bench):
    class Shop:
        version = "1"

        async def run(self, task, chat):
            raise AssertionError("nothing is left to draw")

    rows = [row | {"reward": float("-" not in row["response"])} for row in bench.responses(16)]
    bench.build(bench.file(rows), environment=Shop())
    assert outcomes(bench) == counts_of(bench, 16)
    with pytest.raises(PassbandError, match="by their rewards"):
        bench.build(bench.file(bench.responses(2)), environment=Shop())
