"""Decontamination and deduplication on their own, with no policy and no golds."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import orjson

from passband._support.files import json_line, replacing
from passband._support.wording import counted
from passband.cluster import joined
from passband.contamination import Duplicates, Encoder, LeakRecord, Leaks, find_leaks
from passband.contamination.leak_pairs import LeakPair, QuotedNearMiss
from passband.contamination.record import LAYERS, SuiteLeaks
from passband.errors import PassbandError
from passband.pools import Pool, SourceLike, as_sources, read_pools, read_suites, screen
from passband.pools.formats import SUFFIXES, split_name
from passband.recipe import Reading
from passband.recipe.keywords import DecontaminateKeywords
from passband.recipe.matching import Overlap
from passband.recipe.signatures import takes
from passband.records.publishing import LEAK_PAGE, locked
from passband.records.rows import row_of
from passband.reporting.leak_page import write_leak_page
from passband.types import Origin, Prompt, Removal

KEPT, REMOVED, REPORT = "kept.jsonl", "removed.jsonl", "decontamination.json"
VERSION = 2

_BARE_PATH = re.compile(r"[~./]*[A-Za-z][\w./-]*", re.ASCII)


class Decontaminating(Reading, Overlap):
    """The settings that this stage takes."""


@dataclass(frozen=True, repr=False)
class Decontaminated:
    """What `decontaminate` returns. Printing it gives a summary."""

    pool: Pool
    leaks: Leaks
    duplicates: Duplicates | None

    @cached_property
    def kept(self) -> list[dict[str, Any]]:
        """The rows of kept.jsonl, in the pools' order."""
        return [row for row, kept in self._rows() if kept]

    @cached_property
    def removed(self) -> list[dict[str, Any]]:
        """The rows of removed.jsonl, with `reason` and `match`."""
        return [row for row, kept in self._rows() if not kept]

    @cached_property
    def removals(self) -> dict[int, Removal]:
        """By position in the pools, for filtering a dataset of your own."""
        blank = {at: screen(prompt) for at, prompt in enumerate(self.pool) if not prompt.text.strip()}
        removals = {at: removal for at, removal in blank.items() if removal} | self.leaks.removed
        return removals | (self.duplicates.removed(_same_gold, removals) if self.duplicates else {})

    @cached_property
    def nearest_kept(self) -> list[QuotedNearMiss]:
        """The kept rows that came closest to an eval item, with the text of both."""
        return [pair.quoted() for pair in self._nearest]

    @cached_property
    def _nearest(self) -> list[LeakPair]:
        return self.leaks.nearest_kept(gone=self.removals)

    @property
    def suites(self) -> list[SuiteLeaks]:
        """For each suite, how many of its items leaked."""
        return self.leaks.record.suites

    @property
    def record(self) -> LeakRecord:
        """What decontamination.json says. It holds no eval text."""
        return self.leaks.record.model_copy(update={"nearest_kept": [p.near_miss() for p in self._nearest]})

    @property
    def counts(self) -> dict[str, int]:
        """Rows kept, and rows removed for each reason."""
        reasons = Counter(removal.reason for removal in self.removals.values())
        return {"kept": len(self.pool) - len(self.removals), **dict.fromkeys(LAYERS, 0), **reasons}

    def at(self, leak_threshold: float | None = None, **thresholds: float) -> "Decontaminated":
        """A stricter or looser result from the same scores. Lower thresholds remove more."""
        if leak_threshold is not None:
            thresholds["leak_threshold"] = leak_threshold
        return replace(self, leaks=self.leaks.at(**thresholds))

    def write(self, out: str | os.PathLike[str]) -> None:
        """Write kept.jsonl, removed.jsonl, decontamination.json and the leak pairs, over an earlier run's."""
        folder = Path(out).expanduser()
        suites = [suite.origin for suite in self.leaks.suites]
        _check_folder(folder, [*self.pool.origins, *suites])
        report = {"version": VERSION, "pools": self.pool.origins, "eval": suites, "counts": self.counts}
        with (
            locked(folder),
            replacing(folder / REPORT) as summary,
            replacing(folder / KEPT) as kept,
            replacing(folder / REMOVED) as removed,
        ):
            self.pool.images.copy((prompt.prompt for prompt in self.pool), folder)
            for row, is_kept in self._rows():
                (kept if is_kept else removed).write(json_line(row))
            options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
            summary.write(orjson.dumps(report | self.record.model_dump(), option=options))
            if suites:
                write_leak_page(self.leaks, self._nearest, folder)
            else:
                (folder / LEAK_PAGE).unlink(missing_ok=True)

    def _rows(self) -> Iterator[tuple[dict[str, Any], bool]]:
        for position, prompt in enumerate(self.pool):
            if why := self.removals.get(position):
                yield _row_of(prompt, reason=why.reason, detail=why.detail, match=why.match), False
            else:
                yield _row_of(prompt), True

    def __repr__(self) -> str:
        counts = self.counts
        kept = counts.pop("kept")
        lines = [f"{'read':<20}{len(self.pool):>9,}"]
        lines += [f"  {reason.replace('_', ' '):<18}{count:>9,}" for reason, count in counts.items()]
        lines += [f"{'kept':<20}{kept:>9,}", ""]
        lines += [*map(_found_in, self.suites)] or ["No eval suite was given, so no leak was looked for."]
        if self._nearest:
            lines += ["", "Kept, but closest to an eval item:"]
        # A summary ends up in public logs, so it quotes neither text.
        for near in self.record.nearest_kept[:3]:
            limit = self.record.thresholds[near.layer]
            lines.append(
                f"  row {near.id} and item {near.item} of {near.suite}: {near.score:.2f}, under {limit:g}"
            )
        # A pool's control characters must not reach the terminal.
        return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def _found_in(suite: SuiteLeaks) -> str:
    """Copies are counted apart from variants, most of which give no answer away."""
    copies = suite.copies or 0
    text = f"{suite.name}: {suite.copied or 0:,} of {suite.items:,} items copied"
    text += f", in {counted(copies, 'row')}" * bool(copies)
    if variants := suite.removed - copies:
        text += f". Removed as variants: {counted(variants, 'row')}, {suite.same_answer or 0:,} with the item's gold"
    return text


