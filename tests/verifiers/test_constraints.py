# ruff: noqa: E501
import json

import pytest

from passband import Prompt, verify
from passband.errors import VerifierFailed
from passband.recipe import Verifying
from passband.verifiers import Judge
from passband.verifiers.constraints.golds import RULES
from passband.verifiers.rewards import compute_score, trl_reward

ENGLISH = "the boats come home in the evening and the harbour is quiet"
GERMAN = "am abend kommen die boote nach hause und der hafen ist still"
# A rule, its arguments, a text that meets it, and one that narrowly does not.
# fmt: off
CASES = [
    ("keywords:existence", {"keywords": ["c++", "sea"]}, "C++ at Sea", "ccc at sea"),
    ("keywords:frequency", {"keyword": "sea", "frequency": 2, "relation": "at least"}, "Sea, seas", "sea"),
    ("keywords:forbidden_words", {"forbidden_words": ["sea"]}, "A season", "The Sea."),
    ("keywords:letter_frequency", {"letter": "#", "let_frequency": 2, "let_relation": "less than"}, "#a", "#a #b"),
    ("language:response_language", {"language": "de"}, GERMAN, ENGLISH),
    ("length_constraints:number_sentences", {"num_sentences": 3, "relation": "less than"}, "Dr. Li paid 3.5, e.g. cash. Good!", 'Go. "Why?" Now.'),
    ("length_constraints:number_paragraphs", {"num_paragraphs": 2}, "a\n***\nb\n***", "a\n***\n***\nb"),
    ("length_constraints:number_words", {"num_words": 3.0, "relation": "at least"}, "one two three", "one , two"),
    ("length_constraints:nth_paragraph_first_word", {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "so"}, 'a\n\n"So, b', "a\n\nSoon b"),
    ("detectable_content:number_placeholders", {"num_placeholders": 2}, "[name] at [place]", "[name] at [place"),
    ("detectable_content:postscript", {"postscript_marker": "P.S."}, "Hi.\np. s. bye", "Hi. Pose."),
    ("detectable_format:number_bullet_lists", {"num_bullets": 2}, "**T**\n* a\n - b", "* a\n* b\n* c"),
    ("detectable_format:constrained_response", {}, "My answer is no.", "No."),
    ("detectable_format:number_highlighted_sections", {"num_highlights": 2}, "*a* **b**", "*a* * *"),
    ("detectable_format:multiple_sections", {"section_spliter": "Part", "num_sections": 2}, "Part 1 a Part 2 b", "Part 1 a Part b"),
    ("detectable_format:json_format", {}, '```json\n{"a": 1}\n```', 'Here: {"a": 1}'),
    ("detectable_format:title", {}, "<<thinking>>\na", "<< >> a"),
    ("combination:two_responses", {}, "a\n******\nb", "a\n******\na"),
    ("combination:repeat_prompt", {"prompt_to_repeat": "Say hi."}, "say hi. Hi!", "Sure. Say hi."),
    ("startend:end_checker", {"end_phrase": "Any questions?"}, '"Done. any questions?"', "Any questions? Bye"),
    ("startend:quotation", {}, '"a"', '"a".'),
    ("change_case:capital_word_frequency", {"capital_frequency": 2, "capital_relation": "at least"}, "GO NOW, all", "GO-GO Now"),
    ("change_case:english_capital", {}, ENGLISH.upper(), GERMAN.upper()),
    ("change_case:english_lowercase", {}, ENGLISH, ENGLISH.capitalize()),
    ("punctuation:no_comma", {}, "a b", "a, b"),
    ("copy:repeat_phrase", {"phrase": "Time flies by fast", "small_n": 2}, "Time runs by fast. Time flies so fast.", "Time runs by fast. Time flies by fast."),
    ("copy:copy", {"prompt_to_repeat": "Say hi."}, "Say hi.", "Say hi. Hi"),
    ("copy:copying_simple", {"prompt_to_repeat": "Say hi."}, "say hi.", "Hi"),
    ("copy:copying_multiple", {"prompt_to_repeat": "Go", "N": 2}, "Go\n******\nGo", "Go******Go******Go"),
    ("new:copy_span_idx", {"prompt_to_repeat": "harbour", "n_start": 0, "n_end": 3}, "harb", "harbo"),
    ("detectable_format:sentence_hyphens", {}, "We sail.-We fish.", "We sail. - We fish."),
    ("detectable_format:square_brackets", {}, "[we] [sail]", "[we sail]"),
    ("detectable_format:bigram_wrapping", {}, "<<we sail>> <<at dawn>>", "sail"),
    ("keywords:no_adjacent_consecutive", {}, "big apples", "Apples bounce"),
    ("keywords:word_once", {"keyword": "sea"}, "the sea", "sea to sea"),
    ("keywords:word_count_different_numbers", {"keyword": "sea", "frequency": 2, "relation": "at least"}, "sea sea", "sea"),
    ("keywords:exclude_word_harder", {"keyword": "sea"}, "a season", "the sea."),
    ("keywords:palindrome", {}, "A kayak.", "I see a boat"),
    ("keywords:keyword_specific_position", {"keyword": ["sea"], "n": 2, "m": 2}, "Look. The sea!", "The sea! Look."),
    ("keywords:start_end", {}, "Sea meets sea", "Sea meets sea."),
    ("paragraphs:paragraphs", {}, "a *** b", "a\n\nb"),
    ("paragraphs:paragraphs2", {}, "a\n\nb", "a\nb"),
    ("first_word:first_word_sent", {"first_word": "we"}, "We sail. We fish.", "We sail. They fish."),
    ("first_word:first_word_answer", {"first_word": "we"}, "We sail. They fish.", "Well"),
    ("last_word:last_word_sent", {"last_word": "now"}, "Go now. Eat now!", "Go on. Eat now!"),
    ("last_word:last_word_answer", {"last_word": "now"}, "Go on. Eat now!", "I know"),
    ("punctuation:punctuation_dot", {}, "Go!", "3.5"),
    ("punctuation:punctuation_exclamation", {}, "Go.", "Go!"),
    ("letters:letter_counting", {"N": 3, "relation": "less than"}, "No 12", "Yes"),
    ("letters:letter_counting2", {"letter": "a", "let_frequency": 2, "let_relation": "at least"}, "Aha", "Ah"),
    ("count:lowercase_counting", {"N": 1}, "We Go on", "We go on"),
    ("count:counting_composition", {"n_sent": 1, "n_words": 2}, "We go.\n* * *\nWe eat.\n* * *\nWe sleep.", "We go.\n* * *\nWe eat."),
    ("count:count_unique", {}, "We go. They stay.", "We go, we stay"),
    ("count:count_increment_word", {"keyword1": ["sun"], "keyword2": ["sea"]}, "sun sea sea", "sun sun sea"),
    ("verify_keywords", {"keyword_list": ["sun", "sea"]}, "Sun, sea", "sun"),
    ("verify_keyword_frequency", {"word": "sea", "N": 1}, "sea season", "sea sea"),
    ("validate_forbidden_words", {"forbidden_words": ["sea"]}, "sun", "Sea"),
    ("verify_letter_frequency", {"letter": "a", "N": 2}, "area", "banana"),
    ("validate_response_language", {"language": "en"}, ENGLISH, GERMAN),
    ("verify_paragraph_count", {"N": 2}, "a\n* * *\nb", "a\n\nb"),
    ("validate_word_constraint", {"N": 3, "quantifier": "around"}, "a b c d", "a b c d e"),
    ("verify_sentence_constraint", {"N": 2, "quantifier": "at most"}, "Go. Stay.", "Go. Stay. Eat."),
    ("validate_paragraphs", {"N": 2, "first_word": "so", "i": 2}, "a\n\nso b", "so\n\nb"),
    ("verify_postscript", {"postscript_marker": "Note:"}, "a\nNote: b", "a"),
    ("validate_placeholders", {"N": 1}, "[a]", "a"),
    ("verify_bullet_points", {"N": 1}, "* a", "* a\n* b"),
    ("validate_title", {}, "<<a>>", "<a>"),
    ("validate_choice", {"options": ["yes", "no"]}, "Yes.", "e"),
    ("validate_highlighted_sections", {"N": 1}, "*a*", "a **"),
    ("validate_sections", {"N": 2, "section_splitter": "Part"}, "Part 1 Part 2", "a Part 1"),
    ("validate_json_format", {}, "[1]", "[1"),
    ("validate_repeat_prompt", {"original_prompt": "Say hi."}, "Say hi. Hi", "Hi"),
    ("validate_two_responses", {}, "a******b", "a******"),
    ("validate_uppercase", {}, "GO", "Go"),
    ("validate_lowercase", {}, "go", "Go"),
    ("validate_frequency_capital_words", {"N": 1, "quantifier": "at most"}, "GO on", "GO ON"),
    ("validate_end", {"end_phrase": "Bye."}, "Hi. Bye.", "Bye. Hi."),
    ("validate_quotation", {}, '"a"', "a"),
    ("validate_no_commas", {}, "a", "a,"),
]
# fmt: on
BOTH = ["punctuation:no_comma", "detectable_format:title"]


