"""Writing a bucket of a build for a trainer."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from passband.errors import PassbandError
from passband.export.trainers import TRAINERS, Run
from passband.files import replacing, write_jsonl
from passband.recipe import Recipe, Sampling, Verifying
from passband.recipe.verifying import BUILT_IN
from passband.records.folder import HISTORY, Folder, file_of
from passband.records.provenance import Provenance
from passband.records.rows import prompt_of
from passband.types import BUCKETS, Bucket, as_messages

_OWN_FILES = {*map(file_of, BUCKETS), "provenance.json"}
# A chat template's own text: a default system prompt, and the markers around each message.
_TEMPLATE_TOKENS, _MESSAGE_TOKENS = 128, 16


@dataclass(frozen=True)
class Exported:
    """A file for a trainer."""

    path: Path
    rows: int
    settings: str
    """The trainer's options that make training sample and score as the build did."""


def export(
    folder: str | os.PathLike[str],
    *,
    format: str,
    out: str | os.PathLike[str],
    bucket: Bucket = "prompts",
) -> Exported:
    """Write a build's training set, or another bucket, in its order, for `trl`, `verl` or `openrlhf`."""
    if format not in TRAINERS:
        raise PassbandError(f"There is no format {format!r}. Choose one of {', '.join(TRAINERS)}.")
    trainer, build, path = TRAINERS[format], Folder(folder), Path(out).expanduser().absolute()
    _check_target(path, build.provenance)
    if path.suffix.lower() not in trainer.suffixes:
        raise PassbandError(f"{format} reads {' or '.join(trainer.suffixes)}. End --out with that suffix.")
    count = _checked_rows(build, bucket)
    recipe, longest = build.provenance.recipe, 0
    verifying = _only(Verifying, recipe).model_dump_json(exclude={"verifier"}, exclude_defaults=True)
    own_code = any(row.get("verifier", "math") not in BUILT_IN for row in build.rows(bucket))

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal longest
        for position, prompt in enumerate(map(prompt_of, build.rows(bucket))):
            messages = as_messages(prompt.prompt)
            # A token is at least one byte, whichever tokenizer the trainer uses.
            longest = max(longest, sum(len(m["content"].encode()) + _MESSAGE_TOKENS for m in messages))
            judging = {"verifier": prompt.verifier or "", "verifying": verifying}
            if own_code:
                judging["columns"] = orjson.dumps(prompt.columns).decode()
            # A trainer applies no chat template to a bare string.
            yield trainer.row(
                replace(prompt, prompt=messages) if recipe.api == "chat" else prompt, judging, position
            )

    (_write_parquet if path.suffix.lower() == ".parquet" else write_jsonl)(path, rows())
    context, sampling = build.provenance.policy.context.value, _only(Sampling, recipe)
    prompt_tokens = longest + _TEMPLATE_TOKENS
    if context:
        prompt_tokens = min(prompt_tokens, max(context - (sampling.max_tokens or context // 2), 1))
    return Exported(path, count, "\n".join(trainer.settings(Run(path, sampling, context, prompt_tokens))))


def _only(group: Any, recipe: Recipe) -> Any:
    return group(**{name: getattr(recipe, name) for name in group.model_fields})


def _check_target(path: Path, provenance: Provenance) -> None:
    target = path.resolve()
    if target.is_dir():
        raise PassbandError(f"{path} is a folder. Give --out the name of a file.")
    in_build = (target.parent / "provenance.json").exists() or (target.parent / "ledger.sqlite").exists()
    if in_build and (target.name.lower() in _OWN_FILES or target.parent.parent.name == HISTORY):
        raise PassbandError(
            f"{path} belongs to a build, and export would overwrite it. Choose another --out."
        )
    for source in (*provenance.sources, *provenance.suites):
        if source.location and target.is_relative_to(Path(source.location).resolve()):
            raise PassbandError(
                f"Writing {path} would change the source {source.name}. Choose another --out."
            )


def _checked_rows(build: Folder, bucket: Bucket) -> int:
    if bucket not in BUCKETS[:-1]:
        cause = "holds eval items and unusable rows" if bucket == "removed" else "is not a bucket"
        raise PassbandError(f"{bucket!r} {cause}. Choose --bucket from {', '.join(BUCKETS[:-1])}.")
    if not build.intact(bucket):
        raise PassbandError(
            f"{build.path / file_of(bucket)} no longer matches the hash in its provenance. "
            "`passband audit` says what differs; running the build again restores the file."
        )
    output = build.provenance.outputs.get(file_of(bucket))
    if not output or not output.rows:
        raise PassbandError(f"{build.path} has no rows in {bucket}, so there is nothing to export.")
    return output.rows


def _write_parquet(path: Path, rows: Iterator[dict[str, Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # No value is null or an empty list, so the first rows give the whole file's types.
    tables = map(pa.Table.from_pylist, iter(lambda: list(islice(rows, 4096)), []))
    first = next(tables)
    with replacing(path) as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
