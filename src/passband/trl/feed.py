"""What goes between a curriculum and TRL's trainer: prompts one way, outcomes the other."""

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
from passband._support.logging import log
from passband.curriculum import Curriculum, Group, TrainingLog
from passband.curriculum.filling import Filling
from passband.curriculum.log import FOLDER, load_state, save_state, step_metrics
from passband.errors import PassbandError
from passband.trl import batches
from passband.trl.data import curriculum_for, numbering_of, rows_of
from passband.trl.outcomes import Outcomes, totals

Generate: TypeAlias = Callable[[list[dict[str, Any]]], tuple[batches.Batch, torch.Tensor]]
"""Rolls out this process's rows. Gives its batch, and all processes' rewards by reward function."""

_NUMBERING = "passband-rows-v1.txt"


class Feed(TrainerCallback):
    """Every process has one and shows it every group. The first process draws, and keeps the record."""

    def __init__(
        self,
        trainer: Any,
        curriculum: Curriculum | str,
        solved_by: str | Callable[..., Any] | None,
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
        self._outcomes = Outcomes(trainer.reward_funcs, trainer.reward_func_names, solved_by, solved_at)
        self._record: TrainingLog | None = None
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
        if self._resumed and self._resumed.is_dir() and not load_state(self.curriculum, self._resumed):
            log.warning("%s was saved without a curriculum, so this one starts afresh.", checkpoint)

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if not state.is_world_process_zero:
            return
        facts = {"name": "trl", "version": version("trl")}
        solved = {"solved_by": self._outcomes.name, "solved_at": self._outcomes.rule.solved_at}
        record = TrainingLog(Path(args.output_dir, FOLDER), self.curriculum, {**facts, **solved})
        beside = self._resumed and self._resumed.resolve().parent / FOLDER
        record.begin(state.global_step, beside if beside and beside.is_dir() else None)
        self._record = record

    def save(self, checkpoint: Path) -> None:
        save_state(self.curriculum, checkpoint)
        if self._numbering:
            with replacing(checkpoint / _NUMBERING) as file:
                file.write(self._numbering.encode())
        if self._record:
            self._record.save()

    def finish(self) -> None:
        if self._record:
            self._record.save()
        self._record = None

    def next_batch(self, local_rows: int, generate: Generate) -> batches.Batch:
        """Draw, roll out and observe a batch, then replace or mask the groups that the rules drop."""
        trainer, size = self._trainer, self.curriculum.group_size
        processes = trainer.accelerator.num_processes
        wanted = local_rows * processes // size
        # A round's rollouts are shared evenly by the processes.
        filling = Filling(self.curriculum.rules, wanted, processes // math.gcd(processes, size))
        rounds: list[batches.Batch] = []
        groups: list[Group] = []
        places: list[tuple[int, int]] = []
        for count in filling.rounds():
            batch, new = self._round(count, generate)
            filling.add(self.curriculum.observe(group.id, group.solved) for group in new)
            places += [(len(rounds), i * size) for i in range(len(new))]
            groups += new
            rounds.append(batch)
        used = filling.used
        self._report([group._replace(used=i in used) for i, group in enumerate(groups)], filling.refills)
        if len(rounds) == 1 and len(used) == wanted:
            return batch

        # Where the tries ran out, dropped groups keep the batch's shape and are masked.
        chosen = sorted(sorted(range(len(groups)), key=lambda i: i not in used)[:wanted])
        if len(rounds) > 1:
            rows = [(places[i][0], places[i][1] + member) for i in chosen for member in range(size)]
            batch = batches.pick(rounds, self._mine(rows), trainer._tokenizer.pad_token_id)
        return batches.mask(
            batch, self._mine([i in used for i in chosen for _ in range(size)]), trainer.accelerator
        )

    def _round(self, count: int, generate: Generate) -> tuple[batches.Batch, list[Group]]:
        trainer, size = self._trainer, self.curriculum.group_size
        step = trainer.state.global_step + 1
        # The processes would draw alike, unless their machines round differently.
        ids = broadcast_object_list(self.curriculum.sample(count, step=step))
        table = trainer.train_dataset[[self._rows[id] for id in ids]]
        mine = self._mine([place for place in range(count) for _ in range(size)])
        batch, rewards = generate([{name: column[place] for name, column in table.items()} for place in mine])
        total, solved = totals(rewards, trainer.reward_weights), self._outcomes.solved(rewards)
        groups = [
            Group(id, step, total[i * size : (i + 1) * size], solved[i * size : (i + 1) * size])
            for i, id in enumerate(ids)
        ]
        return batch, groups

    def _mine(self, rows: list[Any]) -> list[Any]:
        accelerator = self._trainer.accelerator
        share = len(rows) // accelerator.num_processes
        return rows[accelerator.process_index * share :][:share]

    def _report(self, groups: list[Group], refills: int) -> None:
        if self._record:
            self._record.write(groups)
        metrics = self._trainer._metrics["train"]
        for name, value in step_metrics(groups, refills).items():
            metrics[f"curriculum/{name}"].append(value)
        # TRL logs the mean of each list, and of a running total only the last value is wanted.
        metrics.update({f"curriculum/{name}": [value] for name, value in self.curriculum.metrics().items()})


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
    if curriculum.rules.refills and (
        args.scale_rewards == "batch" or args.multi_objective_aggregation == "normalize_then_sum"
    ):
        raise PassbandError(
            'With scale_rewards="batch" or multi_objective_aggregation="normalize_then_sum", each round of '
            "refills would be scaled by its own spread. Scale by group, or use refills=0."
        )
    parallel = trainer.accelerator.parallelism_config
    if parallel and parallel.non_data_parallel_size > 1:
        raise PassbandError(
            "A curriculum gives each process prompts of its own, which tensor, context and sequence "
            "parallelism do not allow. Use data parallelism (DDP, FSDP or DeepSpeed)."
        )
