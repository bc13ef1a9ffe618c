"""The order in which a set is trained on."""

from collections.abc import Sequence

from passband.contamination.text import digest
from passband.recipe.matching import Matching
from passband.types import Prompt


def training_order(
    prompts: Sequence[Prompt], p_hat: Sequence[float], settings: Matching, seed: int
) -> list[int]:
    """Positions in training order, whatever order the prompts come in."""
    draws = [digest(f"{seed}:{prompt.id}") for prompt in prompts]
    order = sorted(range(len(draws)), key=draws.__getitem__)
    return sorted(order, key=lambda at: -p_hat[at]) if settings.order == "easy_to_hard" else order
