"""Settings for decontamination, duplicates and training order."""

from typing import Literal, Self

from pydantic import Field, model_validator

from passband.recipe.base import Settings

MINILM = "Xenova/all-MiniLM-L6-v2"

THRESHOLDS = {"leak_threshold": "evidence", "ngram_threshold": "plain", "cosine_threshold": "plain"}
"""Each threshold, and the matcher that reads it."""


class Overlap(Settings):
    """What counts as overlap with an eval suite."""

    matcher: Literal["evidence", "plain"] = "evidence"
    """`evidence` weighs rare words, numbers and golds. `plain` applies a Jaccard and a cosine threshold."""

    leak_threshold: float = Field(0.5, ge=0.02, le=1)
    """The evidence matcher removes rows with at least this score. Lower is stricter."""

    ngram_threshold: float = Field(0.6, gt=0, le=1)
    """The plain matcher removes rows with at least this Jaccard similarity of character 5-grams."""

    cosine_threshold: float = Field(0.85, gt=0, le=1)
    """The plain matcher removes rows with at least this cosine similarity of embeddings."""

    encoder: str = Field(MINILM, min_length=1)
    """The embedding model: a Hub name (NAME or NAME@REVISION) or a folder, with ONNX or safetensors weights."""

    @model_validator(mode="after")
    def _thresholds_apply(self) -> Self:
        for name, matcher in THRESHOLDS.items():
            if matcher != self.matcher and getattr(self, name) != Overlap.model_fields[name].default:
                raise ValueError(
                    f"--{name.replace('_', '-')} has no effect on the {self.matcher} matcher. "
                    f"Leave it out, or use --matcher {matcher}."
                )
        return self


class Matching(Overlap):
    """What counts as overlap, and the order of the training set."""

    order: Literal["shuffle", "easy_to_hard"] = "shuffle"
    """The training order: a seeded shuffle, or from the highest pass rate to the lowest."""

    accumulation_window: int = Field(64, ge=1)
    """Distinct prompts per optimizer step. Near-identical prompts are put in different windows."""
