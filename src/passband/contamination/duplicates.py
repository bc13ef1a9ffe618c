"""Prompts that a pool, or several pools, hold more than once."""

from collections.abc import Callable, Sequence

from passband.contamination.text import digest, normalized_form
from passband.recipe.matching import Overlap
from passband.types import Prompt, Removal


def find_duplicates(
    prompts: Sequence[Prompt], settings: Overlap, same_gold: Callable[[Prompt, Prompt], bool] | None = None
) -> dict[int, Removal]:
    """By position: every copy but the first, and all the copies of a prompt whose golds disagree."""
    groups: dict[int, list[int]] = {}
    for position, prompt in enumerate(prompts):
        groups.setdefault(digest(normalized_form(prompt.text) or prompt.text), []).append(position)
    removed = {}
    for first, *rest in (group for group in groups.values() if len(group) > 1):
        kept = prompts[first]
        agree = all(
            len({normalized_form(kept.gold), normalized_form(other.gold)} - {""}) < 2
            or (same_gold is not None and same_gold(kept, other))
            for other in map(prompts.__getitem__, rest)
        )
        for position in rest if agree else [first, *rest]:
            match = {"id": prompts[rest[0] if position == first else first].id, "score": 1.0}
            removed[position] = Removal("duplicate" if agree else "conflicting_gold", match=match)
    return removed
