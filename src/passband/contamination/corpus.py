"""What is usual in a pool and its suites: how rare each term is, and which sentences frame many prompts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, filterfalse, pairwise
from math import log

from passband.contamination import lexicon
from passband.contamination.normalization import TokenCache, digest
from passband.contamination.passages import (
    NUMBER,
    TERMS,
    Passage,
    Sentence,
    is_instruction,
    is_short,
    template_of,
)
from passband.contamination.workers import uncollected
from passband.types import Prompt

SAMPLE_ROWS = 3000
"""Rows that the statistics are taken from. Set by judgement."""

PRIOR_ROWS = 100
"""The prior on a term's frequency counts for as much as this many rows. Set by judgement."""

_COMMON = {TERMS[word] for word in lexicon.COMMON}
CODE = {TERMS[word] for word in lexicon.CODE}


def sample_of(prompts: Sequence[Prompt]) -> Iterator[Passage]:
    """One row from each of up to `SAMPLE_ROWS` equal stretches of the pool. A repeated text counts once."""
    edges = sorted({len(prompts) * step // SAMPLE_ROWS for step in range(SAMPLE_ROWS + 1)})
    chosen = (prompts[start + digest(str(start)) % (stop - start)] for start, stop in pairwise(edges))
    # Very long rows would fill the memory, and a frame is at a row's start or end.
    texts = {text if len(text := p.text) < 8000 else f"{text[:4000]}\n{text[-4000:]}": p.gold for p in chosen}
    return (Passage(text, gold) for text, gold in texts.items())


def rarity(count: int, rows: int, prior: float) -> float:
    """-ln p, in nats, where p = (count + m·prior) / (rows + m) is the share of rows that hold a term.

    The floor on p keeps the scale the same for ten rows and for thousands.
    """
    return -log(min(1.0, (count + PRIOR_ROWS * prior) / (rows + PRIOR_ROWS) + 0.001))


def prior_of(term: str) -> float:
    """The share of problems that hold a term, guessed from its form."""
    if term[0].isdecimal():
        digits = len(term.replace(".", "").strip("0"))
        if len(term) == 1:
            return 0.25 if term <= "5" else 0.1
        return 0.04 if len(term) == 2 and (digits == 1 or term < "26") else 0.008 if digits <= 2 else 0.001
    if term in lexicon.FUNCTION or term == NUMBER:
        return 0.6
    if term in _COMMON:
        return 0.08
    if len(term) == 1:
        return 0.03 if term > "\u3000" else 0.15
    return 0.003


_PRIORS = TokenCache(lambda term: min(prior_of(term), 0.3))


class Corpus:
    @uncollected()
    def __init__(self, rows: Iterable[Passage], items: Sequence[Passage] = ()) -> None:
        pool = _distinct(rows)
        suite = list({item.terms: item for item in items}.values())
        everything = list({passage.terms: passage for passage in (*pool, *suite)}.values())
        self.size = len(everything)
        self.frames = _frequent((p.sentences for p in pool), min(10, max(4, len(pool) // 3)))
        # A leak in many wrappers would otherwise make its own words common, and so hide itself.
        repeated = self.frames.difference(*(p.sentences for p in suite)) if suite else set()
        self._terms = Counter(chain.from_iterable(map(set, repeated)))
        pairs: Counter[tuple[str, str]] = Counter()
        for passage in everything:
            terms = tuple(chain.from_iterable(filterfalse(repeated.__contains__, passage.sentences)))
            self._terms.update(set(terms))
            pairs.update(set(pairwise(template_of(terms))))
        self._pairs = {pair: count - 2 for pair, count in pairs.items() if count > 2}
        self._golds = Counter(passage.gold for passage in everything)
        self.weights = TokenCache(self._weight)
        self.gold_weights = TokenCache(self._gold_weight)
        self.frames |= _frequent((p.sentences for p in suite), min(5, max(2, len(suite) // 2)))
        self._templates = _frequent((map(template_of, p.sentences) for p in pool), 4)
        self._suite_templates = _frequent(([template_of(p.terms)] for p in suite), 2)

    def core(self, passage: Passage) -> list[int]:
        """The sentences that are neither shared nor instructions. All of them, if that leaves too little."""
        sentences = passage.sentences
        asked = [at for at, sentence in enumerate(sentences) if not is_instruction(sentence)]
        own = [at for at in asked if sentences[at] not in self.frames]
        if len(own) == len(sentences):
            return own
        enough = (kept for kept in (own, asked) if sum(len(sentences[at]) for at in kept) >= 3)
        return next(enough, list(range(len(sentences))))

    def is_generated(self, item: Passage) -> bool:
        """Whether other prompts differ from this one only in their numbers, so that those are the problem.

        That takes two eval items with its template, or four rows of the pool for each of its core sentences.
        """
        return template_of(item.terms) in self._suite_templates or all(
            template_of(item.sentences[at]) in self._templates for at in self.core(item)
        )

    def pair_weight(self, pair: tuple[str, str]) -> float:
        return rarity(self._pairs.get(pair, 0), self.size, _PRIORS[pair[0]] * _PRIORS[pair[1]])

    def _gold_weight(self, gold: str) -> float:
        """How surprising it is that two prompts have this gold."""
        guessable = gold in ("yes", "no", "true", "false") or (len(gold) == 1 and not gold.isdecimal())
        prior = 0.3 if guessable else prior_of(gold) / 4 if gold.isdecimal() else 0.002
        return rarity(max(self._golds[gold] - 2, 0), self.size, prior)

    def _weight(self, term: str) -> float:
        # The two texts being compared say nothing about how usual their own terms are.
        weight = rarity(max(self._terms[term] - 2, 0), self.size, prior_of(term))
        if term in lexicon.FUNCTION:
            return min(weight, 0.5)
        if term in CODE:
            return min(weight, 1.5)
        # A Chinese word is about two characters.
        return 0.6 * weight if len(term) == 1 and term > "\u3000" else weight


def _distinct(rows: Iterable[Passage]) -> list[Passage]:
    """A leak repeated 100 times is not boilerplate, and nor is a long one with 100 sets of numbers."""
    return list({row.terms if is_short(row.terms) else template_of(row.terms): row for row in rows}.values())


def _frequent(prompts: Iterable[Iterable[Sentence]], least: int) -> set[Sentence]:
    counts: Counter[Sentence] = Counter()
    for sentences in prompts:
        counts.update(set(sentences))
    return {sentence for sentence, count in counts.items() if count >= least}
