"""The 29 training rules that IFBench (Pyatkin et al., 2025) adds to IFEval's. open-instruct calls both IFEvalG."""

import re
from itertools import pairwise

from passband.verifiers.constraints import ifeval, units
from passband.verifiers.constraints.arguments import Count, Position, Relation, Rule, Text, holds


def repeats_phrase(text: str, phrase: Text, small_n: Position) -> bool:
    """The phrase stands there so many times, each time with one inner word changed."""
    wanted, said = units.words(phrase.lower()), units.words(text.lower())
    spans = (said[at : at + len(wanted)] for at in range(len(said) - len(wanted) + 1)) if wanted else ()
    variants = (span for span in spans if (span[0], span[-1]) == (wanted[0], wanted[-1]))
    return sum(sum(map(str.__ne__, span, wanted)) == 1 for span in variants) == small_n


def copies(text: str, prompt_to_repeat: Text) -> bool:
    return text.lower() == prompt_to_repeat.lower()


def copies_span(text: str, prompt_to_repeat: str, n_start: Count, n_end: Count) -> bool:
    """The prompt says that the last index is included, and open-instruct leaves it out. Either is right."""
    return any(copies(text, prompt_to_repeat[n_start:end].strip()) for end in (n_end, n_end + 1))


def copies_several_times(text: str, prompt_to_repeat: Text, N: Position) -> bool:
    found = text.split("******")
    return len(found) == N and all(copies(part.strip(), prompt_to_repeat) for part in found)


def sentences_are_hyphenated(text: str) -> bool:
    return len(units.sentences(text)) == 1 and not re.search(r"\s-|-\s", text)


def no_consecutive_initials(text: str) -> bool:
    initials = (ord(word.lower()[0]) for word in units.words(text) if word[0].isalpha())
    return all(second - first != 1 for first, second in pairwise(initials))


def keyword_once(text: str, keyword: Text) -> bool:
    return units.occurrences(text, keyword) == 1


def lacks_word(text: str, keyword: Text) -> bool:
    return not units.whole_occurrences(text, keyword)


def starts_with_word(text: str, first_word: Text) -> bool:
    wanted = units.words(first_word.lower())
    return bool(wanted) and units.words(text.lower())[: len(wanted)] == wanted


def ends_with_word(text: str, last_word: Text) -> bool:
    wanted = units.words(last_word.lower())
    return bool(wanted) and units.words(text.lower())[-len(wanted) :] == wanted


def sentences_start_with(text: str, first_word: Text) -> bool:
    return all(starts_with_word(sentence, first_word) for sentence in units.sentences(text) or [""])


def sentences_end_with(text: str, last_word: Text) -> bool:
    return all(ends_with_word(sentence, last_word) for sentence in units.sentences(text) or [""])


def bigrams_are_wrapped(text: str) -> bool:
    """A last word that is left over may stand alone."""
    said = text.split()
    pairs = zip(said[::2], said[1::2], strict=False)
    return len(said) > 1 and all(first.startswith("<<") and second.endswith(">>") for first, second in pairs)


def few_lowercase_words(text: str, N: Count) -> bool:
    return len(re.findall(r"\b[a-z]+\b", text)) <= N


def letter_count(text: str, N: Count, relation: Relation) -> bool:
    return holds(sum(map(str.isalpha, text)), relation, N)


def three_even_paragraphs(text: str, n_sent: Position, n_words: Position) -> bool:
    paragraphs = [units.sentences(part) for part in units.parts(text.replace("* * *", "***"), "***")]
    return len(paragraphs) == 3 and all(
        len(sentences) == n_sent and all(len(units.words(sentence)) == n_words for sentence in sentences)
        for sentences in paragraphs
    )


def words_are_unique(text: str) -> bool:
    said = units.words(text.lower())
    return len(said) == len(set(said)) > 0


def once_and_twice(text: str, keyword1: Text, keyword2: Text) -> bool:
    return (units.occurrences(text, keyword1), units.occurrences(text, keyword2)) == (1, 2)


def has_palindrome(text: str) -> bool:
    """A single letter does not count, or nearly every English text would have one."""
    return any(len(word) > 1 and word == word[::-1] for word in units.words(text.lower()))


def keyword_at(text: str, keyword: Text, n: Position, m: Position) -> bool:
    sentence = "".join(units.sentences(text)[n - 1 : n])
    return units.words(sentence.lower())[m - 1 : m] == [keyword.lower()]


def starts_as_it_ends(text: str) -> bool:
    said = units.words(text.lower())
    return len(said) > 1 and said[0] == said[-1] and text.lower().endswith(said[-1])


RULES: dict[str, Rule] = {
    "copy:repeat_phrase": repeats_phrase,
    "copy:copy": copies,
    "copy:copying_simple": copies,
    "copy:copying_multiple": copies_several_times,
    "new:copy_span_idx": copies_span,
    "detectable_format:sentence_hyphens": sentences_are_hyphenated,
    "detectable_format:square_brackets": lambda text: all(w[0] + w[-1] == "[]" for w in text.split()),
    "detectable_format:bigram_wrapping": bigrams_are_wrapped,
    "keywords:no_adjacent_consecutive": no_consecutive_initials,
    "keywords:word_once": keyword_once,
    "keywords:word_count_different_numbers": ifeval.keyword_frequency,
    "keywords:exclude_word_harder": lacks_word,
    "keywords:palindrome": has_palindrome,
    "keywords:keyword_specific_position": keyword_at,
    "keywords:start_end": starts_as_it_ends,
    "paragraphs:paragraphs": lambda text: ifeval.paragraph_count(text, 2),
    "paragraphs:paragraphs2": lambda text: len(units.parts(text, "\n\n")) == 2,
    "first_word:first_word_sent": sentences_start_with,
    "first_word:first_word_answer": starts_with_word,
    "last_word:last_word_sent": sentences_end_with,
    "last_word:last_word_answer": ends_with_word,
    "punctuation:punctuation_dot": lambda text: "." not in text,
    "punctuation:punctuation_exclamation": lambda text: "!" not in text,
    "letters:letter_counting": letter_count,
    "letters:letter_counting2": ifeval.letter_frequency,
    "count:lowercase_counting": few_lowercase_words,
    "count:counting_composition": three_even_paragraphs,
    "count:count_unique": words_are_unique,
    "count:count_increment_word": once_and_twice,
}
