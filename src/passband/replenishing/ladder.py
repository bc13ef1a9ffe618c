"""A reasoning-gym generator's settings in order of difficulty. Only worker processes import this."""

from functools import lru_cache
from typing import Any

from reasoning_gym.coaching.base_curriculum import DefaultCurriculumContext, RangeAttributeMode
from reasoning_gym.factory import DATASETS, create_curriculum, has_curriculum

Levels = dict[str, int]
"""The level of each attribute of a generator's curriculum."""
FrozenLevels = tuple[tuple[str, int], ...]

DATASET_SIZE = 500
"""Prompts in one dataset. Some generators prepare all of theirs in advance."""


def generators() -> list[str]:
    return sorted(DATASETS.keys() - {"composite"})


def ladder(name: str) -> list[Levels]:
    """From the easiest settings to the hardest. Each rung raises one attribute: the one that is furthest behind.

    Raising all at once, as the package's global level does, often leaps from always solved to never solved.
    """
    if not has_curriculum(name):
        return [{}]
    tops = {key: len(attribute.levels) - 1 for key, attribute in create_curriculum(name).attributes.items()}
    raises = sorted(
        ((level / top, key) for key, top in tops.items() for level in range(top)), key=lambda r: r[0]
    )
    levels = dict.fromkeys(tops, 0)
    rungs = {repr(config_of(name, levels)): dict(levels)}
    for _, key in raises:
        levels[key] += 1
        rungs.setdefault(repr(config_of(name, levels)), dict(levels))
    return list(rungs.values())


def config_of(name: str, levels: Levels, **more: Any) -> Any:
    """A range holds only its level's own values, not the easier ones too."""
    if not levels:
        return DATASETS[name][1](**more)
    curriculum = create_curriculum(name)
    for key, level in levels.items():
        curriculum.set_attr_level(key, level)
    return curriculum.generate_configuration(more, DefaultCurriculumContext(RangeAttributeMode.UPPER_BOUND))


@lru_cache(maxsize=64)
def dataset_of(name: str, levels: FrozenLevels, seed: int = 0) -> Any:
    return DATASETS[name][0](config=config_of(name, dict(levels), seed=seed, size=DATASET_SIZE))
