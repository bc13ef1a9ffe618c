"""The evidence that a row and an eval item, in one language, are the same problem."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import filterfalse, pairwise
from math import fsum, inf, log
from typing import NamedTuple, TypeVar

from rapidfuzz.distance import Indel, LCSseq

from passband.contamination import lexicon
from passband.contamination.corpus import CODE, Corpus
from passband.contamination.passages import OPERATORS, TERMS, Passage, SentenceSpan, is_instruction

K = TypeVar("K")

STRAY_TERM_COST = 0.2
"""What a term that the item lacks costs a sentence, against 1 for a term that it has. Set by judgement."""

PARAGRAPH_BREAK_NATS = 4.0
"""What crossing a blank line costs, in nats. Worked examples and instructions usually stand apart. Set by
judgement."""

GENERIC_ITEM_NATS = 27.0
"""A short item whose words are worth fewer nats than this, about five rare ones, could be anybody's template. Set by
judgement."""

EMPTY_STEM_NATS = 6.0
"""A question worth fewer nats than this, such as "Which statement is true?", is all in its options. Set by judgement,
with the MMLU removals in view."""

SAME_OPTIONS_NATS = 3.0
"""What the same options count for, as the rarity of an equal gold, where golds cannot be compared. Set by judgement,
with the MMLU removals in view."""

MIN_RETOLD_WORDS = 30
RETOLD_SIMILARITY = 0.95
"""An item of so many words is retold word for word by a row whose words are this alike. Both set by judgement."""

_MAX_ALIGNED_TERMS = 4000
_FUNCTION = TERMS["function"]
_POINTING = lexicon.FUNCTION | {TERMS[word] for word in lexicon.POINTING}
_WORD = re.compile(r"[^\W\d]{2}")
_LETTERS = frozenset("abcdefghij")


class LeakEvidence(NamedTuple):
    """The *window* is the run of the row's sentences that is most like the item.

    Shares are weighted by rarity. Sums of rarity are capped and given as their root, and counts as their log.
    """

    item_words: float
    """Share of the item's words that are in the window."""
    window_words: float
    """Share of the window's words that are in the item."""
    row_words: float
    """The same for all of the row but its frame."""
    shared_nats: float
    """Rarity of the shared words, summed."""
    missing_nats: float
    """Rarity of the item's other words, summed."""
    rare_words: float
    """Count of shared words that are in under 0.3% of the prompts."""
    stressed: float
    """Share of the item's terms that are in the window, with more weight on words that the item repeats."""
    item_pairs: float
    """Share of the item's pairs of adjacent terms, with numbers masked, that are in the window."""
    literal_pairs: float
    """The same with numbers, unweighted."""
    item_order: float
    """Longest common subsequence, with numbers masked, over the item's length."""
    window_order: float
    """The same over the window's length."""
    item_numbers: float
    window_numbers: float
    number_nats: float
    stray_numbers: float
    """Rarity of the numbers that are on one side alone."""
    number_order: float
    """Longest common subsequence of the numbers, over the longer list."""
    opening: float
    """Share of the item's first sentence that is in the window."""
    retold: float
    """The same for its sentences that the row does not repeat. It is low if all they share is a stock note."""
    question: float
    """Share of the item's last sentence that is in the window."""
    described: float
    """For a documented function: the cosine between the words of the two descriptions. Otherwise 0."""
    described_order: float
    """For a documented function: the descriptions' longest common subsequence, over their mean length."""
    lead: float
    """The item's retrieval score over that of the row's fourth best. It is near 1 for a house style."""
    equal_gold: float
    """The gold's rarity if the two are equal, -1 if they differ, and 0 if either has none."""
    symbols: float
    """Share of the item's terms that are operators or variables."""
    code: float
    """Share of the item's terms that are a program's keywords."""
    length: float
    """The item's terms."""
    known: float
    """How many prompts the rarities are taken from."""


class EvalItem:
    """An eval item, ready to be compared with many rows."""

    def __init__(self, passage: Passage, corpus: Corpus) -> None:
        core = corpus.core(passage)
        self.passage = passage
        self.text = " ".join(passage.lines[at].strip() for at in core)
        self.sentences = [passage.sentences[at] for at in core]
        self.span = span = SentenceSpan(self.sentences)
        self.terms = set(span.terms)
        self.numbers = set(span.numbers)
        self.stressed = {
            term: corpus.weights[term] * (min(count, 4) ** 0.5 if len(term) > 2 else 1)
            for term, count in Counter(span.terms).items()
        }
        self.stressed_nats = fsum(self.stressed.values())
        self.pair_weights = {pair: corpus.pair_weight(pair) for pair in set(pairwise(span.template))}
        self.literal_pairs = set(pairwise(span.terms))
        self.pair_nats = fsum(self.pair_weights.values())
        self.word_nats = nats(span.words, corpus.weights)
        self.number_nats = nats(self.numbers, corpus.weights)
        self.first, self.last = (set(self.sentences[at] if self.sentences else ()) for at in (0, -1))
        self.first_nats, self.last_nats = nats(self.first, corpus.weights), nats(self.last, corpus.weights)
        self.generated = corpus.is_generated(passage)
        symbols = sum(term in OPERATORS or (len(term) == 1 and "b" <= term <= "z") for term in span.terms)
        self.description = passage.description(core) if passage.is_function else None
        self.code = share(sum(map(CODE.__contains__, span.terms)), len(span.terms))
        self.symbols = share(symbols, len(span.terms))
        self.short = (
            len(span.terms) <= (32 if span.terms and span.terms[0] > "\u3000" else 20)
            and nats(span.words - lexicon.FUNCTION, corpus.weights) < GENERIC_ITEM_NATS
        )
        self.stem = EvalItem(passage.stem, corpus) if passage.stem and _asks(passage.stem, corpus) else None
        """A multiple-choice item's question, if that says what is asked."""


