"""Telling a sample of a policy's rollouts from a selection of its correct ones."""

import math
from collections import Counter
from collections.abc import Sequence

_FEWEST_ROLLOUTS = 8
"""Fewer, all correct, are easily chance. A judgement."""
_NEARLY_ALL = 0.95
"""Another verifier's correct rollouts do not all pass ours. A judgement."""
_UNEVEN = 0.2
"""The share of prompts short of the most rollouts that lost requests do not explain. A judgement."""
_FEWEST_MISSING = 4
"""Unsolved prompts that must be expected, with the margins below, before their absence is believed."""


def selection_in(groups: Sequence[tuple[int, int]]) -> str | None:
    """How these prompts' successes and rollouts show that they were chosen for being correct, if they do."""
    successes, rollouts = sum(s for s, _ in groups), sum(n for _, n in groups)
    if rollouts < _FEWEST_ROLLOUTS:
        return None
    if successes == rollouts:
        return f"all {rollouts:,} rollouts that were checked are correct"
    most = max(n for _, n in groups)
    short = [(s, n) for s, n in groups if n < most]
    if successes >= _NEARLY_ALL * rollouts and len(short) >= max(_UNEVEN * len(groups), _FEWEST_ROLLOUTS):
        return (
            f"{successes / rollouts:.0%} of its rollouts are correct, and many prompts have fewer than others, "
            "as when wrong ones are deleted"
        )
    unsolved = sum(s == 0 for s, n in groups if n > 1)
    if (expected := fewest_unsolved(groups)) >= _FEWEST_MISSING and unsolved <= expected / 3:
        return (
            f"{unsolved:,} of {len(groups):,} prompts have no correct rollout, where those with one or two imply "
            f"at least {expected:,.0f}"
        )
    return None


def fewest_unsolved(groups: Sequence[tuple[int, int]]) -> float:
    """Chao's lower bound on the prompts without a success: (n - 1) / n * f1^2 / (2 * f2).

    f1 and f2 are the prompts with one and two successes in n rollouts. It holds for any mix of pass rates, if a
    prompt's rollouts are independent. Each count is first moved by two standard deviations, to lower the bound.
    """
    cells, bound = Counter(groups), 0.0
    for n in {n for _, n in cells}:
        once, twice = cells[1, n], cells[2, n]
        if twice:
            once_at_least, twice_at_most = (
                max(once - 2 * math.sqrt(once), 0),
                twice + 2 * math.sqrt(twice) + 2,
            )
            bound += (n - 1) / n * once_at_least**2 / (2 * twice_at_most)
    return bound
