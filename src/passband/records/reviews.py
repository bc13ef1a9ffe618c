"""`reviews.jsonl`: what reviewers said about a build's prompts. Lines are only ever added."""

import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import orjson
from filelock import FileLock
from pydantic import AwareDatetime, Field, TypeAdapter

from passband.errors import PassbandError, refuse_newer
from passband.records.folder import home_of
from passband.records.keys import prompt_key
from passband.records.provenance import Record
from passband.types import Bucket, Content

FILE = "reviews.jsonl"
VERSION = 1

Finding: TypeAlias = Literal["hard", "wrong_gold", "ambiguous", "verifier_failure"]
"""A reviewer's verdict on a prompt. `hard` means that the prompt, its gold and its verdicts are sound."""

FINDINGS: tuple[Finding, ...] = ("hard", "wrong_gold", "ambiguous", "verifier_failure")


def text_key(content: Content) -> str:
    return prompt_key("", content).hex()


class Event(Record):
    version: int = VERSION
    serial: str = Field(default_factory=lambda: secrets.token_hex(8))
    """Names the line in every folder that inherits it."""
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class Review(Event):
    """One verdict. It holds only for the text and the source's gold that were reviewed."""

    event: Literal["review"] = "review"
    id: str
    verdict: Finding
    gold: str
    """As the source has it."""
    corrected_gold: str | None = None
    note: str = ""
    reviewer: str
    text: str
    """The `text_key` of the prompt as it was shown."""
    framing: dict[str, Any] = Field(default_factory=dict)
    """The settings that had turned the source's row into that prompt."""
    judge: int | None = None
    """The ledger's key of the verdicts that were shown."""
    conflict: bool = False
    """Copies of the prompt had other golds."""

    def agrees_with(self, other: "Review") -> bool:
        """Whether a build would do the same with either."""
        return (self.verdict, self.corrected_gold) == (other.verdict, other.corrected_gold)


class Undo(Event):
    event: Literal["undo"] = "undo"
    undoes: str
    reviewer: str


class Opinion(Event):
    """Another model's answers to a prompt. It changes no row."""

    event: Literal["opinion"] = "opinion"
    id: str
    text: str
    model: str
    answers: list[str | None]
    label: Literal["model-labelled"] = "model-labelled"


class Flag(Event):
    """Prompts that were put in the queue by hand."""

    event: Literal["flag"] = "flag"
    ids: list[str]
    source: str


class Draw(Event):
    """A stratified random sample of a bucket as it then was. Every prefix of `ids` is such a sample too."""

    event: Literal["draw"] = "draw"
    bucket: Bucket
    policy: str
    built: datetime | None
    frame: str
    """A hash of the bucket's ids."""
    seed: int
    size: int
    """How many of `ids` were asked for."""
    population: dict[str, int]
    """The size of each stratum."""
    ids: list[str]
    strata: list[str]
    corrected: dict[str, str] = Field(default_factory=dict)
    """The golds that had been corrected already."""
    lapsed: list[str] = Field(default_factory=list)
    """Serials of the verdicts that no longer held for their prompts."""


E = TypeVar("E", bound=Event)
_LINE: TypeAdapter[Event] = TypeAdapter(
    Annotated[Review | Undo | Opinion | Flag | Draw, Field(discriminator="event")]
)


class Reviews:
    """The store of a build folder, which the builds in its `history/` share. Any number of processes may use it."""

    def __init__(self, folder: Path) -> None:
        self.path = home_of(folder) / FILE
        self._events: list[Event] = []
        self._read = self._lines = 0
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been added since the last look."""
        if not self.path.is_file():
            return
        with self.path.open("rb") as file:
            file.seek(self._read)
            for line in file:
                if line.strip():
                    if (event := self._parse(line)) is None:
                        return
                    self._events.append(event)
                self._read += len(line)
                self._lines += line.endswith(b"\n")

    def add(self, events: Iterable[Event], check: Callable[[], None] | None = None) -> None:
        """Save those that are new, and return once they are on the disk. If that fails, none is saved.

        `check` may raise to refuse them. It sees every line so far, and no other process can add one meanwhile.
        """
        with FileLock(self.path.with_name(f".{FILE}.lock")):
            self.refresh()
            if check:
                check()
            known = {event.serial for event in self._events}
            new = {event.serial: event for event in events if event.serial not in known}
            if new:
                self._append(b"".join(event.model_dump_json().encode() + b"\n" for event in new.values()))
        self.refresh()

    def of(self, kind: type[E]) -> list[E]:
        """Oldest first."""
        return sorted((event for event in self._events if isinstance(event, kind)), key=lambda e: e.at)

    def standing(self) -> list[Review]:
        """The verdicts that were not undone, oldest first."""
        undone = {undo.undoes for undo in self.of(Undo)}
        return [review for review in self.of(Review) if review.serial not in undone]

    def by_id(self) -> dict[str, list[Review]]:
        """Each prompt's standing verdicts, newest first."""
        found: dict[str, list[Review]] = {}
        for review in reversed(self.standing()):
            found.setdefault(review.id, []).append(review)
        return found

    def inherit(self, others: Sequence["Reviews"]) -> None:
        """Copy other folders' verdicts, so that they outlive those folders."""
        kinds = Review, Undo, Opinion
        if events := [event for other in others for event in other._events if isinstance(event, kinds)]:
            self.add(events)

    def _append(self, lines: bytes) -> None:
        with self.path.open("a+b", buffering=0) as file:
            # Anything past the last whole line is from a writer that was killed before it could say "saved".
            file.truncate(self._read)
            if self._read and os.pread(file.fileno(), 1, self._read - 1) != b"\n":
                lines = b"\n" + lines
            try:
                while lines:
                    lines = lines[file.write(lines) :]
                os.fsync(file.fileno())
            except OSError as error:
                file.truncate(self._read)
                raise PassbandError(
                    f"Cannot write {self.path}: {error.strerror}. Nothing was saved."
                ) from None

    def _parse(self, line: bytes) -> Event | None:
        """None for a last line that is still being written, or was cut short."""
        try:
            value = orjson.loads(line)
            if isinstance(value, dict) and isinstance(version := value.get("version"), int):
                refuse_newer(self.path, version, VERSION)
            return _LINE.validate_python(value)
        except ValueError as error:
            if isinstance(error, orjson.JSONDecodeError) and not line.endswith(b"\n"):
                return None
            raise PassbandError(
                f"{self.path}, line {self._lines + 1}, is damaged. Mend or delete that line; the others are whole."
            ) from None
