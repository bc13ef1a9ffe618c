"""The Chinese words that assert, deny, hedge or change a value, in English, so that the same rules read both."""

import re

_ENGLISH = {
    "Answer:": "答: 答案: 答案为: 答案是: 【答案】",
    "answer is": "正确答案是 正确答案为 答案是 答案为 答案应该是 答案应为 答案就是 故选 应选 所以选 因此选",
    "answer": "答案 正确答案",
    "option": "选项",
    "choose": "选 选择",
    "is": "是 为 等于 应该是 应为 共有 一共 总共 一共有 总共有 还剩 还剩下 剩下 剩余 得到 解得 可得 需要",
    "is not": "不是 不为 不等于 不可能是 不应该是 并非",
    "is wrong": "是错的 是错误的 不对 不正确 有误 错误",
    "is correct": "是正确的 正确 是对的",
    "Check": "检验 验算 验证",
    "would you": "需要我 还需要我 要不要",
    "only": "只有",
    "so": "所以 因此 故 综上 于是 从而",
    "because": "因为 由于",
    "if": "如果 假设 若",
    "otherwise": "否则",
    "or": "或 或者 或是 还是",
    "and": "和 且",
    "maybe": "可能是 也可能是 可能为 也可能为 也许 或许 也许是 或许是",
    "more than": "大于 超过 多于",
    "less than": "小于 少于 不到",
    "or more": "以上",
    "or less": "以下",
    "the": "以上的 以下的",
    "has": "有",
    "wait": "等等 等一下",
    "mistake": "算错 错了",
    "cannot be determined": "无法确定 不能确定 不知道",
    "squared": "的平方",
    "cubed": "的立方",
    "sqrt": "根号",
    "myriad": "万",
    "oku": "亿",
}
_WORDS = {word: f" {english} " for english, words in _ENGLISH.items() for word in words.split()}
_WORDS |= {"吗": "?", "。": ".\n", "？": "?\n", "，": ", ", "；": "; "}
_WORD = re.compile("|".join(sorted(_WORDS, key=len, reverse=True)))
_CHARACTER = re.compile("[一-鿿]")
_NEGATIVE = re.compile(r"负 ?(?=[\d$\\])")
_FRACTION = re.compile(r"(?<!\d)(\d+|百)分之(\d+(?:\.\d+)?)")
_COMPARISON = re.compile(r"比 ?([a-z]) ?(?:([多大])|[少小]) ?(\d+)")
_DIGITS = {numeral: value for value, numeral in enumerate("零一二三四五六七八九")} | {"两": 2}
_TENS = {"十": 10, "百": 100, "千": 1000}
# Numerals also begin words, as in 一共 and 三角形, so they are read only where a value is stated.
_NUMERAL = re.compile(
    r"(?:^|(?<=[是为剩下有于共负之:：]))(?!一[个共定些样起]|十分|[百千]|.[角边面棱次])"
    r"(?:[零一二两三四五六七八九十百]|千(?![米克瓦卡焦])){1,9}"
)


def _in_digits(numeral: re.Match[str]) -> str:
    total = digit = 0
    for character in numeral[0]:
        if character in _TENS:
            total, digit = total + (digit or 1) * _TENS[character], 0
        elif digit:
            return numeral[0]  # 三四 is "three or four".
        else:
            digit = _DIGITS[character]
    return str(total + digit)


def is_chinese(text: str) -> bool:
    if text.isascii():
        return False
    # In UTF-8 each of these characters begins with one of six bytes, which are far quicker to look for.
    data = text.encode(errors="ignore")
    return any(map(data.__contains__, range(0xE4, 0xEA))) and bool(_CHARACTER.search(text))


def in_english(text: str) -> str:
    """Every other word stays as it is."""
    text = _NUMERAL.sub(_in_digits, text)
    text = _FRACTION.sub(lambda match: f"{match[2]}%" if match[1] == "百" else f"{match[2]}/{match[1]}", text)
    text = _COMPARISON.sub(
        lambda match: f" {match[3]} {'more' if match[2] else 'less'} than {match[1]} ", text
    )
    text = _NEGATIVE.sub(" -", text.replace("：", ":").replace("．", "."))
    return re.sub("  +", " ", _WORD.sub(lambda word: _WORDS[word[0]], text))
