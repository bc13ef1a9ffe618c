"""A copied or moved project reads its own files."""

import shutil

import pytest

import passband
from passband.recipe import Recipe
from passband.records.relocation import with_own_code
from passband.records.selection import source_of
from tests.building.lab import problems, write_rows


@pytest.fixture
def project(lab):
    home = lab.folder / "original"
    (home / "data").mkdir(parents=True)
    pool = shutil.copy(lab.pool, home / "data")
    suite = write_rows(
        home / "data/suite.jsonl", [{"question": "Name the capital of Peru.", "answer": "Lima"}]
    )
    lab.build(pool, eval=suite, out=home / "run", rollouts=4)
    return home


def copy_of(project):
    return shutil.copytree(project, project.parent / "elsewhere" / "copy")


@pytest.mark.parametrize("key", ["config", "from_"])
def test_a_rebuild_reads_the_copys_pool_and_suite(lab, project, key):
    copy = copy_of(project)
    write_rows(copy / "data/pool.jsonl", problems(30))
    write_rows(copy / "data/suite.jsonl", problems(1))
    more = (
        {"out": copy / "next", "checkpoint": "run-7/step-200", "temperature": 0.9} if key == "from_" else {}
    )
    built = passband.build(**{key: copy / "run"}, **more)
    assert (built.counts.read, built.counts.decontaminated) == (30, 29)


def test_an_untouched_copy_is_rebuilt_to_the_same_files(project):
    copy = copy_of(project)
    assert passband.build(config=copy / "run").cost.rollouts == 0
    assert (copy / "run/provenance.json").read_bytes() == (project / "run/provenance.json").read_bytes()


def test_audit_checks_the_copys_pool(project):
    copy = copy_of(project)
    write_rows(copy / "data/pool.jsonl", problems(30))
    assert passband.audit(project / "run", quick=True) and not passband.audit(copy / "run")


def test_a_build_that_moved_alone_reads_its_pool_where_it_was(project):
    alone = shutil.move(project / "run", project.parent / "alone")
    assert passband.build(config=alone).counts.read == 40


def test_earlier_builds_and_their_reviews_are_the_copys(project):
    passband.build(from_=project / "run", out=project / "next", checkpoint="run-7/step-200", temperature=0.9)
    copy = copy_of(project)
    record = passband.Folder(copy / "next").provenance
    assert record.recipe.from_[0] == record.chain[0].location == str(copy / "run")


@pytest.mark.parametrize("source", ["run", "data/pool.jsonl"])
def test_a_selection_finds_the_copys_source_and_log(lab, project, source):
    ids = [row["id"] for row in lab.bucket("prompts", project / "run")]
    log = write_rows(project / "log.jsonl", [{"id": id, "step": 1, "rewards": [0, 1]} for id in ids])
    passband.select(log, "random", pool=project / source, out=project / "chosen")
    copy = copy_of(project)
    found = source_of(copy / "chosen")
    assert str(getattr(found, "path", found)) == str(copy / source)
    shutil.rmtree(project)
    assert passband.audit(copy / "chosen")


def test_a_rebuild_runs_the_copys_verifier(lab, project):
    (project / "check.py").write_text("def check(response, gold):\n    return gold in response\n")
    built = passband.build(config=project / "run", verifier=f"{project}/check.py:check")
    copy = copy_of(project)
    (copy / "check.py").write_text("def check(response, gold):\n    return '-987654' in response\n")
    again = passband.build(config=copy / "run")
    assert again.cost.rollouts == 0 and again.prompts != built.prompts
    assert lab.provenance(copy / "run")["recipe"]["verifier"] == f"{copy}/check.py:check"


@pytest.mark.parametrize("endpoint", [None, "http://localhost:8000"])
def test_only_a_model_that_is_loaded_in_process_is_the_copys(tmp_path, endpoint):
    (tmp_path / "copy/weights").mkdir(parents=True)
    recipe = Recipe.of(out=tmp_path / "original/run", model=tmp_path / "original/weights", endpoint=endpoint)
    moved = with_own_code(recipe, tmp_path / "copy/run")
    assert moved.model == (recipe.model if endpoint else str(tmp_path / "copy/weights"))
