"""Choosing prompts during training, from the trainer's own rollouts. Nothing here knows a trainer."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.curriculum.core import Curriculum
    from passband.curriculum.evidence import Id, Measured
    from passband.curriculum.feed import Feed
    from passband.curriculum.log import Group, TrainingLog
    from passband.curriculum.rules import PRESETS, Rules

__all__ = ["PRESETS", "Curriculum", "Feed", "Group", "Id", "Measured", "Rules", "TrainingLog"]

# `--help` reads settings from this package, and must not wait for numpy.
__getattr__ = lazily(__name__)
