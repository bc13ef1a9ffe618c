"""The evidence that a row rewords a knowledge question. With few words and numbers to go on, the encoder decides."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from passband.contamination import lexicon
from passband.contamination.candidates import Candidates
from passband.contamination.choices import without_numbering
from passband.contamination.corpus import Corpus
from passband.contamination.evidence import (
    EMPTY_STEM_NATS,
    EvalItem,
    equal_gold,
    nats,
    offers_other_options,
    share,
)
from passband.contamination.passages import TERMS, Passage, SentenceSpan, is_instruction

MAX_QUESTION_TERMS = 70
"""A longer item has enough words to be judged on them. A row may have three times as many. Set by judgement."""

MAX_STRAY_NUMBERS = 2
"""A text with more numbers that the other lacks is a calculation of its own. Set by judgement."""

MIN_TOPIC_SHARE = 0.18
"""The mean of `item_topic` and `row_topic` from which a pair is embedded. Set by judgement, on the fitted pairs."""

_OFF_TOPIC = lexicon.FUNCTION | {TERMS[word] for word in lexicon.POINTING | lexicon.ASKING}
_NEGATIONS = {TERMS[word] for word in lexicon.NEGATIONS}
_CONTRASTS = [
    [{TERMS[word] for word in side.split("/")} for side in line.split()] for line in lexicon.CONTRASTS
]
_FORMULA = re.compile(r"[\\=^{}`]|\$\D")
_PROGRAMMING_TASK = re.compile(r"\b(?:write|implement) an? (?:\w+ )?(?:function|program)\b", re.IGNORECASE)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]*")


class QuestionEvidence(NamedTuple):
    """A question's *topic* is its terms, less those that any question could have.

    Shares are weighted by rarity. Sums of rarity are capped.
    """

    item_topic: float
    """Share of the item's topic that is in the row."""
    row_topic: float
    """Share of the row's topic that is in the item."""
    added_nats: float
    """Root of the rarity of the rest of the row's topic."""
    same_frame: float
    """1 if only the topic changed, and every other word stands as it did. A rewording changes those too."""
    stray_names: float
    """How many of the two hold a capitalised name that the other lacks."""
    negated: float
    """1 if just one of the two holds a negation."""
    number_nats: float
    """Root of the rarity of the shared numbers."""
    stray_numbers: float
    """Rarity of the numbers that are on one side alone."""
    same_option: float
    """1 if the two have the same right option or, without golds, the same options."""
    symbols: float
    """Share of the item's terms that are operators or variables."""
    lead: float
    """As in `LeakEvidence`."""
    length: float
    """Root of the count of the item's terms."""
    cosine: float = 0.0
    """The encoder's, once it has read the pair."""


class QuestionPair(NamedTuple):
    evidence: QuestionEvidence
    row_text: str
    item_text: str

    @property
    def topic_share(self) -> float:
        return (self.evidence.item_topic + self.evidence.row_topic) / 2


class ClosingQuestions:
    """The questions that items ask after a passage to read. A rewording often leaves the passage out."""

    def __init__(self, texts: Sequence[str], items: Sequence[Passage], corpus: Corpus) -> None:
        self.items, self.corpus = items, corpus
        closing = {at: _closing_question(text, items[at], corpus) for at, text in enumerate(texts)}
        self._questions = [(at, question) for at, question in closing.items() if question]
        self._candidates = Candidates([question for _, question in self._questions], corpus)

    def __call__(self, rows: Sequence[Passage]) -> Iterator[tuple[int, int, QuestionPair]]:
        if not self._questions:
            return
        asked = (row.stem or row for row in rows)
        short = [(at, row) for at, row in enumerate(asked) if len(row.terms) <= MAX_QUESTION_TERMS]
        for place, number, lead in self._candidates([row for _, row in short]):
            (at, row), (item, question) = short[place], self._questions[number]
            passage = self.items[item].vocabulary - question.vocabulary - _OFF_TOPIC - _NEGATIONS
            if pair := as_questions(row, self._candidates.targets[number], self.corpus, lead, passage):
                yield at, item, pair


