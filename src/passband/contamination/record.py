"""What provenance and the report say about decontamination."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

Layer: TypeAlias = Literal["exact", "normalized", "ngram", "embedding"]
LAYERS: tuple[Layer, ...] = ("exact", "normalized", "ngram", "embedding")


class SuiteLeaks(BaseModel):
    """How much of one suite was in the pools."""

    name: str
    items: int
    leaked: int
    """Items that a removed row matches."""
    removed: int
    """Rows that match one of its items. A row that matches two suites counts for both."""


class NearMiss(BaseModel):
    """A row that scored below the threshold, and the eval item that it is closest to. Texts are shortened."""

    id: str
    prompt: str
    suite: str
    item: str
    item_prompt: str
    layer: Layer
    score: float


class LeakRecord(BaseModel):
    method: Literal["evidence", "plain"]
    thresholds: dict[str, float]
    """The score from which the `ngram` and the `embedding` layer remove a row."""
    scorer: str | None
    """The SHA-256 of the evidence matcher's fitted scorer."""
    encoder: str
    encoder_revision: str | None
    """The SHA-256 of the encoder's files. None if it was not needed, or is an object that gives none."""
    rows: int
    embedded: int
    """Rows whose score drew on the encoder."""
    removals: dict[str, int]
    """By layer."""
    suites: list[SuiteLeaks]
    nearest_kept: list[NearMiss]
