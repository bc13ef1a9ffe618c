"""TRL's GRPO trainer, with a curriculum choosing its prompts."""

from passband.errors import require_extra

require_extra("trl", "passband.trl", "trl", "torch", "datasets")

from passband.trl.data import dataset  # noqa: E402
from passband.trl.trainer import GRPOTrainer  # noqa: E402

__all__ = ["GRPOTrainer", "dataset"]
