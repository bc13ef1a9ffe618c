import json
import pickle

import pytest

from passband import PassbandError
from passband.verifiers.rewards import compute_score, make_trl_reward, reward_func, trl_reward


def said(text, **fields):
    return [{"role": "assistant", "content": text, **fields}]


def test_trl_rewards_text_and_messages_and_ignores_other_arguments():
    completions = ["\\boxed{4}", said("It is 4."), said("5"), said("", reasoning_content="\\boxed{4}")]
    rewards = trl_reward(
        prompts=["2+2?"] * 4, completions=completions, gold=["4"] * 4, trainer_state=None, log_extra=print
    )
    assert rewards == [1, 1, 0, 0]


def test_exported_columns_set_the_verifier_and_its_settings():
    columns = {"verifier": ["math", "exact", "math"], "verifying": ["{}", "{}", '{"answer_format": "boxed"}']}
    assert trl_reward(["4.0"] * 3, ["4"] * 3, **columns) == [1, 0, 0]
    assert compute_score("pool", "4.0", "4") == 1
    assert compute_score("pool", "4.0", "4", {"verifying": columns["verifying"][2]}) == 0
    assert compute_score("pool", "4.0", "4", answer_format="boxed", reward_router_address=None) == 0
    assert compute_score("pool", "down", "B", {"verifier": "choice", "question": "A) up\nB) down"}) == 1


def test_a_completion_that_was_cut_off_earns_nothing():
    batch = {"completions": ["\\boxed{4}"] * 2, "gold": ["4"] * 2, "completion_ids": [[7, 0], [7, 7, 7]]}
    assert trl_reward(**batch) == [1, 1]
    assert trl_reward(**batch, max_tokens=[3, 3]) == [1, 0]
    assert make_trl_reward(eos_token_id=0)(**batch) == [1, 0]
    assert trl_reward(["\\boxed{4}", "</think>\\boxed{4}"], ["4"] * 2, prompts=["2+2?<think>\n"] * 2) == [
        0,
        1,
    ]
    assert compute_score("pool", "So \\boxed{4}. Let me double-check by adding", "4") == 0


def test_data_cannot_name_code_to_import_but_the_caller_can(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_reward.py").write_text("def check(response, gold):\n    return int(response) > 0")
    name = "own_reward:check"
    with pytest.raises(PassbandError, match="Train with that function"):
        trl_reward(["1"], ["4"], verifier=[name], verifying=[json.dumps({"row_verifiers": [name]})])
    assert make_trl_reward(row_verifiers=[name])(["1", "0", "x"], ["4"] * 3, verifier=[name] * 3) == [
        1,
        0,
        None,
    ]
    assert "ValueError" in caplog.text


def test_openrlhf_judges_the_completion_and_not_the_prompt():
    prompt = "An example: \\boxed{4}. Now 2+2? "
    labels = ["4", "4", json.dumps({"gold": "4", "verifier": "exact"})]
    result = reward_func([prompt + text for text in ("It is 4.", "No idea.", "4.0")], [prompt] * 3, labels)
    assert result["rewards"].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "end",
    [
        "<turn|>\n", "<|im_end|>", "</s>", "<｜end▁of▁sentence｜>", "<end_of_turn>\n<eos>", "<seed:eos>", "[e~[",
        "[|endofturn|]", "<SPECIAL_12>", "[EOS]", "<eot><pad><pad>", " <never-seen.before>",
    ],
)  # fmt: skip
def test_openrlhf_ignores_any_models_end_tokens(end):
    cases = [("It is 42", "42"), ("#### 42", "42"), ("<answer>42</answer>", "42"), ("It is 41", "42")]
    cases += [(text, {"gold": text, "verifier": "exact"}) for text in ("<html>", "[A]", "<1,2>", "<b>x</b>")]
    result = reward_func([f"Q: {text}{end}" for text, _ in cases], ["Q: "] * 8, [gold for _, gold in cases])
    assert result["rewards"].tolist() == [1, 1, 1, 0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<think>\n", "</think>"), ("[THINK]", "[/THINK]"), ("<|channel>thought\n", "<channel|>")],
)
def test_reasoning_that_the_prompt_opened_must_be_closed(opening, closing):
    prompt, thought = f"2+2?{opening}", "So \\boxed{4}."
    queries = [prompt + thought, prompt + thought + closing, f"{prompt}{thought}{closing}It is 4."]
    assert reward_func(queries, [prompt] * 3, ["4"] * 3)["rewards"].tolist() == [0, 0, 1]


def test_a_trl_reward_pickles_with_its_settings():
    reward = pickle.loads(pickle.dumps(make_trl_reward(eos_token_id=0, answer_format="boxed")))
    completions, tokens = ["\\boxed{4}", "4", "\\boxed{4}"], [[0], [0], [7]]
    assert reward(completions=completions, gold=["4"] * 3, completion_ids=tokens) == [1, 0, 0]
    assert reward.__name__ == "trl_reward"
