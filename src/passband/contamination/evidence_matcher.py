"""The evidence matcher: retrieve a few items for each row, score each pair, and embed the doubtful ones."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Floats
from passband.contamination.candidates import Candidates, Translations
from passband.contamination.corpus import Corpus, sample_of
from passband.contamination.encoder import Embeddings
from passband.contamination.evidence import (
    LeakEvidence,
    PairComparison,
    compare,
    is_relettered,
    likeness,
    offers_other_options,
)
from passband.contamination.exact_matches import Copies, questions_of
from passband.contamination.pair_scores import EMBEDDING, NGRAM, Findings, PairTable, joined, table_of
from passband.contamination.passages import Passage, passage_of
from passband.contamination.questions import ClosingQuestions, QuestionEvidence, QuestionPair, as_questions
from passband.contamination.scorer import fitted_scorer, look_of, probability
from passband.contamination.workers import ChunkMapper, MatchedRow, over_rows, uncollected
from passband.types import Prompt, as_text

DOUBTFUL_SCORES = (0.05, 0.8)
"""A row whose best score from the words is in this range goes to the encoder. Set by judgement."""

NO_GOLD_LOG_ODDS = 0.7
"""Halves the odds of a pair that golds neither confirm nor refute. The scorer's bias is set on pairs with golds and
without, and those without hold more of the look-alikes. Functions have a bias of their own. Set after seeing the
totals of the benchmark's column without golds."""

TEMPLATE_VARIANT_FACTOR = 0.1
"""Scales the score of a row that fills an item's generic template differently. Set by judgement."""

RELETTERED_SCORE = 0.95
"""The score of a row that is a long item with other numbers or letters. Set by judgement, below that of a copy."""

MIN_LIKENESS = 0.32
"""A pair with less `likeness` than this is not compared, and scores next to nothing. Set by judgement."""

_MAX_PENDING_CHUNKS = 4
_EMBEDDED_CHARACTERS = 320
"""Characters that the encoder reads. Its time grows with them, and the start tells it enough. Set by judgement."""


class DoubtfulPair(NamedTuple):
    """A pair that the words leave open, and the parts of its texts that were compared."""

    row: int
    item: int
    log_odds: float
    evidence: LeakEvidence
    row_text: str
    item_text: str


class Doubts(NamedTuple):
    """What a chunk leaves to the encoder."""

    pairs: list[DoubtfulPair]
    questions: dict[int, tuple[int, QuestionPair]]
    """By row: the item that it is likeliest to reword."""


class Weighed(NamedTuple):
    compared: list[tuple[int, int, PairComparison]]
    """The pairs of row and item that need a score."""
    found: list[tuple[int, int, int, float]]
    """Findings for those that need none."""
    questions: dict[int, tuple[int, QuestionPair]]


class EvidenceMatcher:
    """Scores a chunk of rows on all but embeddings. It is pure, so that workers can share out the chunks."""

    @uncollected()
    def __init__(self, prompts: Sequence[Prompt], items: Sequence[Prompt]) -> None:
        texts = questions_of(items)
        passages = [Passage(text, item.gold) for text, item in zip(texts, items, strict=True)]
        self.corpus = Corpus(sample_of(prompts), passages)
        self.copies = Copies(items)
        self.candidates = Candidates(passages, self.corpus)
        self.closing_questions = ClosingQuestions(texts, passages, self.corpus)
        self.translations = Translations(passages, self.corpus)

    @uncollected()
    def __call__(self, chunk: list[MatchedRow]) -> tuple[PairTable, Doubts]:
        rows = [passage_of(as_text(content), gold) for content, gold in chunk]
        copies = self.copies(chunk)
        compared, found, questions = self.weigh(rows)
        translated = list(self.translations(rows))
        scores = probability(fitted_scorer().translation([echoes for _, _, echoes in translated]))
        found += [(row, item, NGRAM, score) for (row, item, _), score in zip(translated, scores, strict=True)]

        log_odds = fitted_scorer().words([comparison.evidence for _, _, comparison in compared])
        log_odds -= [
            NO_GOLD_LOG_ODDS * (not c.evidence.equal_gold and not c.evidence.described)
            for _, _, c in compared
        ]
        scores = probability(log_odds) * [
            TEMPLATE_VARIANT_FACTOR if each.variant else 1 for _, _, each in compared
        ]
        settled = {
            *copies["row"].tolist(),
            *(row for row, _, _, score in found if score >= DOUBTFUL_SCORES[1]),
        }
        doubts = []
        for at in np.argsort(-scores, kind="stable").tolist():
            row, item, comparison = compared[at]
            if row not in settled and not comparison.variant and is_doubtful(scores[at], comparison.evidence):
                doubts.append(DoubtfulPair(row, item, log_odds[at], comparison.evidence, *comparison.texts))
            else:
                found.append((row, item, NGRAM, scores[at]))
            if not comparison.variant:
                settled.add(row)
        table = joined([(0, copies), (0, table_of(found))])
        for row in table["row"][table["score"] >= DOUBTFUL_SCORES[1]].tolist():
            questions.pop(row, None)
        return table, Doubts(doubts, questions)

    def weigh(self, rows: Sequence[Passage]) -> Weighed:
        compared, found, questions = weighed = Weighed([], [], {})
        alike_questions = list(self.closing_questions(rows))
        for row, item, lead in self.candidates(rows):
            passage, target = rows[row], self.candidates.targets[item]
            # Questions on one topic share their options, so those count through the golds and not as text.
            if target.stem and not passage.holds(target.passage):
                passage, target = passage.stem or passage, target.stem
            if pair := as_questions(passage, target, self.corpus, lead):
                alike_questions.append((row, item, pair))
            alike = likeness(passage, target, self.corpus)
            if alike < MIN_LIKENESS:
                found.append((row, item, NGRAM, alike / 1000))
            elif (
                alike > 0.999 and passage.holds(target.passage) and not offers_other_options(passage, target)
            ):
                found.append((row, item, NGRAM, 1.0))
            elif is_relettered(passage, target, self.corpus):
                found.append((row, item, NGRAM, RELETTERED_SCORE))
            else:
                compared.append((row, item, compare(passage, target, self.corpus, lead)))
        for row, item, pair in sorted(alike_questions, key=lambda each: (each[2].topic_share, -each[1])):
            questions[row] = item, pair
        return weighed


