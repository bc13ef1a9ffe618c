"""A prompt set in the shape that a trainer reads."""

from passband.exporting.writing import Exported, export

__all__ = ["Exported", "export"]
