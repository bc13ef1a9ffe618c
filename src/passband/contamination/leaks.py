"""Finding eval items in a pool, and deciding what to remove."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache as remembered
from functools import cached_property

import numpy as np
import orjson
from numpy.typing import NDArray

from passband._support.files import sha256_of
from passband.contamination import cache, scorer
from passband.contamination.encoder import Embeddings, Encoder
from passband.contamination.evidence_matcher import match_on_evidence
from passband.contamination.exact_matches import Copies
from passband.contamination.leak_pairs import LeakPair
from passband.contamination.pair_scores import FINDING, NGRAM, Findings, PairTable, joined, table_of
from passband.contamination.plain_matcher import match_plainly
from passband.contamination.record import LAYERS, LeakRecord, SuiteLeaks
from passband.contamination.workers import ChunkMapper, over_rows
from passband.errors import PassbandError
from passband.recipe.matching import THRESHOLDS, Overlap
from passband.types import Prompt, Removal, Suite

NEAR_MISSES_LISTED = 20
"""Kept rows that a record lists."""


@dataclass(frozen=True, repr=False)
class Leaks:
    """Every row's scores against the suites, and what they mean under one setting."""

    prompts: Sequence[Prompt]
    suites: Sequence[Suite]
    settings: Overlap
    findings: Findings
    encoder: str
    encoder_revision: str | None = None

    def at(self, **thresholds: float) -> "Leaks":
        """The result under other thresholds, from the same scores."""
        if others := thresholds.keys() - THRESHOLDS:
            raise PassbandError(
                f"{min(others)} needs a new run. Only {', '.join(THRESHOLDS)} can change here."
            )
        settings = {name: getattr(self.settings, name) for name in Overlap.model_fields}
        return replace(self, settings=Overlap.of(**settings | thresholds))

    @cached_property
    def removed(self) -> dict[int, Removal]:
        """By position. A row is credited to the first layer that removes it, and to its best item there."""
        removal = remembered(self._removal)
        return {row: removal(item, layer, score) for row, item, layer, score in self._credited.tolist()}

    def nearest_kept(self, count: int = NEAR_MISSES_LISTED, gone: Collection[int] = ()) -> list[LeakPair]:
        """The rows that came closest to being removed, closest first, less any that are `gone`."""
        table = self.findings.table
        table = table[~np.isin(table["row"], [*self._hits["row"].tolist(), *gone])]
        gaps = self._thresholds[table["layer"]] - table["score"]
        return self._distinct(_first_per_row(table[gaps.argsort(kind="stable")]), count)

    def weakest(self, count: int) -> list[LeakPair]:
        """Up to `count` removed variants and as many copies, each from the lowest score."""
        credited = self._credited[self._credited["score"].argsort(kind="stable")]
        copies = np.isin(credited["row"], self._copy_rows)
        return self._distinct(credited[~copies], count) + self._distinct(credited[copies], count)

    def count_copies(self) -> int:
        """The removed rows that hold a whole item."""
        return len(self._copy_rows)

    @cached_property
    def record(self) -> LeakRecord:
        reasons = [removal.reason for removal in self.removed.values()]
        suites, start, hits = [], 0, self._hits
        for suite in self.suites:
            size = len(suite.items)
            ours = (start <= hits["item"]) & (hits["item"] < start + size)
            copies, answered = (hits[ours & (self._kinds == kind)] for kind in ("copy", "same_answer"))
            suites.append(
                SuiteLeaks(
                    name=suite.origin.name,
                    items=size,
                    leaked=len(np.unique(hits["item"][ours])),
                    removed=len(np.unique(hits["row"][ours])),
                    copied=len(np.unique(copies["item"])),
                    copies=len(np.unique(copies["row"])),
                    same_answer=len(np.setdiff1d(answered["row"], copies["row"])),
                )
            )
            start += size
        return LeakRecord(
            method=self.settings.matcher,
            thresholds=dict(zip(LAYERS[2:], self._thresholds[2:].tolist(), strict=True)),
            scorer=sha256_of(scorer.PATH) if self.settings.matcher == "evidence" else None,
            encoder=self.encoder,
            encoder_revision=self.encoder_revision,
            rows=len(self.prompts),
            embedded=self.findings.embedded,
            removals={layer: reasons.count(layer) for layer in LAYERS},
            suites=suites,
            nearest_kept=[pair.near_miss() for pair in self.nearest_kept()],
        )

    @cached_property
    def _thresholds(self) -> NDArray[np.float64]:
        """By layer."""
        if self.settings.matcher == "plain":
            return np.array([0, 0, self.settings.ngram_threshold, self.settings.cosine_threshold])
        return np.array([0, 0, self.settings.leak_threshold, self.settings.leak_threshold])

    @cached_property
    def _hits(self) -> PairTable:
        table = self.findings.table
        hits: PairTable = table[table["score"] >= self._thresholds[table["layer"]]]
        return hits

    @cached_property
    def _credited(self) -> PairTable:
        hits = self._hits
        return np.sort(_first_per_row(hits[np.lexsort((hits["item"], -hits["score"], hits["layer"]))]))

    @cached_property
    def _kinds(self) -> NDArray[np.str_]:
        """For each hit."""
        return np.array(
            ["copy" if hit[2] < NGRAM else self._pair(*hit).kind for hit in self._hits.tolist()], str
        )

    @cached_property
    def _copy_rows(self) -> NDArray[np.int64]:
        return np.unique(self._hits["row"][self._kinds == "copy"])

    def _pair(self, row: int, number: int, layer: int, score: float) -> LeakPair:
        return LeakPair(self.prompts[row], *self._items[number], LAYERS[layer], score)

    def _distinct(self, table: PairTable, count: int) -> list[LeakPair]:
        """The first pairs of a table, with one for each text of the pool."""
        pairs: dict[str, LeakPair] = {}
        for finding in table:
            if len(pairs) >= count:
                break
            pair = self._pair(*finding.item())
            pairs.setdefault(pair.row.text, pair)
        return list(pairs.values())

    @cached_property
    def _items(self) -> list[tuple[str, Prompt]]:
        return [(suite.origin.name, item) for suite in self.suites for item in suite.items]

    def _removal(self, number: int, layer: int, score: float) -> Removal:
        suite, item = self._items[number]
        match = {"suite": suite, "id": item.id, "layer": LAYERS[layer], "score": round(score, 4)}
        return Removal(LAYERS[layer], f"matches item {item.id} of {suite}", match | {"prompt": item.prompt})


