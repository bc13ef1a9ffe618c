"""Graded rewards, domains, environments and RLOO, through TRL's own trainers."""

from collections import Counter
from importlib.resources import files

import pytest
import torch
from datasets import Dataset
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from passband import Curriculum, PassbandError
from passband.history import read_history
from passband.trl.data import curriculum_for
from tests.trl.script import BATCH, GROUP, ROWS, brevity, correct, logged, make_trainer

IDS = [row["id"] for row in ROWS]
IN_DOMAINS = [row | {"domain": "sums" if n < 24 else "code"} for n, row in enumerate(ROWS)]


def graded(completion_ids, kind, **columns):
    """Never the full reward, and 0.5 throughout unless the prompt is mixed."""
    pairs = zip(completion_ids, kind, strict=True)
    return [ids[0] % 4 / 4 if kind == "mixed" else 0.5 for ids, kind in pairs]


def only_in(name):
    def reward(domain, **columns):
        return [value if own == name else None for value, own in zip(graded(**columns), domain, strict=True)]

    reward.__name__ = name
    return reward


@pytest.mark.parametrize("options", [{}, {"solved_at": 1}, {"rloo": True}])
def test_dapo_trains_on_the_groups_whose_rewards_differ(tmp_path, options):
    trainer = make_trainer(tmp_path, {"max_steps": 3}, curriculum="dapo", reward_funcs=graded, **options)
    trainer.train()
    for rollouts in trainer.rollouts():
        assert all(id.startswith("mixed") and tokens for id, _, tokens, _ in rollouts)
        assert len({id for id, gain, *_ in rollouts if gain}) == BATCH
    assert trainer.state.log_history[-2]["grad_norm"] > 0


@pytest.mark.parametrize("shaped", [False, True])
def test_one_reward_function_for_each_domain(tmp_path, shaped):
    functions = [only_in("sums"), only_in("code")]
    options = {"reward_funcs": [brevity, *functions], "solved_by": functions} if shaped else {}
    trainer = make_trainer(
        tmp_path,
        {"max_steps": 3, "log_completions": True},
        curriculum="dapo",
        train_dataset=Dataset.from_list(IN_DOMAINS),
        **{"reward_funcs": functions, **options},
    )
    trainer.train()
    used = [group for group in logged(tmp_path) if group["used"]]
    expected = {(step, name): count for step in (1, 2, 3) for name, count in (("sums", 2), ("code", 1))}
    assert Counter((group["step"], group["domain"]) for group in used) == expected
    assert all(group["id"].startswith("mixed") for group in used)
    assert trainer.state.log_history[-2]["curriculum/rollouts/code"] >= 3 * GROUP
    if not shaped:
        assert read_history(tmp_path / "completions").solved_from == ["code", "sums"]


def test_shaping_does_not_stand_in_for_a_verifier_that_gave_nothing(tmp_path, caplog):
    def accuracy_reward(kind, **columns):
        return [None if each == "hard" else 1.0 for each in kind]

    options = {"curriculum": Curriculum(IDS[:BATCH], GROUP), "reward_funcs": [accuracy_reward, brevity]}
    make_trainer(tmp_path, {"max_steps": 2}, **options).train()
    assert [group["solved"] for group in logged(tmp_path) if "hard" in group["id"]] == [[None] * GROUP] * 2
    assert "gave no value" in caplog.text


class Shop:
    """Pays by turns for a mixed task, and one amount for the others."""

    visits = 0

    def reset(self, kind, **columns):
        Shop.visits += 1
        self._pay = Shop.visits % 2 / 4 if kind == "mixed" else 0.5
        return " Go."

    def price(self, item: str) -> int:
        """Look up a price.

        Args:
            item: Its name.
        """
        return len(item)

    def get_reward(self):
        return self._pay


def tool_tokenizer():
    alphabet = ["<|endoftext|>", "<|im_end|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    words = Tokenizer(models.BPE({char: at for at, char in enumerate(alphabet)}, []))
    words.pre_tokenizer, words.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    template = (files("trl") / "chat_templates/qwen3.jinja").read_text()
    return PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token=alphabet[0], eos_token=alphabet[1], chat_template=template
    )


def test_an_environments_reward_decides_and_refills_keep_the_tool_mask(tmp_path):
    rows = [row | {"prompt": [{"role": "user", "content": "Buy."}]} for row in ROWS]
    trainer = make_trainer(
        tmp_path,
        {"max_steps": 1},
        sizes={"vocab_size": 258, "n_positions": 1024},
        curriculum="dapo",
        reward_funcs=None,
        environment_factory=Shop,
        train_dataset=Dataset.from_list(rows),
        processing_class=tool_tokenizer(),
    )
    trainer.train()
    groups, (batch,) = logged(tmp_path), trainer.trained
    assert [group["id"][:5] for group in groups if group["used"]] == ["mixed"] * BATCH
    assert len(groups) > BATCH
    assert batch["advantages"].all()
    assert batch["tool_mask"].shape == batch["completion_mask"].shape


def test_prompts_may_have_images_tool_calls_or_no_text():
    call = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look"}}]}
    pictured = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What is this?"}]}
    for prompt in ([pictured, call], [{"role": "user", "content": ""}]):
        rows = Dataset.from_list([{"id": id, "prompt": prompt} for id in IDS])
        assert sorted(curriculum_for(rows, "default", GROUP, 0).sample(len(IDS))) == sorted(IDS)


def test_rloo_masks_dropped_groups_and_resumes(tmp_path):
    def trainer(folder):
        config = {"max_steps": 4, "save_strategy": "steps", "save_steps": 2}
        options = {"reward_funcs": [correct, brevity], "solved_by": correct}
        return make_trainer(folder, config, rloo=True, curriculum="scalerl", **options)

    whole, resumed = trainer(tmp_path / "whole"), trainer(tmp_path / "resumed")
    whole.train()
    assert all(
        not gain and not tokens
        for batch in whole.rollouts()
        for id, gain, tokens, _ in batch
        if "mixed" not in id
    )
    assert all(not batch["old_logps"][batch["completion_mask"].sum(1) == 0].any() for batch in whole.trained)
    resumed.train(resume_from_checkpoint=str(tmp_path / "whole/checkpoint-2"))
    assert logged(tmp_path / "resumed") == logged(tmp_path / "whole")
    assert all(map(torch.equal, resumed.model.parameters(), whole.model.parameters()))
    with pytest.raises(PassbandError, match="normalize_advantages"):
        make_trainer(tmp_path, {"normalize_advantages": True}, rloo=True, curriculum="dapo")
