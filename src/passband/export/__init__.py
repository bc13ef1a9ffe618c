"""A prompt set in the shape that a trainer reads."""

from passband.export.writing import Exported, export

__all__ = ["Exported", "export"]
