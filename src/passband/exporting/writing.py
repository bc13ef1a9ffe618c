"""Writing a bucket of a build for a trainer."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from passband._support.files import write_jsonl
from passband.curriculum import fixed_sets
from passband.curriculum.builds import filled_buckets, rows_with_faults
from passband.errors import PassbandError
from passband.exporting import card as cards
from passband.exporting.attachments import Attachments, bytes_beside_text
from passband.exporting.examples import EXAMPLE_FORMATS, Examples
from passband.exporting.nemo_gym import NEMO_GYM
from passband.exporting.slime import SLIME
from passband.exporting.trainers import TRAINERS, Run
from passband.recipe import Recipe, Sampling, Verifying
from passband.recipe.signatures import checks_keywords
from passband.recipe.training import Training
from passband.recipe.verifying import BUILT_IN
from passband.records import reviews
from passband.records.folder import ARCHIVE, Folder, file_of
from passband.records.provenance import Provenance
from passband.records.publishing import OUTPUTS
from passband.records.rows import prompt_of
from passband.records.selection import is_selection, open_set
from passband.types import USABLE, Bucket, Prompt, as_messages, text_of
from passband.verifiers import Judge
from passband.verifiers.rewards import MEASURED

_Stored = Callable[[], Iterator[dict[str, Any]]]

_TRAINERS = TRAINERS | {"slime": SLIME, "nemo-gym": NEMO_GYM}
_OWN_FILES = {*OUTPUTS, reviews.FILE}
# A chat template's own text: a default system prompt, and the markers around each message.
_TEMPLATE_TOKENS, _MESSAGE_TOKENS = 128, 16


@dataclass(frozen=True)
class Exported:
    """A file for a trainer."""

    path: Path
    rows: int
    settings: str
    """The trainer's options that make training sample and score as the build did."""
    card: Path | None = None
    """The dataset card, if one was asked for."""
    advice: str | None = None
    """For the training set: when it will run dry, and what to do instead."""


@checks_keywords
def export(
    folder: str | os.PathLike[str],
    *,
    format: str,
    out: str | os.PathLike[str],
    bucket: Bucket | Literal["curriculum"] | Sequence[Bucket] = "prompts",
    per_prompt: int | None = None,
    card: bool = False,
    steps: int | None = None,
    batch_size: int | None = None,
) -> Exported:
    """Write a build's training set, or another bucket, for a trainer. The result has the `settings` to train with.

    The formats `trl`, `verl`, `openrlhf`, `slime` and `nemo-gym` write the prompts. `sft` and `dpo` write stored
    rollouts, at most `per_prompt` for each prompt. `card` adds a dataset card. The bucket `curriculum` holds what
    `Curriculum.load` draws from, and a list of buckets what it draws from with those `buckets`. The planned `steps`
    and `batch_size` are as for `plan`, and change only the `advice`.
    """
    if format not in (formats := (*_TRAINERS, *EXAMPLE_FORMATS)):
        raise PassbandError(f"There is no format {format!r}. Choose one of {', '.join(formats)}.")
    if per_prompt is not None and (format in _TRAINERS or type(per_prompt) is not int or per_prompt < 1):
        raise PassbandError("--per-prompt takes a whole number from 1, and goes with --format sft or dpo.")
    run = {name: value for name, value in (("steps", steps), ("batch_size", batch_size)) if value is not None}
    fixed_set, planned = format in _TRAINERS and bucket == "prompts", Training.of(**run)
    if run and not fixed_set:
        raise PassbandError(
            "--steps and --batch-size ask how long the training set lasts. They do not go with another --bucket, "
            "or with --format sft or dpo."
        )
    path, suffixes = Path(out).expanduser().absolute(), _TRAINERS.get(format, _TRAINERS["trl"]).suffixes
    with open_set(folder) as build:
        _check_target(path, build.provenance)
        if path.suffix.lower() not in suffixes:
            raise PassbandError(f"{format} reads {' or '.join(suffixes)}. End --out with that suffix.")
        if card:
            cards.check_place(path)
        stored, count = _chosen(build, bucket)
        if format in _TRAINERS:
            settings = _write_prompts(build, stored, format, path, published=card)
            advice = fixed_sets.advice(count, planned.batch_size, planned.steps) if fixed_set else None
            exported = Exported(path, count, settings, advice=advice)
        else:
            examples = Examples(build, stored, format, per_prompt, path)
            _write(path, examples.rows, examples.attachments, uniform=True, published=card)
            exported = Exported(path, examples.count, "\n".join(examples.settings()))
    if not card:
        return exported
    chosen = "selection" if is_selection(folder) else bucket
    return replace(exported, card=cards.write_card(build.provenance, path, format, chosen, exported.rows))


