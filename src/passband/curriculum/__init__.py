"""Choosing prompts during training, from the trainer's own rollouts. Nothing here knows a trainer."""

from passband.curriculum.core import Curriculum
from passband.curriculum.evidence import Id, Measured
from passband.curriculum.log import Group, TrainingLog
from passband.curriculum.rules import PRESETS, Rules

__all__ = ["PRESETS", "Curriculum", "Group", "Id", "Measured", "Rules", "TrainingLog"]
