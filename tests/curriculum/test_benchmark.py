"""The training benchmark's shortcuts and scoring."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from benchmarks.training import summary
from benchmarks.training.model import ALPHABET, NAME, TRAINED_LAYERS, Encoded, Group, Policy, base
from benchmarks.training.run import BUDGET

LEAD, PROBLEMS = "12+5=17\n84-31=53\n", [("3+4=", "7"), ("120-15=", "105"), ("6*7=", "42"), ("120-1=", "119")]


@pytest.fixture(scope="module")
def encoded():
    return Encoded.of(LEAD, PROBLEMS)


def test_the_shortcuts_give_the_chances_and_the_gradient_of_the_whole_model(encoded):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32), base()[1]
    alphabet, policy = [tokenizer.encode(char)[0] for char in ALPHABET], Policy(encoded)
    fast, whole = policy.log_chances(range(len(PROBLEMS))), []
    for text, gold in PROBLEMS:
        logits = model(torch.tensor([tokenizer.encode(LEAD + text + gold)])).logits
        whole.append(logits[0, -len(gold) - 1 :, alphabet].log_softmax(-1))
    torch.testing.assert_close(fast, whole, atol=1e-3, rtol=0)
    for logs in fast, whole:
        (logs[1][0, 1] + logs[2][1, 2]).backward()
    for ours, theirs in zip(
        policy.layers.parameters(), model.model.layers[-TRAINED_LAYERS:].parameters(), strict=True
    ):
        assert (ours.grad - theirs.grad).norm() < 1e-3 * theirs.grad.norm()


def test_a_step_raises_the_pass_rate_of_a_mixed_group(encoded):
    policy = Policy(encoded, 1e-4)
    before, (group,) = policy.pass_rates([2]), policy.roll_out([2], 256, np.random.default_rng(0))
    assert group.solved.mean() == pytest.approx(before[0], abs=0.1)
    policy.update([group], 256)
    assert policy.pass_rates([2]) > before + 0.02


def test_a_rollout_ends_at_its_first_wrong_token():
    chances = torch.eye(len(ALPHABET))[[4, 3, 10]]
    group = Group.drawn(0, chances.log(), [4, 2, 10], 1, np.random.default_rng(0))
    assert (group.solved.tolist(), group.written[0].nonzero()[1].tolist()) == ([False], [4, 3])


def curves(accuracies, measuring=0):
    curve = [(spent, measuring, accuracy) for spent, accuracy in zip(summary.SPENT, accuracies, strict=True)]
    return summary.Curves.of(1e-5, [{"curve": curve, "mixed": 0.5, "effective_prompts": 9}])


def test_one_lucky_evaluation_does_not_count_as_reaching_the_target():
    assert curves([0, 5, 9, 5, 7, 8, 9, 9, 9]).rollouts_to(8) == (BUDGET * 5 / 8, True)


def test_an_arm_is_held_against_the_rollouts_that_uniform_itself_needs():
    uniform, faster = curves([0, 1, 2, 3, 4, 4, 4, 4, 4]), curves([0, 2, 4, 5, 5, 5, 5, 5, 5], BUDGET)
    assert summary.share(uniform, uniform) == (1, True)
    assert summary.share(faster, uniform) == (0.5, True)
    assert summary.share(faster, uniform, with_measuring=True) == (2.5, True)
    assert summary.share(curves([0, 1, 2, 3, 3, 3, 3, 3, 3]), uniform) == (2, False)


def test_a_run_that_ends_below_its_start_still_has_a_share():
    falling = curves([8, 9, 9, 8, 7, 7, 7, 6, 6])
    assert summary.share(falling, falling) == (1, True)