def is_doubtful(score: float, evidence: LeakEvidence) -> bool:
    # A docstring says little, so its words can all but miss a rewrite.
    return (
        (DOUBTFUL_SCORES[0] / 8 if evidence.described else DOUBTFUL_SCORES[0]) <= score < DOUBTFUL_SCORES[1]
    )


def match_on_evidence(
    prompts: Sequence[Prompt], items: Sequence[Prompt], embeddings: Embeddings, mapper: ChunkMapper | None
) -> Findings:
    parts = []
    looks: list[tuple[int, Future[PairTable]]] = []
    # The encoder frees the interpreter, so it looks at one chunk's doubts while the next chunks are weighed.
    with ThreadPoolExecutor(1) as encoder:
        for start, (table, doubts) in over_rows(EvidenceMatcher(prompts, items), prompts, mapper):
            parts.append((start, table))
            looks.append((start, encoder.submit(_second_look, doubts, embeddings)))
            if len(looks) > _MAX_PENDING_CHUNKS:
                looks[-_MAX_PENDING_CHUNKS - 1][1].result()
    table = joined([*parts, *((start, look.result()) for start, look in looks)])
    table["score"] = table["score"].round(6)
    return Findings(table, len(np.unique(table["row"][table["layer"] == EMBEDDING])))


def _second_look(doubts: Doubts, embeddings: Embeddings) -> PairTable:
    questions = read_questions(doubts.questions, embeddings)
    scores = probability(fitted_scorer().question([evidence for _, _, evidence in questions]))
    reworded = (
        (row, item, EMBEDDING, score) for (row, item, _), score in zip(questions, scores, strict=True)
    )
    return np.concatenate([_rescored(doubts.pairs, embeddings), table_of(reworded)])


def read_questions(
    questions: Mapping[int, tuple[int, QuestionPair]], embeddings: Embeddings
) -> list[tuple[int, int, QuestionEvidence]]:
    """Row, item and the evidence with its cosine, for the pairs that the encoder can read."""
    readable = [
        (row, item, pair)
        for row, (item, pair) in questions.items()
        if embeddings.can_read(pair.row_text) and embeddings.can_read(pair.item_text)
    ]
    cosines = cosines_of([p.row_text for *_, p in readable], [p.item_text for *_, p in readable], embeddings)
    return [
        (row, item, pair.evidence._replace(cosine=cosine))
        for (row, item, pair), cosine in zip(readable, cosines, strict=True)
    ]


def _rescored(doubts: list[DoubtfulPair], embeddings: Embeddings) -> PairTable:
    readable = [d for d in doubts if embeddings.can_read(d.row_text) and embeddings.can_read(d.item_text)]
    cosines = cosines_of([d.row_text for d in readable], [d.item_text for d in readable], embeddings)
    again = {
        d: fitted_scorer().look_again(look_of(d.log_odds, cosine, d.evidence))
        for d, cosine in zip(readable, cosines, strict=True)
    }
    table = table_of(
        (d.row, d.item, EMBEDDING if d in again else NGRAM, again.get(d, d.log_odds)) for d in doubts
    )
    table["score"] = probability(table["score"])
    return table


def cosines_of(rows: list[str], items: list[str], embeddings: Embeddings) -> Floats:
    """(c - b) / (1 - b) for each pair's cosine c, where b is the encoder's mean for unrelated texts.

    Encoders differ most in b (0.05 for MiniLM, 0.75 for E5), so this lets one fitted scorer serve them all.
    """
    if not rows:
        return np.zeros(0)
    texts = [text[:_EMBEDDED_CHARACTERS] for text in (*rows, *items, *_UNRELATED)]
    ours, theirs, unrelated = np.split(embeddings(texts), [len(rows), 2 * len(rows)])
    base = min(0.999, (unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)].mean())
    return np.asarray(((ours * theirs).sum(axis=1) - base) / (1 - base))


_UNRELATED = (
    "A baker fills 6 trays with 14 rolls each. How many rolls is that?",
    "Which organ of the body makes insulin?",
    "Write a function that reverses a linked list.",
    "Find the radius of the circle inscribed in the triangle.",
    "In what year was the treaty signed, and by whom?",
)
