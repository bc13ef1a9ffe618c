"""The trainers. They wrap TRL's generation step and swap the prompts going in, so feedback is never late."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from datasets import Dataset
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, get_last_checkpoint
from trl.trainer import grpo_trainer, rloo_trainer

from passband.curriculum import Curriculum
from passband.errors import PassbandError
from passband.trl.deciding import SolvedBy
from passband.trl.feed import TrlFeed

if TYPE_CHECKING:
    _Trainer: Any
else:
    _Trainer = object


class _WithCurriculum(_Trainer):  # type: ignore[misc]
    """What the two trainers share. TRL gives the methods that it wraps the same names in both."""

    model: Any
    train_dataset: Any

    def __init__(
        self,
        *args: Any,
        curriculum: Curriculum | str | None = None,
        solved_by: SolvedBy = None,
        solved_at: float | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(curriculum, Curriculum | str | None):
            raise PassbandError(
                f"curriculum must be a passband.Curriculum or a recipe's name, not {curriculum!r}."
            )
        super().__init__(*args, **kwargs)
        self._feed = None if curriculum is None else TrlFeed(self, curriculum, solved_by, solved_at)

    @property
    def curriculum(self) -> Curriculum | None:
        return self._feed.curriculum if self._feed else None

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if self._feed:
            latest = resume_from_checkpoint is True
            self._feed.resume(get_last_checkpoint(self.args.output_dir) if latest else resume_from_checkpoint)
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def get_train_dataloader(self) -> Any:
        if not self._feed:
            return super().get_train_dataloader()
        # The loader only sets the length of an epoch and the size of a batch, so it need not read real rows.
        rows: Dataset = self.train_dataset
        self.train_dataset = Dataset.from_dict({"prompt": [""] * len(rows)})
        try:
            return super().get_train_dataloader()
        finally:
            self.train_dataset = rows

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        # First, so that a finished checkpoint, or one pushed to the Hub, always has the curriculum's state.
        if self._feed and self.args.should_save:
            self._feed.save(
                Path(self._get_output_dir(trial), f"{PREFIX_CHECKPOINT_DIR}-{self.state.global_step}")
            )
        super()._save_checkpoint(model, trial)

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> Any:
        self._latest_rewards = super()._calculate_rewards(*args, **kwargs)
        return self._latest_rewards

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        generate = super()._generate_and_score_completions
        if not self._feed or not self.model.training:
            return generate(inputs)
        return self._feed.next_batch(len(inputs), lambda rows: (generate(rows), self._latest_rewards))


class GRPOTrainer(_WithCurriculum, grpo_trainer.GRPOTrainer):
    """`trl.GRPOTrainer`, with three more arguments.

    curriculum: a `passband.Curriculum`, or the name of a recipe to start cold on `train_dataset`.
        Without one this is TRL's trainer.
    solved_by: the reward function, or its name, that says how well a rollout did, or a list with one for each domain.
        Needed if several score one rollout and none of them is a known verifier.
    solved_at: the least reward from it that counts as solved. Needed if it gives others than -1 and 0 to 1.
    """


class RLOOTrainer(_WithCurriculum, rloo_trainer.RLOOTrainer):
    """`trl.RLOOTrainer`, with the three further arguments of `passband.trl.GRPOTrainer`."""