def _write_prompts(build: Folder, stored: _Stored, format: str, path: Path, published: bool) -> str:
    """Returns the trainer's settings."""
    trainer = _TRAINERS[format]
    recipe = build.provenance.recipe
    attachments = Attachments()
    run, columns = _survey(build, stored, path, attachments)
    settings = _only(Verifying, recipe).model_copy(update={"thinking": run.thinking})
    if published and recipe.judge_endpoint:  # The address goes into the printed settings, not into the rows.
        settings = settings.model_copy(update={"judge_endpoint": None})
        run = replace(run, reward_keywords=run.reward_keywords | {"judge_endpoint": recipe.judge_endpoint})
    verifying = settings.model_dump_json(exclude={"verifier", "judge_api_key_env"}, exclude_defaults=True)
    if trainer.whole_prompts:
        attachments = Attachments()

    def limit_of(prompt: Prompt) -> dict[str, Any]:
        """With the limit, a reward function can tell that a completion was cut off."""
        limit = recipe.token_limit(prompt.max_tokens) or run.max_tokens or 0
        if run.shorter_limits:
            return {"max_tokens": limit, "own_limit": limit != (run.max_tokens or 0)}
        return {"max_tokens": limit} if limit else {}

    def rows() -> Iterator[dict[str, Any]]:
        for position, (prompt, measured) in enumerate(_prompts(build, stored)):
            if recipe.api == "chat":  # a trainer applies no chat template to a bare string
                prompt = replace(prompt, prompt=as_messages(prompt.prompt))
            judging = {f"source_{c}" if c in MEASURED else c: prompt.columns.get(c) for c in columns}
            judging |= {"verifier": prompt.verifier, "verifying": verifying, **limit_of(prompt), **measured}
            if run.environment:  # It reads a task's columns by the names that it was measured with.
                judging |= {name: prompt.columns.get(name) for name in MEASURED if name in columns}
            if trainer.whole_prompts:
                prompt = replace(prompt, prompt=build.images.inlined(prompt.prompt))
            row = trainer.row(prompt, judging, position)
            yield attachments.added(row, prompt, format, build.images, path) if attachments else row

    uniform = not columns and all(row.get("rollouts") for row in stored())
    _write(path, rows, attachments, uniform=uniform, published=published)
    return "\n".join(trainer.settings(run) + run.on_environment() + attachments.notes(format))


def _write(path: Path, rows: _Stored, attachments: Attachments, *, uniform: bool, published: bool) -> None:
    if path.suffix.lower() != ".parquet":
        if published and attachments.images:
            raise PassbandError(
                "JSON names images by their local paths. With --card, end --out with .parquet."
            )
        return write_jsonl(path, rows())
    from passband.exporting.parquet import write_nested_parquet, write_parquet

    if attachments:
        return write_nested_parquet(path, rows, images=attachments.images)
    return write_parquet(path, rows, uniform=uniform)


def _chosen(build: Folder, bucket: Bucket | Literal["curriculum"] | Sequence[Bucket]) -> tuple[_Stored, int]:
    """A function that reads the rows to export, and their number."""
    if isinstance(bucket, str) and bucket != "curriculum":
        name: Bucket = bucket
        return lambda: build.rows(name), _checked_rows(build, name)
    asked = None if isinstance(bucket, str) else bucket
    buckets = filled_buckets(build, asked)
    total = sum(_checked_rows(build, name) for name in buckets)
    unfit = {row["id"] for row, fault in rows_with_faults(build, asked) if fault}
    if len(unfit) == total:
        raise PassbandError(
            f"Every row in {' and '.join(buckets)} is unfit for training. `passband review` says why."
        )
    return lambda: (
        row for name in buckets for row in build.rows(name) if row["id"] not in unfit
    ), total - len(unfit)


