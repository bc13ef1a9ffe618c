"""TRL's GRPO and RLOO trainers, with a curriculum choosing their prompts."""

from passband.errors import require_extra

require_extra("trl", "passband.trl", "trl", "torch", "datasets")

from passband.trl.data import dataset  # noqa: E402
from passband.trl.trainer import GRPOTrainer, RLOOTrainer  # noqa: E402

__all__ = ["GRPOTrainer", "RLOOTrainer", "dataset"]
