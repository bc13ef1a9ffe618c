"""Pools whose pass rates pile up beside the band, as guessing and noisy verifiers make them.

Each row names the floor and the ceiling that its pass rates are squeezed between. A floor of 0.25 is guessing among
four options. "text" means that the prompts' text is given, and "50% of it" that only half of the pool is squeezed.
"Recorded / true" divides the provenance's `misplaced` or `misplaced_fixed` by the true figure.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from passband.types import Prompt
from testbed.simulation import fixed_misplaced, judged_noisily, measure, misplaced

REPEATS = 8
"""Builds of each pool, with different luck. Their mean misplacement is good to about 1.5% of itself."""


class Pile(NamedTuple):
    rates: np.ndarray
    prompts: list[Prompt] | None = None
    """None for a pool without text."""


def prompts_of(pool: pd.DataFrame) -> list[Prompt]:
    return [
        Prompt(str(row.id), row.prompt, str(row.answer), subject=getattr(row, "subject", None))
        for row in pool.itertuples()
    ]


def piled_pools(runs: dict[str, pd.DataFrame]) -> dict[str, dict[str, Pile]]:
    """Two families. The prior was tuned on pools like the first, and on none of the second."""
    rng = np.random.default_rng(12)

    def real(
        name: str, floor: float, ceiling: float, text: bool = False, share: float = 1
    ) -> tuple[str, Pile]:
        rates = runs[name].rate.to_numpy()
        rates = np.where(rng.random(len(rates)) < share, judged_noisily(rates, floor, ceiling), rates)
        label = (
            f"{name}, {floor:.3g} to {ceiling:.3g}" + ", text" * text + f", {share:.0%} of it" * (share < 1)
        )
        return label, Pile(rates, prompts_of(runs[name]) if text else None)

    def beta(shape: float, floor: float, ceiling: float) -> tuple[str, Pile]:
        rates = judged_noisily(rng.beta(shape, shape, 3000), floor, ceiling)
        return f"Beta({shape}, {shape}), {floor} to {ceiling}", Pile(rates)

    tuning = [
        beta(0.5, 0.1, 0.85),
        real("Qwen2.5-7B at 1.0", 0.1, 0.85),
        real("Qwen2.5-7B at 1.0", 0.1, 0.85, text=True),
        real("Qwen2.5-7B-Instruct at 1.0", 0.1, 0.85),
        real("Qwen2.5-7B-Instruct at 1.0", 0.1, 0.85, text=True),
        real("Qwen2.5-7B-Instruct at 0.6", 0, 0.85),
        real("Qwen2-1.5B at 1.0", 0.15, 1, text=True),
        real("Qwen2.5-1.5B-Instruct at 1.0", 0.05, 0.9),
        real("Qwen2.5-1.5B-Instruct at 1.0", 0.12, 0.85, share=0.5),
        real("Qwen2.5-1.5B-Instruct at 1.0", 1 / 4, 1, text=True),
        real("Qwen2-1.5B-Instruct at 0.6", 1 / 5, 1),
        beta(0.3, 0.25, 0.75),
    ]
    set_aside = [
        beta(0.3, 0.16, 0.84),
        beta(0.7, 0.08, 0.88),
        real("Qwen2.5-Math-7B at 0.6", 0.05, 0.9, text=True),
        real("Qwen2.5-Math-1.5B at 0.6", 0.15, 0.85),
        real("Qwen2.5-Math-1.5B at 1.0", 0.12, 0.95, text=True),
        real("Qwen2.5-Math-1.5B-Instruct at 1.0", 0, 0.88, text=True),
        real("Qwen2.5-Math-7B-Instruct at 0.7", 0.1, 0.85, share=0.3),
        real("Qwen2-1.5B-Instruct at 1.0", 1 / 8, 1),
        real("DeepScaleR", 1 / 10, 1, text=True),
        real("DeepScaleR", 1 / 4, 0.9),
        real("Qwen2.5-Math-7B-Instruct at 1.0", 1 / 5, 1, text=True),
    ]
    return {"Piles: the tuning pools": dict(tuning), "Piles: the pools set aside": dict(set_aside)}


def repeated(pile: Pile) -> dict[str, float]:
    results = [measure(pile.rates, pile.prompts, luck=1000 + luck) for luck in range(REPEATS)]
    ours, fixed = np.mean([misplaced(result, pile.rates) for result in results]), fixed_misplaced(pile.rates)
    return {
        "Fewer rollouts": 16 / np.mean([result.rollouts.mean() for result in results]),
        "Misplaced": ours,
        "Misplaced by 16": fixed,
        "Misplaced / by 16": ours / fixed,
        "Recorded / true": np.mean([result.record.misplaced for result in results]) / ours,
        "Recorded / true, by 16": np.mean([result.record.misplaced_fixed for result in results]) / fixed,
    }
