import passband
from passband.exporting import export
from passband.selecting import select
from tests.building.lab import read_rows, write_rows


def test_a_selection_from_a_build_is_exported_and_audited(lab, tmp_path):
    lab.build(rollouts=8)
    chosen = select(lab.out, "hardest", keep=5, out=tmp_path / "hardest")
    exported = export(tmp_path / "hardest", format="trl", out=tmp_path / "train.jsonl")
    assert {row["id"] for row in read_rows(exported.path)} == set(chosen.ids)
    assert passband.audit(tmp_path / "hardest")
    write_rows(tmp_path / "hardest/prompts.jsonl", lab.bucket("prompts"))
    assert not passband.audit(tmp_path / "hardest")
