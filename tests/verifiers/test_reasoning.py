import pytest

import passband
from passband.pools import read_rows
from passband.verifiers.reasoning import always_reasons
from passband.verifiers.rewards import compute_score, trl_reward
from testbed.server import StandIn

PLAIN, OPENED, UNOPENED = "It is 4.", "<think>Hm.</think>4", "Hm.</think>4"


@pytest.mark.parametrize(
    ("finished", "reasons"),
    [
        ([], False),
        ([OPENED] * 10, True),
        ([UNOPENED] * 7 + [PLAIN] * 3, True),
        ([OPENED] * 7 + [PLAIN] * 3, False),
        ([UNOPENED] + [PLAIN] * 9, False),
    ],
)
def test_a_policy_that_only_sometimes_reasons_is_not_held_to_it(finished, reasons):
    assert always_reasons(finished) is reasons


@pytest.mark.parametrize("verifier", [None, "own.py:check"])
@pytest.mark.parametrize(("thought", "cut_off_reward"), [("Let me see.</think>", 0), ("", 1)])
def test_exports_require_finished_reasoning_if_the_policy_was_seen_to_reason(
    tmp_path, monkeypatch, thought, cut_off_reward, verifier
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text("def check(response, gold):\n    return gold in response")
    with StandIn(
        lambda prompt, seed: f"{thought}Try {'x' * (seed % 9)}: \\boxed{{{4 + seed % 2}}}"
    ) as server:
        passband.build(
            [{"question": "What is two and two?", "answer": "4"}], endpoint=server.url, model=server.model,
            checkpoint="0", license="MIT", no_eval=True, rollouts=8, out="run", progress=False, verifier=verifier,
        )  # fmt: skip
    passband.export("run", format="verl", out="train.parquet")
    (row,) = read_rows(tmp_path / "train.parquet")
    info, allowed = row["extra_info"], [verifier] if verifier else []
    cut_off = "So it is \\boxed{4}."
    assert compute_score("pool", cut_off, "4", info, row_verifiers=allowed) == cut_off_reward
    assert compute_score("pool", f"Hm.</think>{cut_off}", "4", info, row_verifiers=allowed) == 1
    assert trl_reward([cut_off], ["4"], verifying=[info["verifying"]]) == [cut_off_reward]


def test_no_tag_is_required_that_a_trainer_would_drop():
    assert not always_reasons([OPENED], "{{ '<|channel>thought' + reasoning + '<channel|>' }}")
    assert not always_reasons(["[THINK]Hm.[/THINK]4"])
    texts = ["analysisSo it is 4.", "analysisIs it 5?assistantfinalIt is 4."]
    assert [compute_score("pool", text, "4", thinking=True) for text in texts] == [0, 1]
