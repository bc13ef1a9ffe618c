"""A dataset card for the Hugging Face Hub, made from a build's provenance.

It is published, so it takes only the facts named here. None is a prompt, a location or an address.
"""

import glob
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml  # type: ignore[import-untyped]

from passband._support.files import replacing
from passband._support.wording import counted
from passband.errors import PassbandError
from passband.records.provenance import Provenance, SourceFacts

FILE = "README.md"
_MARK = "<!-- Written by passband export, which may write it again. -->"
_HUB_LICENSES = {
    *(
        "mit",
        "apache-2.0",
        "bsd-2-clause",
        "bsd-3-clause",
        "gpl-3.0",
        "odc-by",
        "odbl",
        "cc0-1.0",
        "cc-by-4.0",
    ),
    *(
        "cc-by-sa-4.0",
        "cc-by-nc-4.0",
        "cc-by-nc-sa-4.0",
        "cc-by-nd-4.0",
        "cc-by-nc-nd-4.0",
        "unlicense",
        "unknown",
    ),
}
"""The Hub refuses a card whose `license` it does not know. Any other is given as `other`, and named in the text."""
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")
_ROWS: dict[str, str] = {
    "prompts": "the prompts whose pass rate was in the band",
    "always_solved": "the prompts that every rollout solved",
    "never_solved": "the prompts that no rollout solved",
    "reserve": "the prompts that were held in reserve: outside the band, not needed or not measured",
    "curriculum": "the prompts that a curriculum draws from, in the band or not",
    "selection": "a selection from the measured prompts",
}
_URL = re.compile(r"(?<![a-z0-9+.-])[a-z0-9+.-]+://\S*", re.IGNORECASE)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
_STARTS_A_PATH = re.compile(r"(?<!\w)(?:~|\.\.?|[A-Za-z]:)?[/\\]\S")


def check_place(data: Path) -> None:
    """The card goes beside the data, in a folder that is then uploaded."""
    card = data.with_name(FILE)
    if any((data.parent / name).exists() for name in ("provenance.json", "ledger.sqlite", "selection.json")):
        raise PassbandError(
            f"{data.parent} is a build's folder, which holds eval items and local paths. With --card, give --out a "
            "folder of its own."
        )
    if card.exists() and not (card.is_file() and _MARK.encode() in card.read_bytes()):
        raise PassbandError(f"The card would overwrite {card}. Give --out another folder, or move that file.")


def upload_command(data: Path) -> str:
    names = (f"--include {shlex.quote(glob.escape(name))}" for name in (FILE, data.name))
    return (
        f"hf upload YOUR-NAME/DATASET {shlex.quote(str(data.parent))} . --repo-type dataset {' '.join(names)}"
    )


def write_card(record: Provenance, data: Path, format: str, buckets: str | Sequence[str], rows: int) -> Path:
    card = _Card(record)
    licenses = {(source.license.value or "unknown").lower() for source in record.sources}
    header = {
        "pretty_name": card.public(record.name.value),
        "license": licenses.pop() if len(licenses) == 1 and licenses <= _HUB_LICENSES else "other",
        "task_categories": ["text-generation"],
        "tags": ["passband", format if format in ("sft", "dpo") else "reinforcement-learning"],
        "size_categories": [_SIZES[min(max(len(str(rows)) - 3, 0), len(_SIZES) - 1)]],
        "configs": [
            {"config_name": "default", "data_files": [{"split": "train", "path": glob.escape(data.name)}]}
        ],
    }
    kinds = {
        "sft": ("solved rollout", "written by the model below for"),
        "dpo": ("pair", "of a better and a worse rollout of the model below, for"),
    }
    noun, relation = kinds.get(format, ("row", f"in the format of {format}:"))
    which = "; ".join(_ROWS[name] for name in ([buckets] if isinstance(buckets, str) else buckets))
    lines = [
        f"# {card.quoted(record.name.value)}",
        f"{counted(rows, noun)} {relation} {which}.",
        *card.sections(),
        _MARK,
    ]
    front = yaml.safe_dump(header, sort_keys=False, allow_unicode=True, width=2**20)
    with replacing(path := data.with_name(FILE)) as file:
        file.write(("---\n" + front + "---\n\n" + "\n\n".join(lines) + "\n").encode())
    return path


