"""Against the files that TRL itself writes."""

import pytest

pytest.importorskip("trl")

from datasets import Dataset

from passband import Curriculum, PassbandError
from passband.history import read_history
from passband.selecting import select
from passband.trl import dataset
from tests.building.lab import Lab
from tests.history.test_logs import seen
from tests.trl.script import BATCH, GROUP, ROWS, brevity, correct, make_trainer

LOGGING = {"log_completions": True, "num_completions_to_print": 1}


@pytest.mark.parametrize("chat", [False, True])
def test_trls_completions_give_the_groups_that_were_generated(tmp_path, chat):
    rows = [{**row, "prompt": [{"role": "user", "content": row["prompt"]}]} for row in ROWS] if chat else ROWS
    options = {
        "reward_funcs": [correct, brevity],
        "solved_by": correct,
        "train_dataset": Dataset.from_list(rows),
    }
    make_trainer(tmp_path, LOGGING, curriculum="uniform", **options).train()
    theirs = tmp_path / "completions"
    with pytest.raises(PassbandError, match=r"--solved-by.*correct, brevity"):
        read_history(theirs)
    assert [group[1:] for group in seen(theirs, solved_by="correct")] == [
        group[1:] for group in seen(tmp_path)
    ]
    assert list(select(theirs, "hardest", solved_by="correct", pool=rows)) == list(
        select(tmp_path, "hardest")
    )
    assert "logging_steps" in read_history(theirs, solved_by="correct").leaves_out


def test_a_batch_that_is_reused_counts_once_and_a_logged_id_is_used(tmp_path):
    def reward(id, kind, log_extra, **columns):
        log_extra("id", id)
        log_extra("kind", kind)
        return [None, *correct(kind=kind, **columns)[1:]]

    make_trainer(tmp_path, LOGGING | {"num_iterations": 3}, reward_funcs=reward).train()
    history = read_history(tmp_path)
    assert len(history.files) == 6
    assert history.rollouts.tolist() == [GROUP - 1, *[GROUP] * (BATCH - 1)] * 2
    assert set(history.ids) <= {row["id"] for row in ROWS}


def test_a_selection_from_a_build_is_a_dataset_and_a_curriculum(tmp_path):
    lab = Lab(tmp_path)
    with lab.server:
        lab.build(rollouts=8)
    chosen = select(lab.out, "hardest", keep=5, out=tmp_path / "hardest")
    assert list(dataset(tmp_path / "hardest")["id"]) == chosen.ids
    assert list(Curriculum.load(tmp_path / "hardest", group_size=GROUP).ids) == chosen.ids
