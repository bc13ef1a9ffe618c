import pytest

from passband import PassbandError
from passband.pools.folders import pick_splits
from passband.recipe import Source


def picked(splits, options=""):
    return pick_splits(splits.split(), Source.parse(f"hf:lab/exam{options}"), "suite")


@pytest.mark.parametrize(
    ("splits", "suite"),
    [
        ("test validation dev auxiliary_train", "test validation dev"),
        ("train_sft test_sft train_gen test_gen", "test_sft test_gen"),
        ("Training extraTrain train2 pretrain hard", "hard"),
        ("train constrained train_test", "constrained train_test"),
        ("train", "train"),
    ],
)
def test_a_suite_leaves_out_every_training_split(splits, suite):
    assert picked(splits) == suite.split()


def test_a_training_split_is_a_suite_only_when_named():
    with pytest.raises(PassbandError, match="only training splits"):
        picked("train_easy train_hard")
    assert picked("train_easy train_hard", "::split=train_hard") == ["train_hard"]
