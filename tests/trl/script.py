"""A user's training script, with a tiny untrained model. Run as a module, it is one process of several."""

import json
import os
import sys
import time
from pathlib import Path

import torch
from datasets import Dataset
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast
from trl import GRPOConfig, RLOOConfig

from passband.trl import GRPOTrainer, RLOOTrainer

GROUP, BATCH = 4, 3
KINDS = ["mixed", "easy", "hard"]
# Prompts differ in length, so that rounds of generation are padded differently.
ROWS = [
    {
        "id": f"{KINDS[n % 3]}-{n}",
        "prompt": "c" * (n % 5) + f"{n:b}".translate({48: "a", 49: "b"}),
        "kind": KINDS[n % 3],
    }
    for n in range(36)
]


def tokenizer():
    words = Tokenizer(models.WordLevel({char: i for i, char in enumerate("#$abc")}, unk_token="c"))
    words.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    words.decoder = decoders.Fuse()
    made = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="#", eos_token="$")
    made.chat_template = "{{ messages[-1].content[-8:] }}"
    return made


def model(**sizes):
    torch.manual_seed(0)
    sizes = {"vocab_size": 5, "n_positions": 32, "n_embd": 8, "n_layer": 1, "n_head": 1} | sizes
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=None, eos_token_id=1, pad_token_id=0))


def correct(completion_ids, kind, **columns):
    """An easy prompt is always solved, a hard one never, and a mixed one about half the time."""
    pairs = zip(completion_ids, kind, strict=True)
    return [float(kind == "easy" or (kind == "mixed" and ids[0] in (2, 3))) for ids, kind in pairs]


def brevity(completion_ids, **columns):
    return [-0.125 * len(ids) for ids in completion_ids]


class Watched:
    """Keeps every batch that reaches the loss."""

    def compute_loss(self, model, inputs, **options):
        if model.training:
            self.trained.append(inputs)
        return super().compute_loss(model, inputs, **options)

    def rollouts(self):
        """For each rollout trained on: its prompt's id, its advantage, its tokens in the loss, its first token."""
        ids = {row["prompt"]: row["id"] for row in ROWS}
        return [
            [
                (
                    ids[self.processing_class.decode(prompt[mask.bool()])],
                    advantage.item(),
                    int(kept.sum()),
                    int(tokens[0]),
                )
                for prompt, mask, advantage, kept, tokens in zip(
                    *(
                        batch[name]
                        for name in (
                            "prompt_ids",
                            "prompt_mask",
                            "advantages",
                            "completion_mask",
                            "completion_ids",
                        )
                    ),
                    strict=True,
                )
            ]
            for batch in self.trained
        ]


def make_trainer(folder, config=None, rloo=False, sizes=None, **options):
    settings = {
        "max_steps": 6,
        "learning_rate": 1e-3,
        "lr_scheduler_type": "constant",
        "per_device_train_batch_size": GROUP * BATCH,
        "num_generations": GROUP,
        "max_completion_length": 4,
        "beta": 0.0,
        "use_cpu": True,
        "bf16": False,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    usual = {
        "reward_funcs": correct,
        "train_dataset": Dataset.from_list(ROWS),
        "processing_class": tokenizer(),
    }
    kind, arguments = (RLOOTrainer, RLOOConfig) if rloo else (GRPOTrainer, GRPOConfig)
    args = arguments(str(folder), **settings | (config or {}))
    trainer = type("Watched", (Watched, kind), {})(model(**sizes or {}), args=args, **usual | options)
    trainer.trained = []
    return trainer


def logged(folder):
    return [json.loads(line) for line in Path(folder, "passband", "groups.jsonl").read_text().splitlines()]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    meeting = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, rank=int(os.environ["RANK"]), world_size=2)
    # Six rows a process, so the middle group of each batch straddles the two.
    config = {
        "per_device_train_batch_size": 6,
        "ddp_backend": "gloo",
        "save_strategy": "steps",
        "save_steps": 3,
    }
    trainer = make_trainer(folder, config, curriculum="dapo")
    trainer.train()
    seen = {
        "rollouts": trainer.rollouts(),
        "tokens": [int(batch["num_items_in_batch"]) for batch in trainer.trained],
        "state": trainer.curriculum.state_dict(),
    }
    (folder / f"process-{trainer.accelerator.process_index}.json").write_text(json.dumps(seen))
    while len(list(folder.glob("process-*.json"))) < 2:
        time.sleep(0.05)
    # Gloo's threads can abort the process while the interpreter shuts down, so that is skipped.
    os._exit(0)
