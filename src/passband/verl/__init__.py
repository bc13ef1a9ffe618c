"""Plug-ins that let a curriculum choose the prompts of verl's trainer. Its configuration names them."""

from passband.errors import require_extra

require_extra("verl", "passband.verl", "verl", "transfer_queue")

from passband.verl.buffer import replay_buffer  # noqa: E402
from passband.verl.dataset import Dataset  # noqa: E402
from passband.verl.setup import Callback  # noqa: E402

__all__ = ["Callback", "Dataset", "replay_buffer"]
