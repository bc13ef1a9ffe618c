"""The feed inside TRL's trainer: its processes, its tensors and its checkpoints."""

import math
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import torch
from accelerate.utils import broadcast_object_list
from datasets import Dataset
from transformers import TrainerCallback

from passband._support.files import replacing
from passband.curriculum import Curriculum
from passband.curriculum.feed import Feed
from passband.curriculum.log import from_float32
from passband.errors import PassbandError
from passband.trl import batches
from passband.trl.data import curriculum_for, numbering_of, rows_of
from passband.trl.deciding import DecidingRewards, SolvedBy

Generate: TypeAlias = Callable[[list[dict[str, Any]]], tuple[batches.Batch, torch.Tensor]]
"""Rolls out this process's rows. Gives its batch, and all processes' rewards by reward function."""

_NUMBERING = "passband-rows-v1.txt"
_SCALED_BY_BATCH = {
    "scale_rewards": "batch",
    "multi_objective_aggregation": "normalize_then_sum",
    "normalize_advantages": True,
}


class TrlFeed(TrainerCallback):
    """Every process has one and shows it every group. The first process draws, and keeps the record."""

    def __init__(
        self,
        trainer: Any,
        curriculum: Curriculum | str,
        solved_by: SolvedBy,
        solved_at: float | None,
    ) -> None:
        if not isinstance(trainer.train_dataset, Dataset):
            raise PassbandError(
                "A curriculum picks rows by id, which a stream does not allow. Pass a datasets.Dataset as "
                "train_dataset, not an IterableDataset."
            )
        if isinstance(curriculum, str):
            curriculum = curriculum_for(
                trainer.train_dataset, curriculum, trainer.num_generations, trainer.args.seed
            )
        _refuse_conflicts(trainer, curriculum)
        self.curriculum, self._trainer = curriculum, trainer
        self._numbering = numbering_of(trainer.train_dataset, len(trainer.train_dataset))
        self._rows = rows_of(curriculum, trainer.train_dataset)
        self._feed = Feed(curriculum)
        self._deciding = DecidingRewards(trainer, self._feed, solved_by, solved_at)
        self._feed.compare_sampling(**_sampling(trainer.args))
        self._resumed: Path | None = None
        trainer.add_callback(self)

    def resume(self, checkpoint: str | Path | None) -> None:
        self._resumed = Path(checkpoint) if checkpoint else None
        if self._resumed and (self._resumed / _NUMBERING).exists():
            saved = (self._resumed / _NUMBERING).read_text()
            if numbering_of(self._trainer.train_dataset, int(saved.split()[0])) != saved:
                raise PassbandError(
                    f"{checkpoint} knows its prompts by row number, and train_dataset's rows have changed. Resume with "
                    "the same rows, and any new ones after them. A dataset with an `id` column may change freely."
                )
        if self._resumed:
            self._feed.load(self._resumed)

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            self._feed.begin(
                args.output_dir, state.global_step, self._resumed, name="trl", version=version("trl")
            )

    def save(self, checkpoint: Path) -> None:
        self._feed.save(checkpoint)
        if self._numbering:
            with replacing(checkpoint / _NUMBERING) as file:
                file.write(self._numbering.encode())

    def next_batch(self, local_rows: int, generate: Generate) -> batches.Batch:
        """Draw, roll out and observe a batch, then replace or mask the groups that the rules drop."""
        trainer, size = self._trainer, self.curriculum.group_size
        processes = trainer.accelerator.num_processes
        wanted = local_rows * processes // size
        # A round's rollouts are shared evenly by the processes.
        unit = processes // math.gcd(processes, size)
        rounds: list[batches.Batch] = []
        places: list[tuple[int, int]] = []
        for count in self._feed.rounds(trainer.state.global_step + 1, wanted, unit):
            places += [(len(rounds), i * size) for i in range(count)]
            rounds.append(batch := self._round(count, generate))
        used, metrics = self._feed.end_step()
        self._report(metrics)
        if len(rounds) == 1 and len(used) == wanted:
            return batch

        # Where the tries ran out, dropped groups keep the batch's shape and are masked.
        chosen = sorted(sorted(range(len(places)), key=lambda i: i not in used)[:wanted])
        if len(rounds) > 1:
            rows = [(places[i][0], places[i][1] + member) for i in chosen for member in range(size)]
            batch = batches.pick(rounds, self._mine(rows), trainer._tokenizer.pad_token_id)
        return batches.mask(
            batch, self._mine([i in used for i in chosen for _ in range(size)]), trainer.accelerator
        )

    def _round(self, count: int, generate: Generate) -> batches.Batch:
        trainer, size = self._trainer, self.curriculum.group_size
        # The processes would draw alike, unless their machines round differently.
        ids = broadcast_object_list(self._feed.draw(count))
        # Each rollout gets a row of its own, since tools and environments may change it.
        mine = self._mine([self._rows[id] for id in ids for _ in range(size)])
        table = trainer.train_dataset[mine]
        batch, rewards = generate(
            [{name: column[at] for name, column in table.items()} for at in range(len(mine))]
        )
        groups = rewards.cpu().reshape(count, size, -1)
        for id, group, deciding in zip(ids, groups, self._deciding.values(groups), strict=True):
            self._feed.observe(id, _totals(group, trainer.reward_weights), deciding)
        return batch

    def _mine(self, rows: list[Any]) -> list[Any]:
        accelerator = self._trainer.accelerator
        share = len(rows) // accelerator.num_processes
        return rows[accelerator.process_index * share :][:share]

    def _report(self, of_step: dict[str, float]) -> None:
        metrics = self._trainer._metrics["train"]
        for name, value in of_step.items():
            metrics[f"curriculum/{name}"].append(value)
        # TRL logs the mean of each list, and of a running total only the last value is wanted.
        metrics.update({f"curriculum/{name}": [value] for name, value in self.curriculum.metrics().items()})