def find_leaks(
    prompts: Sequence[Prompt],
    suites: Sequence[Suite],
    settings: Overlap,
    *,
    encoder: Encoder | None = None,
    mapper: ChunkMapper | None = None,
) -> Leaks:
    """Score every prompt against the suites. `encoder` takes the place of the one that `settings` names."""
    items = _items_of(suites)
    embeddings = Embeddings(settings.encoder if encoder is None else encoder)
    if not items or not len(prompts):
        return Leaks(prompts, suites, settings, Findings(table_of([]), 0), embeddings.name)

    results = cache.results()
    key = cache.key_of([settings.matcher, embeddings.name], prompts, *(suite.items for suite in suites))
    if stored := results.get([key]).get(key):
        head, _, body = stored.partition(b"\n")
        embedded, revision = orjson.loads(head)
        if not embedded or revision == embeddings.revision:
            findings = Findings(np.frombuffer(body, FINDING), embedded)
            return Leaks(prompts, suites, settings, findings, embeddings.name, revision)

    if settings.matcher == "plain":
        findings = match_plainly(prompts, items, [len(suite.items) for suite in suites], embeddings, mapper)
    else:
        findings = match_on_evidence(prompts, items, embeddings, mapper)
    revision = embeddings.revision if findings.embedded else None
    if revision or not findings.embedded:
        results.put({key: orjson.dumps([findings.embedded, revision]) + b"\n" + findings.table.tobytes()})
    return Leaks(prompts, suites, settings, findings, embeddings.name, revision)


def copies_of(prompts: Sequence[Prompt], suites: Sequence[Suite]) -> dict[int, Removal]:
    """The exact and normalized layers alone, computed afresh."""
    table = joined(over_rows(Copies(_items_of(suites)), prompts, None))
    return Leaks(prompts, suites, Overlap(), Findings(table, 0), "").removed


def _items_of(suites: Sequence[Suite]) -> list[Prompt]:
    for suite in suites:
        if not len(suite.items):
            raise PassbandError(f"The suite {suite.origin.name} is empty, so it would keep nothing out.")
    return [item for suite in suites for item in suite.items]


def _first_per_row(table: PairTable) -> PairTable:
    return table[np.sort(np.unique(table["row"], return_index=True)[1])]
