"""How long a set teaches when a trainer goes over it again and again, with no curriculum."""

import math

from passband._support.wording import counted

USEFUL_PASSES = 2
"""By then the policy has learned most of what the set can teach. It is a rule of thumb from benchmarks/training."""


def dry_after(prompts: int, batch_size: int) -> int:
    """The steps that a fixed set lasts."""
    return math.ceil(USEFUL_PASSES * prompts / batch_size)


def advice(prompts: int, batch_size: int, steps: int | None) -> str:
    """When the set runs dry and, unless it lasts for the planned steps, what to do instead."""
    last = dry_after(prompts, batch_size)
    when = (
        f"A fixed set teaches little after about {USEFUL_PASSES} passes. "
        f"At {counted(batch_size, 'prompt')} a step, this one runs dry after step {last:,}"
    )
    if steps is not None and steps <= last:
        return f"{when}, so it lasts for the planned {counted(steps, 'step')}."
    more = f" of {steps:,}. Instead:" if steps else ". For a longer run:"
    size = f" of {math.ceil(steps * batch_size / USEFUL_PASSES):,} prompts or more" if steps else ""
    return "\n  - ".join(
        [
            when + more,
            "let a curriculum choose each batch from the whole build: passband.Curriculum.load(FOLDER)",
            f"or re-band every {counted(last, 'step')}: passband build --from FOLDER, on the latest checkpoint",
            f"or build a larger set{size}, from a larger pool or, if the pool is hard, a --band that starts lower",
        ]
    )
