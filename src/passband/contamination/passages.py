"""A prompt as the evidence matcher reads it: sentences of terms."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import chain, filterfalse
from typing import NamedTuple, TypeAlias

from passband.contamination import lexicon
from passband.contamination.choices import is_stock, without_numbering
from passband.contamination.normalization import TokenCache, normalized_form, sentences_of, tokens_by_line
from passband.text.options import lettered_options

Sentence: TypeAlias = tuple[str, ...]

NUMBER = "#"
"""Stands for any number in a template."""

DESCRIPTION_WORDS = 80
"""Words of a program's description that are compared. The task comes first, and notes after it. Set by judgement."""

OPERATORS = frozenset(["+", "-", "*", "/", "^", "=", "<", ">", "<=", ">=", "!=", "!", "%", "sqrt"])
_GROUPING = frozenset("()[]⦃⦄_#⏎")
_CAMEL = re.compile(r"[A-Z](?<=[a-z]{2}[A-Z])(?=[a-z])")
_LABEL = re.compile(r"\b[A-Z]{2,}\b")
_ENDING = re.compile(r"(?<=.{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_SIGNATURE = re.compile(r"^\W*(?:def|function|func|fn|public)\b[\w <>\[\],]{1,120}\(")
_COMMENT = re.compile(r"\"{3}|'{3}|/\*|// ")
_STATEMENT = re.compile(
    r">>>|==|=>|->|[;{}]\s*$|^\s*[\w.,\[\] ]{1,30}[-+*/]?= "
    r"|^\s*(?:import|from|def)\b|^\s*(?:return|for|while|if|elif)\b.*[(:]"
)
_NUMERAL = re.compile("[二两三四五六七八九]?十[一二三四五六七八九]?|[二两三四五六七八九]")
_NUMERALS = {numeral: value for value, numeral in enumerate("一二三四五六七八九", 1)} | {"两": 2}


def _term(token: str) -> str:
    if token in _GROUPING:
        return ""
    if number := lexicon.ENGLISH_NUMBERS.get(token) or lexicon.PARTS.get(token):
        return number
    if token in lexicon.FUNCTION or not token.isalpha():
        return token
    return _ENDING.sub("", lexicon.SYNONYMS.get(token, token))[:7]


TERMS = TokenCache(_term)
"""A token's term: a word's stem, or the digits of a number word. Brackets have none."""

IS_NUMBER = TokenCache(lambda term: term[0].isdecimal())
MASKED = TokenCache(lambda term: NUMBER if term[0].isdecimal() else term)

_STRONG_CUES = {TERMS[word] for word in lexicon.STRONG_CUES}
_CUES = {TERMS[word] for word in lexicon.CUES} | _STRONG_CUES
_INSTRUCTION = {TERMS[word] for word in lexicon.INSTRUCTION}


def has_cue(terms: Iterable[str]) -> bool:
    return not _CUES.isdisjoint(terms)


def is_instruction(sentence: Sentence, *, frequent: bool = False) -> bool:
    """Whether a sentence says how to answer, and nothing about what is asked."""
    if "tag" in sentence and "<" in sentence and has_cue(sentence):
        return True  # "Put the answer in <answer> tags, such as <answer> 4 </answer>."
    if frequent and not _STRONG_CUES.isdisjoint(sentence):
        words = [term for term in sentence if term not in lexicon.FUNCTION]
        return NUMBER not in template_of(sentence) and 2 * sum(map(_INSTRUCTION.__contains__, words)) > len(
            words
        )
    return _INSTRUCTION.issuperset(sentence) and has_cue(sentence)


def is_short(terms: Sentence) -> bool:
    """Whether a text is of about 30 words or fewer. A Chinese word is about two characters."""
    return len(terms) <= 60 and sum(1 if term > "\u3000" else 2 for term in terms) <= 60


def template_of(terms: Sentence) -> Sentence:
    return tuple(map(MASKED.__getitem__, terms))


def with_digits(text: str) -> str:
    """Chinese numerals from 2 to 99 as digits. 一 alone is mostly an article."""

    def digits(numeral: re.Match[str]) -> str:
        tens, ten, ones = numeral[0].rpartition("十")
        return f" {10 * _NUMERALS.get(tens, len(ten)) + _NUMERALS.get(ones, 0)} "

    return text if text.isascii() else _NUMERAL.sub(digits, text)


def gold_key(gold: str) -> str:
    """Equal for golds that differ only in formatting. Empty for tests, which two copies need not share."""
    if not gold or len(gold) > 200 or "assert" in gold:
        return ""
    return _GOLD_KEYS[gold]


_GOLD_KEYS = TokenCache(lambda gold: normalized_form(gold).removeprefix("boxed "))


class Description(NamedTuple):
    terms: Sentence
    text: str


class Passage:
    """`lines`, `tokens` and `sentences` hold the same sentences as typed, normalized, and as terms.

    `paragraphs` holds the places of the sentences that follow a blank line. In multiple choice, `options` holds
    those that are particular to the question, and `gold` is the right one of them, if it is, and not its letter.
    """

    def __init__(self, text: str, gold: str = "") -> None:
        lines, tokens = sentences_of(text)
        if (parted := with_digits(_CAMEL.sub(lambda capital: f" {capital[0]}", lines))) != lines:
            tokens = tokens_by_line(parted)
        self.choices = choices = lettered_options(text)
        self.options: set[str] = set()
        self.gold = gold_key(gold)
        if choices:
            self.options.update(filterfalse(is_stock, map(normalized_form, choices.options.values())))
            if chosen := choices.chosen(gold):
                self.gold = form if (form := normalized_form(chosen)) in self.options else ""
        self._typed = lines
        self.paragraphs: set[int] = set()
        self.lines: list[str] = []
        self.tokens: list[list[str]] = []
        self.sentences: list[Sentence] = []
        for line, words in zip(lines.split("\n"), tokens, strict=True):
            if words:
                sentence = tuple(filter(None, map(TERMS.__getitem__, words))) or tuple(words)
                self.lines.append(line)
                self.tokens.append(words)
                self.sentences.append(sentence)
            elif not line:
                self.paragraphs.add(len(self.sentences))
        self.terms: Sentence = tuple(chain.from_iterable(self.sentences))
        self.vocabulary = set(self.terms)

    def holds(self, other: "Passage") -> bool:
        """Whether the other's normalized form stands in this one, as a problem and not as part of a formula."""
        if len(other.terms) < 3 or f" {other.form} " not in f" {self.form} ":
            return False
        text, size, end = f" {self.form}", len(other.form) + 1, 0
        starts = {0}
        for tokens in self.tokens:
            end += sum(map(len, tokens)) + len(tokens)
            starts.add(end)
            start = end - size
            if start >= 0 and text.startswith(f" {other.form}", start):
                # A tag may stand before it. So may words, unless they could change it, as "half of" would.
                whole = len(other.terms) > 12 or other.tokens[0][0] in lexicon.OPENERS
                tag = text[start - 1] in ">]" and other.form[0].isalpha()
                if start in starts or tag or (whole and text[start - 1].isalpha()):
                    return True
        return False

    @cached_property
    def stem(self) -> "Passage | None":
        """A multiple-choice question without its options."""
        if not self.choices:
            return None
        stem = Passage(without_numbering(self.choices.stem))
        stem.gold, stem.options, stem.choices = self.gold, self.options, None
        return stem if stem.terms else None

    @cached_property
    def labels(self) -> set[str]:
        """The terms that are typed in capitals, as segments and polygons are."""
        return {TERMS[label.casefold()] for label in _LABEL.findall(self._typed)}

    @cached_property
    def has_signature(self) -> bool:
        return any(map(_SIGNATURE.match, self.lines))

    @cached_property
    def is_function(self) -> bool:
        """Whether this is a function's signature with a docstring or a comment that says what it does."""
        return self.has_signature and bool(_COMMENT.search(self._typed))

    def description(self, places: Iterable[int]) -> "Description":
        """What these sentences say that a function does. A rewrite changes the code and examples freely."""
        said = [
            at
            for at in places
            if sum(len(term) > 2 and term.isalpha() for term in self.sentences[at]) >= 3
            and not lexicon.ENGLISH.isdisjoint(self.sentences[at])
            and not _STATEMENT.search(self.lines[at])
        ]
        terms = [term for at in said for term in self.sentences[at] if term.isalpha()][:DESCRIPTION_WORDS]
        words = [word for at in said for word in self.lines[at].split() if word not in ("*", "//", "/*", "#")]
        return Description(tuple(terms), " ".join(words[:DESCRIPTION_WORDS]).replace('"""', ""))

    @cached_property
    def form(self) -> str:
        return " ".join(chain.from_iterable(self.tokens))


def passage_of(text: str, gold: str) -> Passage:
    """The same object for each stage that reads a row of one chunk, unless the text is long."""
    return _recent_passages(text, gold) if len(text) + len(gold) < 2000 else Passage(text, gold)


_recent_passages = lru_cache(maxsize=1024)(Passage)


class SentenceSpan:
    """Some of a passage's sentences, in the shapes that they are compared in."""

    def __init__(self, sentences: list[Sentence]) -> None:
        self.terms = terms = tuple(chain.from_iterable(sentences))
        self.template = template = template_of(terms)
        self.numbers = list(filter(IS_NUMBER.__getitem__, terms))
        self.words = set(template)
        self.words.discard(NUMBER)

    @cached_property
    def prose(self) -> list[str]:
        """The words, without the numbers, operators and variables between them."""
        return [term for term in self.terms if len(term) > 1 and term.isalpha() and term not in OPERATORS]

    @cached_property
    def operators(self) -> Counter[str]:
        return Counter(filter(OPERATORS.__contains__, self.terms))
