"""Whether two prompts that are not copies are still the same problem.

This is stricter than a leak. A leak gives an answer away, whereas a changed number or word makes a new prompt
that is worth training on.
"""

from rapidfuzz.distance import Indel

from passband.contamination import lexicon
from passband.contamination.corpus import Corpus
from passband.contamination.evidence import EvalItem, compare, equal_gold
from passband.contamination.fingerprints import SentenceRoles
from passband.contamination.passages import OPERATORS, SentenceSpan, has_cue
from passband.contamination.scorer import fitted_scorer, probability

MIN_DUPLICATE_SCORE = 0.8
"""The score, in both directions, from which a rewording with the same numbers and gold is a duplicate. Set by
judgement."""

MAX_DELIBERATE_WORDS = 2
"""A change of up to this many words is taken to be meant: "largest" for "smallest", or an added "not". Set by
judgement."""


def duplicate_score(first: SentenceRoles, second: SentenceRoles, corpus: Corpus) -> float:
    """The pair's score if it is one problem, and 0 otherwise."""
    gold = equal_gold(first.passage, second.passage, corpus)
    if gold < 0 or not _frames_agree(first, second, gold > 0):
        return 0.0
    symbols, others = first.symbols(first.own), second.symbols(second.own)
    if first.wording(first.own) == second.wording(second.own):
        return float(symbols is None or others is None or symbols == others)
    if _in_another_case(symbols, others, second) or _in_another_case(others, symbols, first):
        return 0.0
    ours, theirs = (
        SentenceSpan([parts.passage.sentences[at] for at in parts.own]) for parts in (first, second)
    )
    if gold <= 2 or set(ours.numbers) != set(theirs.numbers):
        return 0.0
    asked = [parts.passage.stem or parts.passage for parts in (first, second)]
    if first.passage.stem and second.passage.stem:
        ours, theirs = (SentenceSpan([stem.sentences[at] for at in corpus.core(stem)]) for stem in asked)
    if ours.operators - theirs.operators and theirs.operators - ours.operators:
        return 0.0
    added, lost = (
        a.words - b.words - lexicon.FUNCTION - OPERATORS for a, b in [(ours, theirs), (theirs, ours)]
    )
    if max(len(added), len(lost)) <= MAX_DELIBERATE_WORDS and _facts(ours) != _facts(theirs):
        return 0.0
    both = [compare(a, EvalItem(b, corpus), corpus, 2) for a, b in (asked, asked[::-1])]
    if any(comparison.variant for comparison in both) or min(c.evidence.question for c in both) < 0.25:
        return 0.0
    scores = probability(fitted_scorer().words([comparison.evidence for comparison in both]))
    return round(float(scores.min()), 4) if scores.min() >= MIN_DUPLICATE_SCORE else 0.0


def _in_another_case(ours: list[str] | None, theirs: list[str] | None, other: SentenceRoles) -> bool:
    """Whether the other prompt has one of these symbols only in another case, as `Co` for `CO`."""
    if ours is None or theirs is None:
        return False
    # A lone letter may be the article, or a variable that a rewording renamed.
    missing = {symbol.casefold() for symbol in set(ours).difference(theirs) if len(symbol) > 1}
    return not missing.isdisjoint(other.passage.form.split())


def _frames_agree(first: SentenceRoles, second: SentenceRoles, equal_golds: bool) -> bool:
    """A shared sentence may be the question itself: "Find the area." on one, "Find the volume." on the other."""
    frames = [[parts.passage.sentences[at] for at in parts.shared] for parts in (first, second)]
    ours, theirs = ([term for s in a if s not in b for term in s] for a, b in (frames, frames[::-1]))
    if not equal_golds and any(term[0].isdecimal() for term in ours + theirs):
        return False
    if not ours or not theirs:
        return "not" not in ours + theirs or has_cue(ours + theirs)
    signs_of_wrappers = equal_golds, has_cue(ours) and has_cue(theirs), min(len(ours), len(theirs)) >= 12
    return sum(signs_of_wrappers) >= 2 and Indel.normalized_similarity(ours, theirs) < 0.5


def _facts(span: SentenceSpan) -> list[str]:
    return [term for term in span.terms if term not in lexicon.IDLE]