def _closing_question(text: str, item: Passage, corpus: Corpus) -> Passage | None:
    """A long item's last line but for instructions, if that is a question in words with a topic of its own."""
    if len((item.stem or item).terms) <= MAX_QUESTION_TERMS or item.has_signature:
        return None
    for line in reversed((item.choices.stem if item.choices else text).strip().split("\n")[1:]):
        question = Passage(line)
        if all(each in corpus.frames or is_instruction(each) for each in question.sentences):
            continue
        question.gold, question.options = item.gold, item.options
        words = {term for term in question.vocabulary - _OFF_TOPIC if len(term) > 2 and term.isalpha()}
        is_prose = not _FORMULA.search(line) and len(question.terms) <= MAX_QUESTION_TERMS
        return question if is_prose and nats(words, corpus.weights) >= EMPTY_STEM_NATS else None
    return None


def as_questions(
    row: Passage, item: EvalItem, corpus: Corpus, lead: float, context: Collection[str] = ()
) -> QuestionPair | None:
    """The pair for the encoder to read. None unless both are short, share a topic and could ask the same.

    The row may draw on the terms of `context` at no cost.
    """
    theirs, weights = item.span, corpus.weights
    if len(theirs.terms) > MAX_QUESTION_TERMS or len(row.terms) > 3 * MAX_QUESTION_TERMS or item.description:
        return None
    if _PROGRAMMING_TASK.search(item.text):
        return None  # To the encoder, any two tasks about the same kind of data are alike.
    gold = equal_gold(row, item.passage, corpus)
    if gold < 0 or offers_other_options(row, item):
        return None
    core = corpus.core(row)
    ours = SentenceSpan([tuple(term for term in row.sentences[at] if term not in context) for at in core])
    terms, numbers = set(ours.terms), set(ours.numbers)
    topic, asked = terms - _OFF_TOPIC, item.terms - _OFF_TOPIC
    shared = nats(topic & asked, weights)
    shares = share(shared, nats(asked, weights)), share(shared, nats(topic, weights))
    if sum(shares) < 2 * MIN_TOPIC_SHARE or _other_sum(ours, theirs) or _contrasted(terms, item.terms):
        return None
    negated = _NEGATIONS.isdisjoint(terms) != _NEGATIONS.isdisjoint(item.terms)
    if negated and terms - _NEGATIONS == item.terms - _NEGATIONS:
        return None
    # A row often goes on to give the answer, which would draw its vector away from the question's.
    text = " ".join(
        row.lines[at].strip()
        for at in core
        if at == core[0] or not asked.isdisjoint(row.sentences[at]) or row.lines[at].rstrip().endswith("?")
    )
    frames = [[term for term in span.terms if term in _OFF_TOPIC] for span in (ours, theirs)]
    evidence = QuestionEvidence(
        *shares,
        added_nats=min(nats(topic - asked, weights), 100) ** 0.5,
        same_frame=frames[0] == frames[1] and Indel.normalized_similarity(ours.terms, theirs.terms) > 0.6,
        stray_names=_has_name(text, topic - asked) + _has_name(item.text, asked - topic),
        negated=negated,
        number_nats=min(nats(numbers & item.numbers, weights), 30) ** 0.5,
        stray_numbers=min(nats(numbers ^ item.numbers, weights), 12),
        same_option=gold > 0 and bool(item.passage.options),
        symbols=item.symbols,
        lead=min(lead, 3),
        length=len(theirs.terms) ** 0.5,
    )
    return QuestionPair(evidence, without_numbering(text), without_numbering(item.text))


def _other_sum(ours: SentenceSpan, theirs: SentenceSpan) -> bool:
    """Whether numbers or operators tell the two apart. An encoder all but ignores them."""
    added, lost = set(ours.numbers) - set(theirs.numbers), set(theirs.numbers) - set(ours.numbers)
    if (added and lost) or len(added | lost) > MAX_STRAY_NUMBERS:
        return True
    if ours.operators - theirs.operators and theirs.operators - ours.operators:
        return True
    words = [[term for term in span.terms if term.isalpha()] for span in (ours, theirs)]
    return words[0] == words[1] and ours.terms != theirs.terms


def _contrasted(ours: set[str], theirs: set[str]) -> bool:
    """Whether one has a word where the other has its opposite. An encoder takes those for synonyms."""
    for sides in _CONTRASTS:
        added, lost = (
            {at for at, side in enumerate(sides) if not side.isdisjoint(own)}
            for own in (ours - theirs, theirs - ours)
        )
        if added and lost and added.isdisjoint(lost):
            return True
    return False


def _has_name(text: str, among: set[str]) -> bool:
    return any(TERMS[name.casefold()] in among for name in _NAME.findall(text))
