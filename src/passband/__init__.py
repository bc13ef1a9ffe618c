"""Choose the prompts that teach in reinforcement learning from verifiable rewards."""

from importlib import import_module
from typing import Any

from passband.errors import PassbandError

# Names load on first use, so that the command starts quickly and the core needs no torch.
_HOMES = {
    "build": "pipeline",
    "decontaminate": "contamination",
    "verify": "verifiers",
    "Curriculum": "curriculum",
    "Recipe": "recipe",
    "Source": "recipe",
    "Band": "types",
    "Prompt": "types",
    "Rollout": "types",
    "Verdict": "types",
}
__all__ = ["PassbandError"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'passband' has no attribute {name!r}")
    return getattr(import_module(f"passband.{_HOMES[name]}"), name)
