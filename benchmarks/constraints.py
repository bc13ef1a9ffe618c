"""Agreement with lm-eval on IFEval's 25 rules: `python -m benchmarks.constraints DATA_DIR [SEED]`.

It needs `lm-eval[ifeval]`, which downloads NLTK's sentence model unless NLTK_DATA has it. The texts are real models'
responses and MMLU questions. Each rule gets arguments near the text's own counts, and half of the texts are edited
towards meeting the rule, since few would otherwise.

The two differ where lm-eval splits sentences with a trained model, splits words in another way, or uses another
language detector, which rejects some English texts once they are in capitals.
"""

import gzip
import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from passband import verify

CASES_PER_RULE = 400


def read(path):
    with gzip.open(path, "rt") as file:
        return [json.loads(line) for line in file]


def texts_in(data):
    """Three kinds of text in equal numbers, so that the many short solutions do not drown the prose."""
    names = ("speed_groups", "mip_math")
    kinds = [[row["response"] for row in read(data / f"verdicts/{name}.jsonl.gz")] for name in names]
    kinds.append([row["eval_prompt"] for row in read(data / "contamination/knowledge.jsonl.gz")])
    # lm-eval knows no reasoning blocks.
    return [[text.rpartition("</think>")[2].strip()[:3000].strip() for text in kind] for kind in kinds]


def cases_of(text, rng):
    """For each rule: its arguments, and the text as edited for it."""
    words, paragraphs = re.findall(r"[A-Za-z]{3,}", text) or ["sea"], text.split("\n\n")
    word, letter, some = rng.choice([*words[:3], "sea", "the"]), rng.choice("aeqz"), rng.randint(1, 4)
    relation, nth = rng.choice(["less than", "at least"]), rng.randint(1, len(paragraphs))

    def near(count):
        return max(1, round(count * rng.uniform(0.7, 1.3)) + rng.randint(-1, 1))

    def wrapped(before, after):
        return re.sub(r"[A-Za-z]{5,}", lambda found: before + found[0] + after, text, count=near(some))

    sentences, capitals = len(re.findall(r"[.?!]\s", text)) + 1, len(re.findall(r"\b[A-Z]+\b", text))
    first_word = (re.findall(r"[a-z]+", paragraphs[nth - 1].lower()) or ["so"])[0]
    marker = rng.choice(["P.S.", "P.P.S"])
    return {
        "keywords:existence": ({"keywords": [word, words[-1]]}, text),
        "keywords:frequency": (
            {"keyword": word, "frequency": near(text.count(word)), "relation": relation}, text
        ),
        "keywords:forbidden_words": ({"forbidden_words": [word[: rng.randint(3, 8)]]}, text),
        "keywords:letter_frequency": (
            {"letter": letter, "let_frequency": near(text.count(letter)), "let_relation": relation}, text
        ),
        "language:response_language": ({"language": rng.choice(["en", "de"])}, text),
        "length_constraints:number_sentences": ({"num_sentences": near(sentences), "relation": relation}, text),
        "length_constraints:number_paragraphs": (
            {"num_paragraphs": near(len(paragraphs))}, "\n***\n".join(paragraphs)
        ),
        "length_constraints:number_words": ({"num_words": near(len(text.split())), "relation": relation}, text),
        "length_constraints:nth_paragraph_first_word": (
            {"num_paragraphs": len(paragraphs), "nth_paragraph": nth, "first_word": first_word}, text
        ),
        "detectable_content:number_placeholders": ({"num_placeholders": some}, wrapped("[", "]")),
        "detectable_content:postscript": ({"postscript_marker": marker}, f"{text}\n{marker} Bye."),
        "detectable_format:number_bullet_lists": (
            {"num_bullets": some}, text + f"\n{rng.choice('*-')} more" * near(some)
        ),
        "detectable_format:constrained_response": ({}, f"{text} My answer is maybe."),
        "detectable_format:number_highlighted_sections": ({"num_highlights": some}, wrapped("*", "*")),
        "detectable_format:multiple_sections": (
            {"section_spliter": "Section", "num_sections": some}, wrapped("Section 1 ", "")
        ),
        "detectable_format:json_format": ({}, rng.choice(["%s", "```json\n%s\n```"]) % json.dumps({"a": text})),
        "detectable_format:title": ({}, wrapped("<<", ">>")),
        "combination:two_responses": ({}, f"{text}\n******\n{rng.choice([text, word])}"),
        "combination:repeat_prompt": ({"prompt_to_repeat": "Say why."}, f"Say why. {text}"),
        "startend:end_checker": ({"end_phrase": "Any questions?"}, f"{text} Any questions?"),
        "startend:quotation": ({}, f'"{text}"'),
        "change_case:capital_word_frequency": (
            {"capital_frequency": near(capitals), "capital_relation": relation}, text
        ),
        "change_case:english_capital": ({}, text.upper()),
        "change_case:english_lowercase": ({}, text.lower()),
        "punctuation:no_comma": ({}, text.replace(",", "")),
    }  # fmt: skip


def main(data, seed=0):
    import langdetect
    from lm_eval.tasks.ifeval.instructions_registry import INSTRUCTION_DICT

    langdetect.DetectorFactory.seed = 0
    rng, kinds = random.Random(seed), texts_in(data)
    agreed, met, seconds = Counter(), Counter(), Counter()
    for _ in range(CASES_PER_RULE):
        text = rng.choice([text for text in rng.choice(kinds) if text])
        for name, (arguments, edited) in cases_of(text, rng).items():
            response, began = rng.choice([text, edited]), time.process_time()
            rule = INSTRUCTION_DICT[name](name)
            rule.build_description(**arguments)
            theirs, between = bool(rule.check_following(response)), time.process_time()
            gold = json.dumps({"instruction_id_list": [name], "kwargs": [arguments]})
            ours = verify(response, gold, verifier="constraints").solved
            seconds.update(theirs=between - began, ours=time.process_time() - between)
            agreed[name] += ours == theirs
            met[name] += theirs
    print("| Rule | Met, by lm-eval | Agreement |\n|---|---|---|")
    for name, count in agreed.items():
        print(f"| `{name}` | {met[name] / CASES_PER_RULE:.0%} | {count / CASES_PER_RULE:.1%} |")
    cases = CASES_PER_RULE * len(agreed)
    print(f"| All {cases:,} cases | {met.total() / cases:.0%} | {agreed.total() / cases:.2%} |")
    print(f"\nCPU seconds: passband {seconds['ours']:.1f}, lm-eval {seconds['theirs']:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
