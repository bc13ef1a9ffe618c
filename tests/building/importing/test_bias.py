import numpy as np
import pytest

from passband.building.importing.bias import selection_in
from passband.errors import PassbandError
from tests.building.importing.bench import Bench

SHAPES = [(0.5, 0.5), (0.3, 2), (3, 0.2), (4, 4), (30, 1)]


def sample(shape, prompts, each, seed=0):
    rng = np.random.default_rng(seed)
    return [(successes, each) for successes in rng.binomial(each, rng.beta(*shape, prompts)).tolist()]


@pytest.mark.parametrize("each", [1, 2, 4, 16])
def test_true_samples_pass(each):
    samples = (
        sample(shape, size, each, seed) for shape in SHAPES for size in (300, 1000) for seed in range(20)
    )
    assert not any(map(selection_in, samples))


@pytest.mark.parametrize("each", [2, 4, 8])
def test_a_file_without_its_unsolved_prompts_is_no_sample(each):
    groups = [group for group in sample(SHAPES[0], 1000, each) if group[0]]
    assert "have no correct rollout" in selection_in(groups)


def test_correct_rollouts_are_no_sample_even_where_our_verifier_rejects_a_few():
    kept = [successes for successes, _ in sample(SHAPES[0], 300, 8) if successes]
    assert "wrong ones are deleted" in selection_in([(n - (i % 10 == 0), n) for i, n in enumerate(kept)])


def test_a_files_own_labels_show_a_filter_that_our_verdicts_would_hide(tmp_path):
    bench = Bench(tmp_path, 300)
    rows = []
    for i, row in enumerate(bench.rows):
        right, solved = f"\\boxed{{{row['answer']}}}", 1 + i % 2
        texts = [
            "Right, in words that only a judge accepts." if i % 6 == 0 else right,
            right if solved == 2 else "No.",
        ]
        rows.append({"id": row["id"], "generations": texts, "correctness_count": solved})
    with pytest.raises(PassbandError, match="0 of 300 prompts have no correct rollout"):
        bench.build(bench.file(rows))