@takes(Decontaminating)
def decontaminate(
    pool: SourceLike,
    eval: SourceLike = None,
    out: str | os.PathLike[str] | None = None,
    *,
    encoder: str | os.PathLike[str] | Encoder | None = None,
    keep_duplicates: bool = False,
    no_eval: bool = False,
    ray: str | None = None,
    **settings: Unpack[DecontaminateKeywords],
) -> Decontaminated:
    """Remove eval items, and then duplicates, from a pool. The result has the `kept` and the `removed` rows.

    `pool` and `eval` each take one or a list of what `build` takes, or a list of prompts as strings. With `out`, the
    result is also written to that folder. `ray` is a cluster's address.
    """
    if isinstance(encoder, str | os.PathLike):
        recipe, encoder = Decontaminating.of(encoder=os.fspath(encoder), **settings), None
    else:
        recipe = Decontaminating.of(**settings)
    sources = _sources(eval)
    if bool(sources) == no_eval:
        raise PassbandError(
            "--no-eval contradicts --eval. Leave one of them out."
            if no_eval
            else "No eval suite was given. Name one with --eval, or pass --no-eval to remove only duplicates."
        )
    suites = read_suites(sources, recipe)
    prompts = read_pools(_sources(pool), recipe, need_gold=False)
    if out is not None:
        _check_folder(Path(out).expanduser(), [*prompts.origins, *(suite.origin for suite in suites)])
    with joined(ray) as cluster:
        mapper = cluster.map if cluster else None
        duplicates = None if keep_duplicates else Duplicates(prompts, mapper)
        mapper = duplicates.alongside if duplicates else mapper
        leaks = find_leaks(prompts, suites, recipe, encoder=encoder, mapper=mapper)
        if duplicates:
            duplicates.search()  # while the cluster is still there
    result = Decontaminated(prompts, leaks, duplicates)
    if out is not None:
        result.write(out)
    return result


def _sources(value: SourceLike) -> list[SourceLike]:
    """A list of strings holds paths if any looks like one, so that a mistyped path is never taken for a prompt."""
    if isinstance(value, list | tuple) and value and all(isinstance(each, str) for each in value):
        return (
            list(value)
            if any(map(_names_a_source, value)) or all(map(_BARE_PATH.fullmatch, value))
            else [value]
        )
    return as_sources(value)


def _names_a_source(text: str) -> bool:
    path = text.partition("::")[0]
    if "\n" in path or not path.strip(" ."):
        return False
    # Unlike `Path.exists`, this takes a text of any length.
    return path.startswith("hf:") or split_name(Path(path))[1] in SUFFIXES or os.path.exists(path)  # noqa: PTH110


def _check_folder(folder: Path, origins: list[Origin]) -> None:
    if folder.exists() and not folder.is_dir():
        raise PassbandError(f"{folder} is a file. --out names a folder, for {KEPT} and {REMOVED}.")
    if (folder / "provenance.json").exists() or (folder / "ledger.sqlite").exists():
        raise PassbandError(f"{folder} holds a build, whose {REMOVED} would be lost. Choose another --out.")
    ours = {folder.resolve(), *((folder / name).resolve() for name in (KEPT, REMOVED, REPORT))}
    for origin in origins:
        if origin.location and Path(origin.location).resolve() in ours:
            raise PassbandError(
                f"The result would be written over or into {origin.location}. Choose another --out."
            )


def _same_gold(first: Prompt, second: Prompt) -> bool:
    from passband.verifiers import same_answer

    return same_answer(first.gold, second.gold)


def _row_of(prompt: Prompt, **fields: Any) -> dict[str, Any]:
    """Unless a domain was asked for, the source's own `domain` column keeps its name, for a later build to read."""
    if prompt.domain == prompt.source:
        columns = dict(prompt.columns)
        prompt = replace(prompt, domain=columns.pop("domain", ""), columns=columns)
    return row_of(prompt, **fields)
