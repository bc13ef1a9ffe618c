"""Choose the prompts that teach in reinforcement learning from verifiable rewards."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily
from passband.errors import AwaitingResults, PassbandError

if TYPE_CHECKING:
    from passband.auditing import audit
    from passband.building import Built, EmptySet, build
    from passband.curriculum import Curriculum
    from passband.decontaminating import decontaminate
    from passband.exporting import export
    from passband.planning import plan
    from passband.pools.inspecting import inspect
    from passband.recipe import Recipe, Source
    from passband.records.folder import Folder
    from passband.replenishing import replenish
    from passband.reporting import report
    from passband.reviewing import review
    from passband.selecting import select
    from passband.types import Band, Prompt, Rollout, Verdict
    from passband.verifiers import verify

__all__ = [
    "AwaitingResults", "Band", "Built", "Curriculum", "EmptySet", "Folder", "PassbandError", "Prompt", "Recipe",
    "Rollout", "Source", "Verdict", "audit", "build", "decontaminate", "export", "inspect", "plan", "replenish",
    "report", "review", "select", "verify",
]  # fmt: skip

# Names load on first use, so that the command starts quickly and the core needs no torch.
__getattr__ = lazily(__name__)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