def _prompts(build: Folder, stored: _Stored) -> Iterator[tuple[Prompt, dict[str, Any]]]:
    """Each prompt, naming the verifier that measured it, with its domain, pass rate and mean length."""
    record = build.provenance
    judge, for_all = Judge(), record.verifier_object or record.recipe.for_judging().verifier
    for row in stored():
        prompt = prompt_of(row)
        measured = {name: row.get(name) for name in MEASURED} | {"domain": prompt.domain}
        yield replace(prompt, verifier=for_all or judge.name_for(prompt)), measured


def _survey(build: Folder, stored: _Stored, path: Path, attachments: Attachments) -> tuple[Run, list[str]]:
    """What the trainer has to reproduce, and the source's columns that a user's verifier or environment may read."""
    longest, own_verifiers, judged, environment = 0, set(), False, build.provenance.environment
    columns: set[str] = set()
    limits: set[int | None] = set()
    for prompt, _ in _prompts(build, stored):
        limits.add(build.provenance.recipe.token_limit(prompt.max_tokens))
        # A token is at least one byte, whichever tokenizer the trainer uses.
        sizes = (len(text_of(message).encode()) + _MESSAGE_TOKENS for message in as_messages(prompt.prompt))
        longest = max(longest, sum(sizes) + bytes_beside_text(prompt))
        attachments.note(prompt)
        judged |= prompt.verifier == "judge"
        if prompt.verifier and prompt.verifier not in BUILT_IN:
            own_verifiers.add(prompt.verifier)
        if (environment and environment.stateful) or prompt.verifier in own_verifiers:
            columns.update(prompt.columns)
    context, sampling = build.provenance.policy.context.value, _only(Sampling, build.provenance.recipe)
    finite = sorted(filter(None, limits))
    sampling = sampling.limited_to(0 if None in limits else finite[-1])
    tokens = longest + _TEMPLATE_TOKENS
    if context:
        tokens = min(tokens, max(context - min(limit or context // 2 for limit in limits), 1))
    recipe, policy = build.provenance.recipe, build.provenance.policy
    keywords: dict[str, Any] = {"row_verifiers": sorted(own_verifiers)} if own_verifiers else {}
    if judged and recipe.judge_api_key_env:
        keywords |= recipe.model_dump(include={"judge_endpoint", "judge_api_key_env"})
    waits, thinking = judged or bool(own_verifiers), recipe.thinking or bool(policy.reasons)
    run = Run(path, sampling, context, tokens, keywords, waits, thinking, policy.bos, attachments.images)
    run = replace(
        run,
        environment=environment,
        shorter_limits=[limit for limit in finite if limit != sampling.max_tokens],
    )
    return run, sorted(columns - {"id", "prompt", "gold"})


def _only(group: Any, recipe: Recipe) -> Any:
    return group(**{name: getattr(recipe, name) for name in group.model_fields})


def _check_target(path: Path, provenance: Provenance) -> None:
    target = path.resolve()
    if target.is_dir():
        raise PassbandError(f"{path} is a folder. Give --out the name of a file.")
    in_build = (target.parent / "provenance.json").exists() or (target.parent / "ledger.sqlite").exists()
    if in_build and (target.name.lower() in _OWN_FILES or target.parent.parent.name == ARCHIVE):
        raise PassbandError(
            f"{path} belongs to a build, and export would overwrite it. Choose another --out."
        )
    for source in (*provenance.sources, *provenance.suites):
        if source.location and target.is_relative_to(Path(source.location).resolve()):
            raise PassbandError(
                f"Writing {path} would change the source {source.name}. Choose another --out."
            )


def _checked_rows(build: Folder, bucket: Bucket) -> int:
    if bucket not in USABLE:
        cause = "holds eval items and unusable rows" if bucket == "removed" else "is not a bucket"
        raise PassbandError(f"{bucket!r} {cause}. Choose --bucket from {', '.join(USABLE)}, curriculum.")
    if not build.intact(bucket):
        raise PassbandError(
            f"{build.path / file_of(bucket)} no longer matches the hash in its provenance. "
            "`passband audit` says what differs; running the build again restores the file."
        )
    output = build.provenance.outputs.get(file_of(bucket))
    if not output or not output.rows:
        raise PassbandError(f"{build.path} has no rows in {bucket}, so there is nothing to export.")
    return output.rows
