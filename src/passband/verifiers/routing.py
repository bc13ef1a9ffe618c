"""Which verifier a gold goes to, when neither the recipe nor the row names one."""

import re
from functools import lru_cache

from passband.types import Prompt, question_of
from passband.verifiers.base import looks_like_tests
from passband.verifiers.choice.options import letter_of, options_in
from passband.verifiers.math.verifier import MAX_GOLD_WORDS
from passband.verifiers.none import foreign_kind

_BY_KEYS = (
    ("countdown", {"target", "numbers"}),
    ("countdown", {"target", "nums"}),
    ("knights", {"solution_text_format"}),
)
"""The verifiers whose gold is a JSON object, and the keys that mark it."""
_KEY = re.compile(r'"(\w+)" ?:')
_RULES = re.compile(
    r"""[\s\["']*\{.*["'](?:instruction_id|instruction_id_list|func_name)\\?["']\s*:""", re.DOTALL
)
_LONGEST_CACHED = 2000
_WORD = re.compile(r"[ぁ-鿿]{2}|[^\W\d_ぁ-鿿]{2,}")
"""Chinese and Japanese have no spaces, and about two characters to a word."""
_NOTATION = re.compile(r"[$\\=^]|####")
_MATHS = re.compile(r"[\d$\\=]|triangle|integer|number|polygon|circle")


def verifier_for(prompt: Prompt, *, has_judge: bool = False) -> str:
    """The row's own verifier, else the one that fits its gold. That is `none` if no verifier understands it."""
    if prompt.verifier:
        return prompt.verifier
    gold = prompt.gold
    if gold.isdigit():
        return "math"
    if (letter := letter_of(gold)) and letter in options_in(question_of(prompt.prompt)):
        return "choice"
    name = _by_shape_cached(gold) if len(gold) <= _LONGEST_CACHED else _by_shape(gold)
    is_free_form = (
        name == "math" and _is_prose(gold) and (has_judge or not _MATHS.search(question_of(prompt.prompt)))
    )
    return "judge" if is_free_form else name


def _is_prose(gold: str) -> bool:
    if (
        (gold.isascii() and gold.count(" ") < MAX_GOLD_WORDS)
        or _NOTATION.search(gold)
        or gold.startswith("[")
    ):
        return False
    return len(_WORD.findall(gold)) > MAX_GOLD_WORDS


def _by_shape(gold: str) -> str:
    if looks_like_tests(gold):
        return "code"
    if _RULES.match(gold):
        return "constraints"
    if gold.lstrip().startswith("{"):
        keys = set(_KEY.findall(gold))
        for name, marks in _BY_KEYS:
            if marks <= keys:
                return name
    return "none" if foreign_kind(gold) else "math"


_by_shape_cached = lru_cache(maxsize=4096)(_by_shape)
