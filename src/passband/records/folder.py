"""Reading a build folder."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import orjson
from pydantic import ValidationError

from passband._support.files import sha256_of
from passband.errors import PassbandError, refuse_newer
from passband.pools.images import Images
from passband.records import provenance
from passband.records.decisions import Decisions
from passband.records.ledger import Ledger, StoredSample
from passband.records.provenance import Output, Provenance
from passband.records.relocation import relocated
from passband.records.rows import prompt_of, upgraded
from passband.types import Bucket, Rollout, Verdict

ARCHIVE = "history"
"""The subfolder that keeps a build's earlier outputs."""
SELECTION = "selection.json"


def file_of(bucket: Bucket) -> str:
    return f"{bucket}.jsonl"


def home_of(folder: Path) -> Path:
    """The folder that holds a build's ledger and reviews. The builds in its `history/` share them."""
    above = folder.resolve().parent
    return above.parent if above.name == ARCHIVE else folder


def refuse_selection(folder: Path) -> None:
    """For a command that needs rollouts, of a build or of a training run."""
    if (folder / SELECTION).is_file():
        raise PassbandError(
            f"{folder} is a selection, which holds no rollouts. Name the build or the log that it was selected "
            f"from: {SELECTION} has their paths."
        )


def changed_outputs(folder: Path, outputs: Mapping[str, Output], names: Iterable[str]) -> Iterator[str]:
    """A sentence for each named file that is not as recorded. One that is not in `outputs` should not exist."""
    for name in names:
        path, output = folder / name, outputs.get(name)
        if (sha256_of(path) if path.is_file() else None) != (output.sha256 if output else None):
            yield f"{name} {'does not have its recorded hash' if path.exists() else 'is missing'}"


class StoredRollout(Rollout):
    """A rollout with the build's judgement of it. Its `reward` is the verdict's."""

    verdict: Verdict | None = None
    """None for one that the build did not judge, since no placement needed it."""


class Folder:
    """A finished build, or an earlier one under its `history/`. Use it in a `with` block to read rollouts."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        written, self.document = _load(self.path / provenance.FILE)
        """`document` is the provenance as it was written, without the defaults of later releases."""
        self.provenance = relocated(written, home_of(self.path))
        """In a project that was copied or moved, its paths are those of the files that came along."""
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.__dict__.pop("ledger", None)
        self._open.__exit__(*error)

    def rows(self, bucket: Bucket) -> Iterator[dict[str, Any]]:
        """The rows of one bucket: `prompts`, `reserve`, `never_solved`, `always_solved` or `removed`."""
        path = self.path / file_of(bucket)
        if path.name not in self.provenance.outputs:
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    row = orjson.loads(line)
                except orjson.JSONDecodeError:
                    raise PassbandError(
                        f"{path}, line {number}, is damaged. Run the build again to rewrite it."
                    ) from None
                yield self.as_current(row)

    def as_current(self, row: dict[str, Any]) -> dict[str, Any]:
        """One of this build's rows, in today's format."""
        return upgraded(row) if self.provenance.schema_version == 1 else row

    def intact(self, bucket: Bucket) -> bool:
        """Whether the bucket's file is the one that the provenance describes."""
        return not any(changed_outputs(self.path, self.provenance.outputs, [file_of(bucket)]))

    @cached_property
    def images(self) -> Images:
        return Images(home_of(self.path))

    @cached_property
    def ledger(self) -> Ledger:
        return self._open.enter_context(Ledger.open(home_of(self.path)))

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions.load(self.ledger, self.provenance.decisions_sha256)

    def stored(self, row: Mapping[str, Any]) -> list[StoredRollout]:
        """All of a row's rollouts, each with its `verdict` and `reward`, which are None if the build did not judge
        it.

        They are in index order. There may be more than the row's placement rests on.
        """
        prompt = self._find(row)
        rollouts = {} if prompt is None else self.ledger.rollouts(prompt)
        verdicts = {
            s.sample: Verdict(s.outcome, s.answer, s.reason, partial=s.reward * (s.outcome != "solved"))
            for s in self.samples(row)
            if s.outcome
        }
        stored = []
        for sample, rollout in rollouts.items():
            verdict = verdicts.get(sample)
            stored.append(
                StoredRollout(*rollout._replace(reward=None if verdict is None else verdict.reward))
            )
            stored[-1].verdict = verdict
        return stored

    def samples(self, row: Mapping[str, Any]) -> list[StoredSample]:
        """The same without their text, and with this build's verdicts where it gave one."""
        prompt, judge = self._find(row), self._judges.get(row.get("id", ""))
        return [] if prompt is None or judge is None else self.ledger.samples(prompt, judge, 0, 2**31)

    def lengths(self, row: Mapping[str, Any]) -> list[tuple[int, float]]:
        """Tokens and reward, for each rollout that a row's placement rests on."""
        return [
            (s.tokens, s.reward) for s in self.samples(row)[: row.get("rollouts", 0) - row.get("counted", 0)]
        ]

    def _find(self, row: Mapping[str, Any]) -> int | None:
        return self.ledger.find(self.provenance.key_of(prompt_of(row)))

    @cached_property
    def _judges(self) -> dict[str, int]:
        return dict(zip(self.decisions.ids, self.decisions.judges.tolist(), strict=True))


def _load(path: Path) -> tuple[Provenance, dict[str, Any]]:
    if not path.is_file():
        refuse_selection(path.parent)
        raise PassbandError(
            f"{path.parent} holds no finished build: it has no {path.name}. `passband build` writes one."
        )
    try:
        document = orjson.loads(path.read_bytes())
        if isinstance(document, dict) and isinstance(version := document.get("schema_version"), int):
            refuse_newer(path, version, provenance.VERSION)
        return Provenance.model_validate(document), document
    except orjson.JSONDecodeError as error:
        cause = str(error)
    except ValidationError as error:
        cause = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:3])
    raise PassbandError(
        f"{path} is damaged ({cause}). Move it away and run the build again; no rollout is lost."
    )
