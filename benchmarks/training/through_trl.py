"""A short run of TRL's own trainer through the adapter, beside the fast loop.

python -m benchmarks.training.through_trl DIR

It uses none of the fast loop's shortcuts, so it takes about 20 minutes. Only the vocabulary is cut down, to the
pool's own.
"""

import logging
import sys
import tempfile
from copy import deepcopy
from pathlib import Path

import torch
from datasets import Dataset
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaForCausalLM, PreTrainedTokenizerFast, PrinterCallback, TrainerCallback
from trl import GRPOConfig

from benchmarks.training.model import ALPHABET, TRAINED_LAYERS, Policy, base
from benchmarks.training.pools import SIZE, TASKS, TEST, pool
from benchmarks.training.run import EVALUATIONS, GROUP_SIZE, GROUPS, STEPS, Run, rates
from benchmarks.training.samplers import SAMPLERS
from benchmarks.training.store import stored
from passband import Curriculum
from passband.trl import GRPOTrainer

POOL, RATE, SEEDS = "hard", rates("passband")[-1], range(3)
EVALUATE_EVERY = STEPS // EVALUATIONS
SHORT_STEPS = 2 * EVALUATE_EVERY
CHARACTERS = ALPHABET + "+-*=#"


def character_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({char: at for at, char in enumerate(CHARACTERS)}, unk_token="#"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    tokenizer.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="\n", pad_token="#")


def whole_model():
    """SmolLM2, reading the pool's characters and writing only the alphabet, with its top layers to be trained."""
    body, tokenizer = base()
    config = deepcopy(body.config)
    config.update({"vocab_size": len(CHARACTERS), "tie_word_embeddings": False, "bos_token_id": None})
    config.update({"eos_token_id": CHARACTERS.index("\n"), "pad_token_id": CHARACTERS.index("#")})
    model = LlamaForCausalLM(config).float()
    embeddings = body.embed_tokens.weight[[tokenizer.encode(char)[0] for char in CHARACTERS]]
    model.model.load_state_dict(body.state_dict() | {"embed_tokens.weight": embeddings})
    model.lm_head = torch.nn.Linear(config.hidden_size, len(CHARACTERS))
    barred = torch.tensor([-1e4 * (char not in ALPHABET) for char in CHARACTERS])
    model.lm_head.load_state_dict({"weight": embeddings, "bias": barred})
    model.requires_grad_(False).model.layers[-TRAINED_LAYERS:].requires_grad_(True)
    return model


def exact(completions, answer, **columns):
    return [float(completion == gold) for completion, gold in zip(completions, answer, strict=True)]


def train(prompts):
    model, accuracies = whole_model(), []
    texts, golds = zip(*prompts.problems[:SIZE], strict=True)

    class Evaluate(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            if state.global_step % EVALUATE_EVERY == 0:
                trained = model.model.layers[-TRAINED_LAYERS:].state_dict()
                accuracies.append(Policy(prompts.encoded, start=trained).pass_rates(TEST).mean())

    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder,
            max_steps=SHORT_STEPS,
            learning_rate=RATE,
            lr_scheduler_type="constant",
            max_grad_norm=0,
            loss_type="dr_grpo",
            beta=0,
            per_device_train_batch_size=GROUPS * GROUP_SIZE,
            num_generations=GROUP_SIZE,
            max_completion_length=max(map(len, golds)) + 1,
            use_cpu=True,
            bf16=False,
            activation_checkpointing=False,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
        )
        trainer = GRPOTrainer(
            model,
            reward_funcs=exact,
            args=config,
            train_dataset=Dataset.from_dict(
                {"prompt": [TASKS[POOL].lead + text for text in texts], "answer": golds}
            ),
            processing_class=character_tokenizer(),
            callbacks=[Evaluate()],
            curriculum=Curriculum(range(SIZE), GROUP_SIZE, texts=texts),
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return accuracies


def main(folder):
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    rows = {"TRL through the adapter": stored(folder / "trl.json", lambda: train(pool(POOL, folder)))}
    for seed in SEEDS:
        curve = Run(POOL, SIZE, "passband", RATE, seed).result(SAMPLERS["passband"], folder)["curve"]
        rows[f"The fast loop, seed {seed}"] = [accuracy for *_, accuracy in curve[1:]]
    steps = range(EVALUATE_EVERY, SHORT_STEPS + 1, EVALUATE_EVERY)
    print(f"Held-out accuracy, from {curve[0][-1]:.1%}, at steps {', '.join(map(str, steps))}")
    for name, accuracies in rows.items():
        print(f"{name:25}", *(f"{accuracy:.1%}" for accuracy in accuracies[: len(steps)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else sys.exit(__doc__))
