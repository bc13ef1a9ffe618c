"""One GRPO run through passband's TRL adapter."""

import json
import tempfile
import time
from unittest.mock import patch

import torch
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig

from benchmarks.training.peers import MoPPS, Oracle
from benchmarks.training.tasks import POOL, Problems, base_model, split
from benchmarks.training.tiny import END, LONGEST, PAD, Fast, encode, make_tokenizer
from passband import Curriculum
from passband._support.files import write_jsonl
from passband.trl import GRPOTrainer

GROUPS, GROUP_SIZE, STEPS = 16, 8, 1200
BUDGET = GROUPS * GROUP_SIZE * STEPS
EVALUATE_EVERY = BUDGET // 30
MEASURED_WITH = 8


class FastTrainer(GRPOTrainer):
    """TRL's loop, loss and optimizer, with the tiny model's faster forward pass. Every arm uses it."""

    def _tokenize_prompts(self, prompts):
        return [ids for ids in encode(prompts[::GROUP_SIZE]).tolist() for _ in range(GROUP_SIZE)], None

    def _generate_single_turn(self, prompt_ids, images, num_generations):
        written = self.fast.generate(torch.tensor(prompt_ids[::num_generations]), num_generations).tolist()
        return [ids[: ids.index(END) + 1] if END in ids else ids for ids in written], None, None

    def _compute_loss(self, model, inputs):
        # Without a KL term, a row with no advantage adds nothing to the gradient.
        rows = inputs["advantages"] != 0
        rows[0] = True
        return super()._compute_loss(model, {k: v[rows] if v.dim() else v for k, v in inputs.items()})

    def _get_per_token_logps_and_entropies(self, model, input_ids, attention_mask, logits_to_keep, **options):
        distinct, row = _distinct(input_ids)
        prompts, owners = _distinct(distinct[:, :-logits_to_keep])
        log_probs = self.fast.log_probs(prompts, distinct[:, -logits_to_keep:], owners)[row]
        return log_probs, torch.zeros_like(log_probs), None


def _distinct(rows):
    places = {}
    inverse = [places.setdefault(tuple(row), len(places)) for row in rows.tolist()]
    return torch.tensor(list(places)), torch.tensor(inverse)


def _pad(tensors, padding_value=0, padding_side="right", pad_to_multiple_of=None):
    return torch.nn.utils.rnn.pad_sequence(tensors, True, padding_value, padding_side)


def exact(completion_ids, answer, **columns):
    return [float(ids == wanted) for ids, wanted in zip(completion_ids, answer, strict=True)]


def make_curriculum(arm, pool, fast, seed):
    """The arm's sampler, and the rollouts that it spent before training."""
    size = len(pool.texts)
    if arm == "mopps":
        return MoPPS(size, GROUP_SIZE, seed), 0
    if arm == "oracle":
        return Oracle(size, GROUP_SIZE, seed, lambda: fast.pass_rates(pool.prompts, pool.answers).numpy()), 0
    if arm == "static":
        rates = fast.pass_rates(pool.prompts, pool.answers).clamp(0, 1)
        successes = torch.distributions.Binomial(MEASURED_WITH, rates).sample().int().tolist()
        measured = {id: (count, MEASURED_WITH) for id, count in enumerate(successes)}
        return Curriculum(range(size), GROUP_SIZE, seed, recipe=arm, measured=measured), size * MEASURED_WITH
    texts = pool.texts if arm == "default" else None
    return Curriculum(range(size), GROUP_SIZE, seed, recipe=arm, texts=texts), 0


class Watch(TrainerCallback):
    """Takes the held-out accuracy at even intervals of rollouts, and ends the run when they are spent."""

    def __init__(self, accuracy, curriculum, spent_before):
        self.accuracy, self.curriculum, self.spent_before = accuracy, curriculum, spent_before
        self.curve = [(spent, accuracy()) for spent in sorted({0, spent_before})]

    def on_step_end(self, args, state, control, **kwargs):
        spent = self.spent_before + self.curriculum.metrics()["rollouts"]
        if spent // EVALUATE_EVERY > self.curve[-1][0] // EVALUATE_EVERY:
            self.curve.append((spent, self.accuracy()))
            control.should_training_stop |= spent >= BUDGET


def train(task, base, arm, rate, seed, scratch, size=POOL):
    began = time.process_time()
    pool, held_out = split(task)
    pool = Problems(*(column[:size] for column in pool))
    model = base_model(task, base, scratch)
    fast = Fast(model)
    torch.manual_seed(seed)
    curriculum, spent = make_curriculum(arm, pool, fast, seed)
    watch = Watch(
        lambda: fast.pass_rates(held_out.prompts, held_out.answers).mean().item(), curriculum, spent
    )
    answers = [[token for token in answer if token != PAD] for answer in pool.answers.tolist()]
    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder,
            seed=seed,
            max_steps=STEPS,
            learning_rate=rate,
            lr_scheduler_type="constant",
            per_device_train_batch_size=GROUPS * GROUP_SIZE,
            num_generations=GROUP_SIZE,
            max_completion_length=LONGEST,
            beta=0,
            use_cpu=True,
            bf16=False,
            activation_checkpointing=False,
            pad_to_multiple_of=None,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = FastTrainer(
            model,
            reward_funcs=exact,
            args=config,
            train_dataset=Dataset.from_dict({"prompt": pool.texts, "answer": answers}),
            processing_class=make_tokenizer(),
            callbacks=[watch],
            curriculum=curriculum,
        )
        trainer.fast = fast
        trainer.remove_callback(PrinterCallback)
        # TRL pads and decodes row by row, which at this size is a fifth of a step. The reward reads tokens.
        trainer.processing_class.batch_decode = lambda rows, **options: [""] * len(rows)
        with patch("trl.trainer.grpo_trainer.pad", _pad):
            trainer.train()
    return {
        "curve": watch.curve,
        "silent": curriculum.metrics()["silent_so_far"],
        "steps": trainer.state.global_step,
        "seconds": time.process_time() - began,
    }


def result(task, base, arm, rate, seed, scratch, size=POOL):
    """A run's result, from its file in `scratch` if it has been run before."""
    path = scratch / f"{task}-{size}-{base}-{arm}-{rate:g}-{seed}.json"
    if not path.exists():
        write_jsonl(path, [train(task, base, arm, rate, seed, scratch, size)])
    return json.loads(path.read_text())
