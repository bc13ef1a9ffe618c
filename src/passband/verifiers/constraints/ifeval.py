"""The 25 rules of IFEval (Zhou et al., 2023), as its strict metric counts them."""

import json
import re

from passband.verifiers.constraints import units
from passband.verifiers.constraints.arguments import (
    Count,
    Language,
    Position,
    Relation,
    Rule,
    Text,
    Texts,
    holds,
)

_POSTSCRIPTS = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}
_FIXED_ANSWERS = ("My answer is yes.", "My answer is no.", "My answer is maybe.")


def has_keywords(text: str, keywords: Texts) -> bool:
    return all(units.occurrences(text, keyword) for keyword in keywords)


def keyword_frequency(text: str, keyword: Text, frequency: Count, relation: Relation) -> bool:
    return holds(units.occurrences(text, keyword), relation, frequency)


def lacks_words(text: str, forbidden_words: Texts) -> bool:
    return not any(units.whole_occurrences(text, word) for word in forbidden_words)


def letter_frequency(text: str, letter: Text, let_frequency: Count, let_relation: Relation) -> bool:
    return keyword_frequency(text, letter, let_frequency, let_relation)


def in_language(text: str, language: Language) -> bool:
    return units.is_written_in(text, language)


def sentence_count(text: str, num_sentences: Count, relation: Relation) -> bool:
    return holds(len(units.sentences(text)), relation, num_sentences)


def paragraph_count(text: str, num_paragraphs: Position) -> bool:
    return len(units.parts(text, "***")) == num_paragraphs


def word_count(text: str, num_words: Count, relation: Relation) -> bool:
    """IFEval counts runs of word characters, so "don't" is two words."""
    return holds(len(re.findall(r"\w+", text)), relation, num_words)


def paragraph_first_word(
    text: str, num_paragraphs: Position, nth_paragraph: Position, first_word: Text
) -> bool:
    paragraphs = [paragraph for paragraph in text.split("\n\n") if paragraph.strip()]
    if not nth_paragraph <= len(paragraphs) == num_paragraphs:
        return False
    opening = paragraphs[nth_paragraph - 1].lstrip().lstrip("'\"")
    return bool(re.match(rf"""{re.escape(first_word)}(?![^\s.,?!'"])""", opening, re.IGNORECASE))


def placeholder_count(text: str, num_placeholders: Count) -> bool:
    return len(re.findall(r"\[[^\[\]\n]*\]", text)) >= num_placeholders


def has_postscript(text: str, postscript_marker: Text) -> bool:
    marker = _POSTSCRIPTS.get(postscript_marker) or re.escape(postscript_marker)
    return bool(re.search(marker, text, re.IGNORECASE))


def bullet_count(text: str, num_bullets: Count) -> bool:
    return len(re.findall(r"^[^\S\n]*(?:-|\*[^*])", text, re.MULTILINE)) == num_bullets


def highlight_count(text: str, num_highlights: Count) -> bool:
    spans = re.findall(r"\*([^\n*]*)\*", text) + re.findall(r"\*\*([^\n*]*)\*\*", text)
    return sum(bool(span.strip()) for span in spans) >= num_highlights


def numbered_sections(text: str, splitter: str) -> int:
    return len(re.findall(rf"{re.escape(splitter)}\s?\d+", text))


def section_count(text: str, section_spliter: Text, num_sections: Count) -> bool:
    return numbered_sections(text, section_spliter) >= num_sections


def is_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"\A```(?:json)?", "", text, flags=re.IGNORECASE).removesuffix("```"))
    except (ValueError, RecursionError):
        return False
    return True


def has_title(text: str) -> bool:
    titles = (line.partition("<<")[2].rpartition(">>")[0] for line in text.split("\n"))
    return any(title.lstrip("<").rstrip(">").strip() for title in titles)


def two_responses(text: str) -> bool:
    responses = units.parts(text, "******")
    return len(responses) == len(set(responses)) == 2


def repeats_prompt(text: str, prompt_to_repeat: Text) -> bool:
    return text.lower().startswith(prompt_to_repeat.lower())


def ends_with(text: str, end_phrase: Text) -> bool:
    return text.strip('"').lower().endswith(end_phrase.lower())


def capital_word_count(text: str, capital_frequency: Count, capital_relation: Relation) -> bool:
    return holds(sum(map(str.isupper, units.words(text))), capital_relation, capital_frequency)


RULES: dict[str, Rule] = {
    "keywords:existence": has_keywords,
    "keywords:frequency": keyword_frequency,
    "keywords:forbidden_words": lacks_words,
    "keywords:letter_frequency": letter_frequency,
    "language:response_language": in_language,
    "length_constraints:number_sentences": sentence_count,
    "length_constraints:number_paragraphs": paragraph_count,
    "length_constraints:number_words": word_count,
    "length_constraints:nth_paragraph_first_word": paragraph_first_word,
    "detectable_content:number_placeholders": placeholder_count,
    "detectable_content:postscript": has_postscript,
    "detectable_format:number_bullet_lists": bullet_count,
    "detectable_format:constrained_response": lambda text: any(answer in text for answer in _FIXED_ANSWERS),
    "detectable_format:number_highlighted_sections": highlight_count,
    "detectable_format:multiple_sections": section_count,
    "detectable_format:json_format": is_json,
    "detectable_format:title": has_title,
    "combination:two_responses": two_responses,
    "combination:repeat_prompt": repeats_prompt,
    "startend:end_checker": ends_with,
    "startend:quotation": lambda text: len(text) > 1 and text[0] == text[-1] == '"',
    "change_case:capital_word_frequency": capital_word_count,
    "change_case:english_capital": lambda text: text.isupper() and in_language(text, "en"),
    "change_case:english_lowercase": lambda text: text.islower() and in_language(text, "en"),
    "punctuation:no_comma": lambda text: "," not in text,
}