class _Card:
    def __init__(self, record: Provenance) -> None:
        self._record = record
        urls = (*record.recipe.endpoint, record.recipe.judge_endpoint or "")
        hosts = sorted(filter(None, {urlsplit(url).hostname for url in urls}), key=len, reverse=True)
        self._hosts = [
            re.compile(rf"(?<![\w.]){re.escape(host)}(:\d+)?(?!\w)", re.IGNORECASE) for host in hosts
        ]

    def public(self, value: Any) -> str:
        """A user's text on one line, without addresses, and with only the last part of a path."""
        text = _URL.sub("[address]", "".join(c for c in " ".join(str(value).split()) if c.isprintable()))
        if path := _STARTS_A_PATH.search(text):  # It may hold spaces, and follow a host's name.
            before = re.sub(r"\S*$", "", text[: path.start()])
            text = before + re.split(r"[/\\]", text[path.start() :].rstrip("/\\"))[-1]
        words = (
            w if _HUB_NAME.fullmatch(w) or w.count("/") < 2 else w.rpartition("/")[2] for w in text.split()
        )
        text = " ".join(words)
        for host in self._hosts:
            text = host.sub("[host]", text)
        return text

    def quoted(self, value: Any) -> str:
        """As a code span, in which Markdown reads nothing."""
        text = self.public(value)
        fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
        return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"

    def sections(self) -> Iterator[str]:
        parts = {
            "Sources": self._sources(),
            "Measurement": self._measurement(),
            "Decontamination": self._leaks(),
        }
        for title, items in parts.items():
            yield f"## {title}"
            yield "\n".join(f"- {item}" for item in items)
        yield "## Limits"
        yield (
            "A pass rate holds for this model with these settings. The rewards come from an automatic check, and "
            "the reference answers are the sources' own unless corrected above. Each source's licence still applies."
        )

    def _named(self, source: SourceFacts) -> str:
        hub = (source.location or "").startswith("hf:")
        return self.quoted((source.location or "").removeprefix("hf:") if hub else source.name)

    def _sources(self) -> Iterator[str]:
        for source in self._record.sources:
            yield (
                f"{self._named(source)}: {counted(source.rows.value or 0, 'row')}, licence "
                f"{self.quoted(source.license.value or 'unknown')}, revision {self.quoted(source.revision.value)}"
            )
        if self._record.corrections:
            yield f"A review corrected or set aside {counted(len(self._record.corrections), 'row')}."

    def _measurement(self) -> Iterator[str]:
        record, counts, policy = self._record, self._record.counts, self._record.policy
        recipe, sampling = (
            record.recipe,
            ("temperature", "top_p", "top_k", "min_p", "repetition_penalty", "max_tokens"),
        )
        yield f"Model: {self.quoted(policy.model.value)}"
        yield f"Checkpoint: {self.quoted(policy.checkpoint.value)} ({policy.checkpoint.status})"
        yield "Sampling: " + ", ".join(f"`{name}={getattr(recipe, name)}`" for name in sampling)
        if record.environment:
            yield f"Environment: {self.quoted(record.environment.name)}"
        if names := (record.verifier.value or {}).get("names"):
            yield f"Verifiers: {', '.join(map(self.quoted, names))}"
        if recipe.judge_model:
            yield f"Judge: {self.quoted(recipe.judge_model)}. Its verdicts are model-labelled."
        yield f"Band: pass rates from {recipe.band[0]:g} to {recipe.band[1]:g}"
        yield (
            f"Rows: {counts.read:,} read, {counts.deduplicated:,} left after screening, decontamination and "
            f"deduplication, {counts.measured:,} measured, {counts.buckets['prompts']:,} kept"
        )
        yield f"Rollouts: {counts.rollouts:,}, of {counts.tokens:,} tokens"
        if record.imports:
            yield f"Files of rollouts imported, on the builder's word that they are this model's: {len(record.imports)}"
        version = self.quoted((record.packages.value or {}).get("passband"))
        yield f"Built with passband {version} on {record.finished.value:%Y-%m-%d}, with seed {recipe.seed}"

    def _leaks(self) -> Iterator[str]:
        record = self._record.decontamination.value
        if not record or not record.suites:
            yield "None: the rows were checked against no eval suite."
            return
        for suite in record.suites:
            removed = counted(suite.removed, "matching row")
            yield f"{self.quoted(suite.name)} ({counted(suite.items, 'item')}): {removed} removed"
