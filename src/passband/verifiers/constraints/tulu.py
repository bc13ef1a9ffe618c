"""The rules of Tülu 3's RLVR-IFeval, which names them by `func_name` and words some of IFEval's differently."""

from passband.verifiers.constraints import ifeval, units
from passband.verifiers.constraints.arguments import Count, Position, Relation, Rule, Text, Texts, holds


def has_keywords(text: str, keyword_list: Texts) -> bool:
    return ifeval.has_keywords(text, keyword_list)


def word_frequency(text: str, word: Text, N: Count) -> bool:
    return units.whole_occurrences(text, word) == N


def letter_frequency(text: str, letter: Text, N: Count) -> bool:
    return text.count(letter) == N


def paragraph_count(text: str, N: Position) -> bool:
    return len(units.parts(text, "* * *")) == N


def word_count(text: str, N: Count, quantifier: Relation) -> bool:
    return holds(len(text.split()), quantifier, N, margin=max(round(N / 10), 1))


def sentence_count(text: str, N: Count, quantifier: Relation) -> bool:
    return holds(len(units.sentences(text)), quantifier, N, margin=1)


def paragraph_first_word(text: str, N: Position, first_word: Text, i: Position) -> bool:
    return ifeval.paragraph_first_word(text, N, i, first_word)


def placeholder_count(text: str, N: Count) -> bool:
    return ifeval.placeholder_count(text, N)


def bullet_count(text: str, N: Count) -> bool:
    return ifeval.bullet_count(text, N)


def is_an_option(text: str, options: Texts) -> bool:
    return text.rstrip(".").lower() in (option.rstrip(".").lower() for option in options)


def highlight_count(text: str, N: Count) -> bool:
    return ifeval.highlight_count(text, N)


def section_count(text: str, N: Count, section_splitter: Text) -> bool:
    return text.count(section_splitter) == N


def repeats_prompt(text: str, original_prompt: Text) -> bool:
    return text.startswith(original_prompt)


def capital_word_count(text: str, N: Count, quantifier: Relation) -> bool:
    return ifeval.capital_word_count(text, N, quantifier)


RULES: dict[str, Rule] = {
    "verify_keywords": has_keywords,
    "verify_keyword_frequency": word_frequency,
    "validate_forbidden_words": ifeval.lacks_words,
    "verify_letter_frequency": letter_frequency,
    "validate_response_language": ifeval.in_language,
    "verify_paragraph_count": paragraph_count,
    "validate_word_constraint": word_count,
    "verify_sentence_constraint": sentence_count,
    "validate_paragraphs": paragraph_first_word,
    "verify_postscript": ifeval.has_postscript,
    "validate_placeholders": placeholder_count,
    "verify_bullet_points": bullet_count,
    "validate_title": ifeval.has_title,
    "validate_choice": is_an_option,
    "validate_highlighted_sections": highlight_count,
    "validate_sections": section_count,
    "validate_json_format": ifeval.is_json,
    "validate_repeat_prompt": repeats_prompt,
    "validate_two_responses": ifeval.two_responses,
    "validate_uppercase": lambda text: text.isupper(),
    "validate_lowercase": lambda text: text.islower(),
    "validate_frequency_capital_words": capital_word_count,
    "validate_end": ifeval.ends_with,
    "validate_quotation": ifeval.RULES["startend:quotation"],
    "validate_no_commas": ifeval.RULES["punctuation:no_comma"],
}
