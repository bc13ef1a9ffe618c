"""From an answer's text to its tree."""

import re
from fractions import Fraction
from functools import lru_cache

from passband.verifiers.math.notation.grammar import AnswerParser, as_text
from passband.verifiers.math.notation.lists import permuted
from passband.verifiers.math.notation.tokens import Token, tokenize
from passband.verifiers.math.notation.tree import Node, Unreadable
from passband.verifiers.math.notation.units import read_unit

MAX_LENGTH = 2000
"""Characters of an answer that is parsed. A longer one matches only the same text."""

_CONDITION = re.compile(
    r"(?:(?:for|where|with) (?=.*\b(?:all|any|some|every|arbitrary|integers?|real|constants?|mathbb)\b)|∀ )"
    r"(?!.*(?:=|≠|\b(?:or|not|except|odd|even|prime)\b))|(?:[,(] )?(?:\w , )*\w ∈ (?:mathbb \{ [ZRN] \}|[ZRN])"
    r"(?: [_^] (?:[*+]|\{ [*+] \}))?(?: \))?$"
)
_DECLARING = frozenset({"∀", "all", "any", "every"})
_DOMAIN = r"(?:mathbb \{ [ZRN] \}|[ZRN])"
_DECLARATION = re.compile(
    r"^∀ \w(?: [>≥] 0| ∈ [^,:]{1,30})? [,:] (?=\w \( \w \) = )"
    r"|^(?:for )?a(?:ll|ny) (?:(?:positive )?integers? |(?:real|natural) numbers? )?(?=\w [≥>] \d)"
    rf"|(?<= )(?:for (?:all|any|every)|∀) (?:real )?\w (?:∈ {_DOMAIN} )?(?=(?:[,;] |or |and )+\w \( \w \) = )"
)
"""Words that only declare a variable: before a function's formula, in "all integers n ≥ 3", or between two formulas."""
_FAMILY = re.compile(rf"\\\{{ (\w) [|:] \1 [=≠] [^,]*, \w ∈ {_DOMAIN} \\\}}")
"""The set of all x = kπ is the formula itself."""
_ANY_ORDER = re.compile(
    r" (?:, )?(?:\( )?(?:and|up to) (?:(?:all|any|its|their|the) )*permutations?(?: thereof)?(?: \))?$"
)
_WHOLE = re.compile(r"\b(?:[ZN]|integers?)\b")
_ASIDE = re.compile(r"([-$\d.,/ ]*\d) +\(([A-Za-z .'’/-]*[A-Za-z]{2}[A-Za-z .'’/-]*|[mgL])\)")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")


def parse(text: str, *, thousands: bool = True, letter_units: bool = False) -> Node:
    """The answer's tree. What the grammar cannot read becomes a `text` node, which matches only its like.

    With `letter_units`, the `m` of `5 m` is metres and not a variable.
    """
    return (_parse_cached if len(text) < 150 else _parse)(text, thousands, letter_units)


def _parse(text: str, thousands: bool, letter_units: bool) -> Node:
    if _PLAIN_NUMBER.fullmatch(text):
        return Node("num", (), Fraction(text if "." in text else int(text)), text.lstrip("-"))
    if len(text) > MAX_LENGTH:
        return Node("text", (), "".join(text.split()))
    if text.endswith(")") and (aside := _ASIDE.fullmatch(text)) and (node := _with_aside(*aside.groups())):
        return node
    tokens = tokenize(text.strip(" \n").removeprefix("**").removesuffix("**"), thousands=thousands)
    while tokens and tokens[-1].text in (".", ",", ";", "。"):
        tokens.pop()
    if not _DECLARING.isdisjoint(token.text.lower() for token in tokens):
        tokens = _without_declarations(tokens)
    if tokens and tokens[0].text == "\\{" and _FAMILY.fullmatch(" ".join(token.text for token in tokens)):
        tokens = tokens[3:-1]
    if letter_units:
        tokens = _with_letter_units(tokens)
    if any(token.text == "over" and token.kind == "sign" for token in tokens):
        tokens = [Token("sign", "{"), *tokens, Token("sign", "}")]
    try:
        if "permutation" in text and (any_order := _ANY_ORDER.search(" ".join(t.text for t in tokens))):
            return permuted(AnswerParser(tokens[: -any_order[0].count(" ")]).whole())
        return AnswerParser(_without_condition(tokens)).whole()
    except Unreadable:
        return as_text(tokens)


_parse_cached = lru_cache(maxsize=4096)(_parse)


def _with_aside(value: str, words: str) -> Node | None:
    """`9 (apples)` and `45 (ft)`, as word problems write their golds."""
    node = parse(value)
    try:
        unit = read_unit(re.findall("[a-z]+", words.lower().replace("/", " per ")), aside=True)
    except Unreadable:
        return None
    return node if node.kind not in ("num", "div") else Node("unit", (node,), unit)


def spelling(text: str) -> str:
    """The text with spacing and the choice of notation taken out."""
    return "".join(token.text for token in tokenize(text) if token.text not in ("{", "}"))


def _without_declarations(tokens: list[Token]) -> list[Token]:
    spelled = "".join(f"{token.text.lower() if token.kind == 'word' else token.text} " for token in tokens)
    for declaration in reversed([*_DECLARATION.finditer(spelled)]):
        start = spelled.count(" ", 0, declaration.start())
        tokens = tokens[:start] + tokens[start + declaration[0].count(" ") :]
    return tokens


def _without_condition(tokens: list[Token]) -> list[Token]:
    """Drop a closing `for all real x` or `k ∈ ℤ`, which only declares a variable."""
    for position, token in enumerate(tokens):
        opens = token.text in ("for", "where", "with", "∀") or (
            token.text in (",", "(") and "∈" in [each.text for each in tokens[position + 2 : position + 7]]
        )
        if opens and position:
            letters = {each.text for each in tokens[:position] if each.kind == "letter"}
            condition = " ".join(each.text for each in tokens[position:])
            # In `x > 0, x ∈ ℤ` the condition narrows the answer.
            bounded = len(letters) == 1 and any(each.text in "<≤>≥" for each in tokens[:position])
            if letters and _CONDITION.match(condition) and not (bounded and _WHOLE.search(condition)):
                return tokens[: position - (tokens[position - 1].text in (",", "("))]
            if token.kind == "word":
                break
    return tokens


def _with_letter_units(tokens: list[Token]) -> list[Token]:
    for position, token in enumerate(tokens[1:], 1):
        after_value = tokens[position - 1].kind == "number" or tokens[position - 1].text in ("}", "π", ")")
        apart = token.spaced or token.text in "mgL"
        if token.kind == "letter" and after_value and apart and token.text in "mgshLNJVWK":
            return [*tokens[:position], token._replace(kind="word"), *tokens[position + 1 :]]
    return tokens
