"""The result of `select`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from passband.curriculum.evidence import Id
from passband.errors import PassbandError
from passband.history.reading import LoggedRun
from passband.selecting.settings import Selecting
from passband.selecting.sources import Prompts


@dataclass(frozen=True, repr=False)
class Selection:
    """The chosen prompts, best first. Iterating gives the lines that `passband select` prints."""

    ids: list[Id]
    scores: list[float]
    prompts: int
    """How many there were to choose from."""
    settings: Selecting
    history: LoggedRun | None
    """None where the scores come from a build."""
    pool: Prompts | None
    positions: Sequence[int | None]
    """The chosen prompts' places in `pool`."""
    method: dict[str, Any] = field(default_factory=dict)
    """What was worked out rather than set: the epochs, and the key that joined the log to the pool."""

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        # A hash alone would tell the user nothing.
        texts = self.history.texts if self.history and not self.history.has_ids else {}
        for id, score in zip(self.ids, self.scores, strict=True):
            yield (
                {"id": id, "score": score, "prompt": texts[id]} if id in texts else {"id": id, "score": score}
            )

    def rows(self) -> Iterator[dict[str, Any]]:
        """The chosen prompts as rows of a prompt set."""
        if self.pool is None:
            raise PassbandError(
                "A log has no golds. Name the pool or the build that the run used with --pool."
            )
        for id, at in zip(self.ids, self.positions, strict=True):
            if at is not None:
                yield {**self.pool.row(at), "id": str(id)}

    def __repr__(self) -> str:
        return f"{len(self):,} of {self.prompts:,} prompts, by {self.settings.by}"