class PairComparison(NamedTuple):
    evidence: LeakEvidence
    texts: tuple[str, str]
    """The parts of the row and the item that an encoder should read."""
    variant: bool
    """The two share only a generic template, and fill it differently."""


def likeness(row: Passage, item: EvalItem, corpus: Corpus) -> float:
    """A quick bound: the share of the item's terms in the row or, discounted, of the row's in the item."""
    shared = item.terms & row.vocabulary
    covered = share(nats(shared, item.stressed), item.stressed_nats)
    if item.description:
        said = set(item.description.terms)
        covered = max(covered, share(nats(said & shared, corpus.weights), nats(said, corpus.weights)))
    return max(covered, 0.6 * share(nats(shared, corpus.weights), nats(row.vocabulary, corpus.weights)))


def compare(row: Passage, item: EvalItem, corpus: Corpus, lead: float) -> PairComparison:
    weights = corpus.weights
    core = corpus.core(row)
    window = _window(row, item.terms, weights)
    if set(core).isdisjoint(window):
        # What resembles the item is what many rows repeat, so that is the problem and the rest its wrapper.
        core = [at for at in range(len(row.sentences)) if at not in core]
    ours, theirs = SentenceSpan(row.sentences[window.start : window.stop]), item.span
    shared = ours.words & theirs.words
    shared_nats = nats(shared, weights)
    terms = set(ours.terms)
    retold = set().union(*filterfalse(set(row.sentences).__contains__, item.sentences))
    whole = row.vocabulary
    if len(core) < len(row.sentences):
        whole = terms.union(*map(row.sentences.__getitem__, core))
    # A question that is all reworded falls outside the window, but its numbers still count.
    numbers = set(ours.numbers).union(item.numbers & whole)
    number_nats = nats(numbers & item.numbers, weights)
    in_order = LCSseq.similarity(ours.template[:_MAX_ALIGNED_TERMS], theirs.template[:_MAX_ALIGNED_TERMS])
    numbers_in_order = LCSseq.similarity(
        ours.numbers[:_MAX_ALIGNED_TERMS], theirs.numbers[:_MAX_ALIGNED_TERMS]
    )
    pairs = item.pair_weights.keys() & pairwise(ours.template)
    described = described_order = 0.0
    texts = " ".join(row.lines[at].strip() for at in window), item.text
    if item.description and len(item.description.terms) >= 3 and (row.has_signature or _FUNCTION in whole):
        said, asked = row.description(core), item.description
        sizes = nats(set(said.terms), weights) * nats(set(asked.terms), weights)
        described = share(nats(set(said.terms).intersection(asked.terms), weights), sizes**0.5)
        described_order = Indel.normalized_similarity(said.terms, asked.terms)
        if described:
            texts = said.text, asked.text
    evidence = LeakEvidence(
        item_words=share(shared_nats, item.word_nats),
        window_words=share(shared_nats, nats(ours.words, weights)),
        row_words=share(nats(whole & item.terms, weights), nats(whole, weights)),
        shared_nats=min(shared_nats, 150) ** 0.5,
        missing_nats=min(max(item.word_nats - shared_nats, 0), 150) ** 0.5,
        rare_words=min(len([word for word in shared if weights[word] > 5.6]), 10),
        stressed=share(nats(item.terms & terms, item.stressed), item.stressed_nats),
        item_pairs=share(nats(pairs, item.pair_weights), item.pair_nats),
        literal_pairs=share(
            len(item.literal_pairs.intersection(pairwise(ours.terms))), len(item.literal_pairs)
        ),
        item_order=share(in_order, min(len(theirs.terms), _MAX_ALIGNED_TERMS)),
        window_order=share(in_order, min(len(ours.terms), _MAX_ALIGNED_TERMS)),
        # With no numbers on either side, the shares are a half.
        item_numbers=(number_nats + 0.5) / (item.number_nats + 1),
        window_numbers=(number_nats + 0.5) / (nats(numbers, weights) + 1),
        number_nats=min(number_nats, 30) ** 0.5,
        stray_numbers=min(nats(numbers ^ item.numbers, weights), 30) ** 0.5,
        number_order=(numbers_in_order + 0.25) / (max(len(ours.numbers), len(theirs.numbers)) + 0.5),
        opening=share(nats(item.first & terms, weights), item.first_nats),
        retold=(nats(retold & terms, weights) + 10) / (nats(retold, weights) + 10),
        question=share(nats(item.last & terms, weights), item.last_nats),
        described=described,
        described_order=described_order,
        lead=min(lead, 6),
        equal_gold=equal_gold(row, item.passage, corpus),
        symbols=item.symbols,
        code=item.code,
        known=log(min(corpus.size, 1000)),
        length=log(min(len(theirs.terms), 300)),
    )
    variant = (item.generated or item.short) and _filled_differently(ours, theirs, evidence)
    other_answer = item.short and evidence.equal_gold < 0 and bool(row.options and item.passage.options)
    return PairComparison(evidence, texts, variant or other_answer or offers_other_options(row, item))


