"""Numbers written in English words."""

import re
from fractions import Fraction

_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"

SMALL = {word: value for value, word in enumerate(_CARDINALS.split())}
SMALL |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "myriad": 10**4,  # 万
    "million": 10**6,
    "oku": 10**8,  # 亿
    "billion": 10**9,
    "trillion": 10**12,
}
ORDINALS = {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
_PARTS = {word: value for word, value in ORDINALS.items() if value > 2} | {"half": 2, "quarter": 4}
_PARTS |= {word + "s": value for word, value in _PARTS.items()} | {"halves": 2}

_ANY_SMALL = "|".join(sorted(SMALL, key=len, reverse=True))
_WHOLE = rf"(?:{_ANY_SMALL})(?:[ -](?:(?:{'|'.join(SCALES)})(?: and(?= (?:{_ANY_SMALL})))?|{_ANY_SMALL}))*"
# "Three quarters" is as often three coins, so only the hyphen makes it a fraction.
_PART = rf"(?:{'|'.join(word for word in _PARTS if word != 'quarters')}|(?<=-)quarters)"
_SPELLED = re.compile(
    rf"(?<![\w\\])(negative |minus )?({_WHOLE}|\d{{1,9}}(?= and a half))(?:( and a half)|[ -]({_PART}))?\b",
    re.IGNORECASE,
)
_FIRST_WORDS = frozenset({*SMALL, "half"})
_WORD = re.compile("[a-z]{3,}")


def in_digits(text: str) -> str:
    """`twenty-five` becomes `25`, and `two thirds` becomes `2/3`."""
    if _FIRST_WORDS.isdisjoint(_WORD.findall(text.lower())):
        return text
    return _SPELLED.sub(_digits, text)


def _digits(match: re.Match[str]) -> str:
    sign, words, half, part = match.groups()
    total, group, room = 0, 0, 100
    for word in re.split("[ -]", words.lower().replace(" and", "")):
        if word in SCALES:
            group, room = group * SCALES[word], 100
            if SCALES[word] > 100:
                total, group = total + group, 0
        elif word.isdigit():
            group = int(word)
        elif SMALL[word] < room:
            group, room = group + SMALL[word], 10 if SMALL[word] >= 20 else 0
        else:
            # "One two three" is three numbers, not their sum.
            return " ".join(str(SMALL.get(each, each)) for each in re.split("[ -]", words.lower()))
        if group > 10**15:
            return match[0]
    value = Fraction(total + group, _PARTS[part.lower()] if part else 1) + Fraction(bool(half), 2)
    return f"-{value}" if sign else str(value)
