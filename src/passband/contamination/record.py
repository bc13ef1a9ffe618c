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
    copied: int | None = None
    """Items that a removed row holds whole. This and the next two are None in a record of 0.1.0."""
    copies: int | None = None
    """Rows that hold an item whole. The other removed rows are variants."""
    same_answer: int | None = None
    """Variants whose gold is the item's."""


class NearMiss(BaseModel):
    """A row that scored below the threshold, and the eval item that it is closest to.

    Records are published, so it holds neither text. Those that 0.1.0 stored are not read.
    """

    id: str
    suite: str
    item: str
    item_sha256: str | None = None
    """Of the item's text, in UTF-8. None in a record of 0.1.0."""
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