def offers_other_options(row: Passage, item: EvalItem) -> bool:
    """Whether a short question, such as "Which of these is a mammal?", is made another one by its options."""
    ours, theirs = row.options, item.passage.options
    if not item.short or not ours or not theirs or (row.gold and row.gold == item.passage.gold):
        return False
    words = [set(" ".join(options).split()) - lexicon.FUNCTION for options in (ours, theirs)]
    return 3 * len(words[0] & words[1]) < min(map(len, words))


def is_relettered(row: Passage, item: EvalItem, corpus: Corpus) -> bool:
    """Whether the row tells a long item word for word, whatever its numbers and the names of its points."""
    if item.generated or item.passage.choices or item.description or len(item.span.prose) < MIN_RETOLD_WORDS:
        return False
    ours, theirs = (
        [term for term in span.prose if term not in passage.labels]
        for passage, span in [
            (row, SentenceSpan([row.sentences[at] for at in corpus.core(row)])),
            (item.passage, item.span),
        ]
    )
    return (
        Indel.normalized_similarity(ours, theirs, score_cutoff=RETOLD_SIMILARITY) > 0
        and nats(set(theirs) - lexicon.FUNCTION, corpus.weights) >= 2 * GENERIC_ITEM_NATS
    )


def equal_gold(row: Passage, item: Passage, corpus: Corpus) -> float:
    if not row.gold or not item.gold:
        return SAME_OPTIONS_NATS * (len(row.options) > 2 and row.options == item.options)
    if row.gold == item.gold:
        return corpus.gold_weights[row.gold]
    # An option in words may have been reworded or translated, unless the other prompt offers it as a wrong one.
    worded = any(each.gold in each.options and _WORD.search(each.gold) for each in (row, item))
    if worded and row.gold not in item.options and item.gold not in row.options:
        return 0.0
    # An option's letter changes when the options are shuffled.
    return 0.0 if row.gold in _LETTERS and item.gold in _LETTERS else -1.0


def _asks(stem: Passage, corpus: Corpus) -> bool:
    own = set().union(*(s for s in stem.sentences if s not in corpus.frames and not is_instruction(s)))
    return nats(own - _POINTING, corpus.weights) >= EMPTY_STEM_NATS


def _window(row: Passage, terms: set[str], weights: Mapping[str, float]) -> range:
    """The run of sentences with the greatest sum of rarity in the item, less `STRAY_TERM_COST` times the rest."""
    if len(row.sentences) == 1:
        return range(1)
    best, most, start, run = range(0), -inf, 0, 0.0
    for at, sentence in enumerate(row.sentences):
        run -= PARAGRAPH_BREAK_NATS * (at in row.paragraphs)
        if run <= 0:
            start, run = at, 0.0
        own = set(sentence)
        run += (1 + STRAY_TERM_COST) * nats(own & terms, weights) - STRAY_TERM_COST * nats(own, weights)
        if run > most:
            best, most = range(start, at + 1), run
    return best


def _filled_differently(ours: SentenceSpan, theirs: SentenceSpan, evidence: LeakEvidence) -> bool:
    """Other numbers or operators; or, unless the golds are equal, another order or one word for another."""
    if set(theirs.numbers) - set(ours.numbers) and set(ours.numbers) - set(theirs.numbers):
        return True
    if ours.operators - theirs.operators and theirs.operators - ours.operators:
        return True
    if min(evidence.item_order, evidence.window_order) < 0.7 or ours.terms == theirs.terms:
        return False
    if sorted(ours.numbers) != sorted(theirs.numbers) or ours.operators != theirs.operators:
        return True
    if evidence.equal_gold > 2:
        return False
    changed = (ours.words ^ theirs.words) - lexicon.FUNCTION or "not" in ours.words ^ theirs.words
    return evidence.equal_gold < 0 or bool(changed) or ours.numbers != theirs.numbers


def nats(keys: Iterable[K], weights: Mapping[K, float]) -> float:
    # Unlike `sum`, this does not depend on a set's order, which differs between processes.
    return fsum(map(weights.__getitem__, keys))


def share(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0