def _totals(rewards: torch.Tensor, weights: torch.Tensor) -> list[float | None]:
    """Each rollout's weighted reward; None where no function gave one."""
    summed = (rewards * weights.to(rewards.device)).nansum(dim=1)
    unscored = rewards.isnan().all(dim=1)
    return [None if no else from_float32(s) for s, no in zip(summed.tolist(), unscored.tolist(), strict=True)]


def _sampling(args: Any) -> dict[str, Any]:
    """The trainer's sampling settings, under the names that a build has for them."""
    more = args.generation_kwargs or {}
    settings = {
        name: more.get(name, getattr(args, name))
        for name in ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
    }
    stop = more.get("stop") or more.get("stop_strings") or []
    return settings | {
        "top_k": max(settings["top_k"] or 0, 0),
        "min_p": settings["min_p"] or 0,
        "max_tokens": more.get("max_new_tokens", more.get("max_tokens", args.max_completion_length)),
        "stop": [stop] if isinstance(stop, str) else list(stop),
        "chat_template_kwargs": args.chat_template_kwargs or {},
    }


def _refuse_conflicts(trainer: Any, curriculum: Curriculum) -> None:
    args = trainer.args
    if trainer.num_generations != curriculum.group_size:
        raise PassbandError(
            f"num_generations is {trainer.num_generations}, but the curriculum chooses for groups of "
            f"{curriculum.group_size}. Make it with group_size={trainer.num_generations}."
        )
    batch = args.generation_batch_size // trainer.num_generations
    if len(curriculum) < batch:
        raise PassbandError(
            f"A generation batch takes {batch} prompts, and the curriculum has {len(curriculum)}. "
            "Use a smaller batch or a larger pool."
        )
    for name, value in _SCALED_BY_BATCH.items():
        if curriculum.rules.refills and getattr(args, name, None) == value:
            raise PassbandError(
                f"With {name}={value!r}, each round of refills would be scaled by its own spread. "
                "Change that, or use refills=0."
            )
    parallel = trainer.accelerator.parallelism_config
    if parallel and parallel.non_data_parallel_size > 1:
        raise PassbandError(
            "A curriculum gives each process prompts of its own, which tensor, context and sequence "
            "parallelism do not allow. Use data parallelism (DDP, FSDP or DeepSpeed)."
        )