def gold(names, kwargs=None):
    return json.dumps({"instruction_id_list": names, "kwargs": kwargs})


@pytest.mark.parametrize(("name", "arguments", "meets", "breaks"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_tells_a_text_that_meets_it_from_one_that_does_not(name, arguments, meets, breaks):
    assert verify(meets, gold([name], [arguments]), verifier="constraints")
    assert verify(breaks, gold([name], [arguments]), verifier="constraints").outcome == "wrong"


def test_every_rule_has_a_case():
    assert {case[0] for case in CASES} == set(RULES)


def test_the_reward_is_the_share_of_rules_met_after_the_reasoning():
    texts = ["<think>a, b</think>\n\n<<T>> a", "<<T>> a, b", "a, b", "", " ... ", "<think><<T>> a"]
    rewards = trl_reward(texts, [gold(BOTH)] * 6, verifier=["constraints"] * 6)
    assert rewards == [1, 0.5, 0, 0, 0, 0]
    assert compute_score("pool", "a b", gold(BOTH), {"verifier": "constraints"}) == 0.5
    verdict = verify("a b", gold(BOTH), verifier="constraints")
    assert not verdict and "detectable_format:title" in verdict.reason
    assert verify("a b", gold(BOTH), verifier="constraints", solved_at=0.5)


@pytest.mark.parametrize(
    "published",
    [
        gold(BOTH[:1], [{"num_words": None}]),
        gold(BOTH[:1], ["{}"]),
        repr([{"instruction_id": BOTH[:1], "kwargs": [None]}]),
        json.dumps([repr([{"instruction_id": BOTH[:1], "kwargs": [None]}])]),
        json.dumps({"func_name": "validate_no_commas", "N": None}),
    ],
)
def test_the_published_spellings_of_a_gold_are_read(published):
    assert verify("a b", published, verifier="constraints")
    assert not verify("a, b", published, verifier="constraints")


@pytest.mark.parametrize(
    ("unusable", "cause"),
    [
        (gold([*BOTH, "ratio:overlap"]), "unknown rule: ratio:overlap"),
        (gold(["length_constraints:number_words"], [{"relation": "at least"}]), "num_words"),
        (gold(["length_constraints:number_words"], [{"num_words": 2, "relation": "about"}]), "relation"),
        (gold(["language:response_language"], [{"language": "tlh"}]), "tlh"),
        (gold(["keywords:existence"], [{"keywords": []}]), "keywords"),
        (gold(BOTH, [{}]), "one entry for each rule"),
        (gold([]), "not of the form"),
        ("42", "not of the form"),
        ("[" * 50_000, "not of the form"),
    ],
    ids=range(9),
)
def test_a_row_that_cannot_be_checked_is_set_aside_with_its_cause(unusable, cause):
    assert cause in Judge(Verifying(verifier="constraints")).screen(Prompt("a", "Write.", unusable)).detail
    with pytest.raises(VerifierFailed, match=cause):
        verify("a", unusable, verifier="constraints")


def test_a_right_answer_of_one_word_meets_its_rules():
    assert verify("Paris", gold(["punctuation:no_comma"], [{}]), prompt="Name France's capital. No commas.")
