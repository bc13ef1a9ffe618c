"""verl's real trainer on a CPU. Only the inference server, the actor and the transfer of weights are stand-ins."""

import json
import re
import shlex
import time
from pathlib import Path
from unittest import mock

import hydra
import torch
import transfer_queue as tq
from omegaconf import OmegaConf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen2Config
from verl.experimental.reward_loop import RewardLoopManager
from verl.trainer.ppo.v1 import AgentLoopManagerTQ, get_trainer_cls

from passband.exporting import export
from passband.types import USABLE
from tests.building.lab import Lab, read_rows
from tests.verl.server import Server, kind_of

ROOT = Path(__file__).parents[2]
GROUP, BATCH = 8, 4
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def documented():
    """The settings on the manual's page."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/verl.md").read_text(), re.DOTALL)
    return shlex.split(next(block for block in blocks if "custom_cls" in block).replace("\\\n", ""))


def save_model(folder):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    words = Tokenizer(models.BPE({char: i for i, char in enumerate(alphabet)}, []))
    words.pre_tokenizer, words.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    special = {
        "pad_token": "<|endoftext|>",
        "eos_token": "<|im_end|>",
        "extra_special_tokens": ["<|im_start|>"],
    }
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, chat_template=TEMPLATE, **special)
    tokenizer.save_pretrained(folder)
    Qwen2Config(vocab_size=len(tokenizer), architectures=["Qwen2ForCausalLM"]).save_pretrained(folder)
    return tokenizer


class WithoutGpu:
    def _setup(self):
        self._init_tokenizer()
        self._init_dataloader()
        self._init_dump_executor()
        self.actor_rollout_wg = mock.Mock(_dispatch_info={"actor": [0]})
        self.checkpoint_manager = mock.Mock(**{"update_weights.return_value": {}})
        self.resource_pool_manager = mock.Mock(**{"get_n_gpus.return_value": 1})
        self.replay_buffer.poll_interval = 0.02
        self.trained = []
        self._load_checkpoint()

    def _update_actor(self, batch, metrics):
        """Keep each real rollout's prompt id and advantage."""
        data = tq.kv_batch_get(
            keys=batch.keys, partition_id="train", select_fields=["extra_info", "advantages"]
        )
        rows = zip(batch.tags, data["extra_info"], data["advantages"], strict=True)
        self.trained.append([(info, float(gain[0])) for tag, info, gain in rows if not tag.get("is_padding")])
        return batch


class Rig:
    """A build, its exports, a model's tokenizer, and verl's agent and reward workers."""

    def __init__(self, folder):
        self.folder, self.lab = folder, Lab(folder)
        self.lab.rates.update(
            (row["question"], (row["answer"], {"mixed": 0.5, "easy": 0.9, "hard": 0.1}[kind_of(plums)]))
            for plums, row in enumerate(self.lab.rows)
        )
        with self.lab.server:
            self.lab.build(rollouts=16, max_tokens=32)
        exported = [
            export(self.lab.out, format="verl", out=folder / f"{bucket}.parquet", bucket=bucket)
            for bucket in ("curriculum", "prompts")
        ]
        self.printed = shlex.split(exported[0].settings, comments=True)
        self.kinds = {
            row["id"]: kind_of((int(row["gold"]) - 3) // 8)
            for bucket in USABLE
            for row in self.lab.bucket(bucket)
        }
        server = Server(save_model(folder / "model"))
        config = self.config(folder)
        tq.init(config.transfer_queue)
        self.rewards = RewardLoopManager(config)
        self.agents = AgentLoopManagerTQ.create(
            config=config,
            llm_client=server,
            reward_loop_worker_handles=self.rewards.reward_loop_worker_handles,
        )

    def config(self, out, *changes, curriculum=True):
        small = {
            "actor_rollout_ref.model.path": self.folder / "model",
            "actor_rollout_ref.rollout.name": "vllm",
            "actor_rollout_ref.rollout.agent.num_workers": 1,
            "actor_rollout_ref.rollout.calculate_log_probs": True,
            "actor_rollout_ref.actor.ppo_mini_batch_size": BATCH,
            "algorithm.rollout_correction.bypass_mode": True,
            "data.train_batch_size": BATCH,
            "data.val_files": self.folder / "prompts.parquet",
            "reward.num_workers": 1,
            "trainer.default_local_dir": out,
            "trainer.logger": "[console]",
            "trainer.total_training_steps": 4,
            "trainer.val_before_train": False,
            "transfer_queue.enable": True,
            "transfer_queue.backend.SimpleStorage.num_data_storage_units": 1,
        }
        manual = [
            line for line in documented() if curriculum or not re.search("custom_[cs]|callback|kwargs", line)
        ]
        overrides = [*self.printed, *manual, *(f"{name}={value}" for name, value in small.items()), *changes]
        with hydra.initialize_config_module("verl.trainer.config", version_base=None):
            config = hydra.compose("ppo_trainer", overrides)
        OmegaConf.resolve(config)
        return config

    def trainer(self, out, *changes, **options):
        # What an earlier asynchronous run left in flight would turn up in this one.
        for _ in range(200):
            if all(tag["status"] not in ("pending", "running") for tag in queued().values()):
                break
            time.sleep(0.05)
        if keys := list(queued()):
            tq.kv_clear(keys=keys, partition_id="train")
        config = self.config(out, *changes, **options)
        trainer = type("Trainer", (WithoutGpu, get_trainer_cls(config.trainer.v1.trainer_mode)), {})(config)
        trainer.reward_loop_manager = self.rewards
        trainer.init()
        return trainer

    def train(self, out, *changes, **options):
        trainer = self.trainer(out, *changes, **options)
        with mock.patch("verl.trainer.ppo.v1.trainer_base.Tracking") as tracking:
            trainer.fit(self.agents)
        trainer.logged = [call.kwargs["data"] for call in tracking.return_value.log.call_args_list]
        return trainer


def queued():
    return (tq.kv_list("train") or {}).get("train", {})


def groups_of(out):
    return read_rows(out / "passband" / "groups.jsonl")


def record_of(out):
    return json.loads((out / "passband" / "curriculum.json").read_text())


def saved_state(checkpoint):
    return torch.load(checkpoint / "data.pt", weights_only=False)["dataset_state"]
