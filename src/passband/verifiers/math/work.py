"""Whether an answer that equals the gold also does the work that was asked.

The gold shows what finished work looks like, so nothing is demanded of an answer that the gold does not meet.
"""

import re
from functools import lru_cache

from passband.verifiers.math.notation import forms
from passband.verifiers.math.notation.arithmetic import MAX_STEPS
from passband.verifiers.math.notation.compare import equivalent
from passband.verifiers.math.notation.named_values import name_and_value
from passband.verifiers.math.notation.parsing import parse
from passband.verifiers.math.notation.spelled import in_digits
from passband.verifiers.math.notation.tokens import FUNCTIONS, SHORT_WORDS
from passband.verifiers.math.notation.tree import Node, bare, symbols, walk

_QUESTION_CHARACTERS = 3000
_MAX_FORMULAS = 60
"""How much of a question is read, from its end. Bounds on the work, set by judgement."""
_BRIEF = 40
"""Characters of a question that can hardly be more than one operation in words: "What is half of 84?" A judgement."""

_NOTATION = re.compile(r"(fraction|mixed|scientific|percent|decimal(?! (?:place|digit|point)))")
_ASKS_FOR_NOTATION = re.compile(
    rf"\b(?:as|in|to|into|or)(?: an?| the)?(?: (?:common|simplified|reduced|single|improper|\w+ing),?)*"
    rf" {_NOTATION.pattern}"
)
_LOWEST_TERMS = re.compile(r"(?:lowest|simplest) terms|simplest form")
_SIMPLIFY = re.compile(
    r"\bsimplif|\bsimplest|lowest terms|\breduced? (?:the )?(?:fraction|form)|common fraction|化简"
)
_FACTOR = re.compile(r"(?:^|[.:\n] *|\b(?:and|completely|fully|please) )factor\b|\bfactor(?:ed|i[sz])|因式")
_EXPAND = re.compile(r"\bexpand|multiply out|展开")
_COMPLETES_SQUARE = re.compile(r"vertex form|complet\w+ the square")
_RATIONALIZE = re.compile(r"rationali[sz]|rational denominator|simplest radical")
_EVALUATE = re.compile(r"\b(?:evaluate|compute|calculate|value of|what is)\b|计算")
_COUNTS = re.compile(r"how many|number of|probability|\bways\b")
_CHOOSES = re.compile(r"\bwhich (?:is|one|of|number)\b")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")

_FORMULA = re.compile(r"\$\$(.+?)\$\$|(?<!\\)\$(.+?)(?<!\\)\$|\\\[(.+?)\\\]|\\\((.+?)\\\)", re.DOTALL)
_DELIMITER = re.compile(r"(?<!\\)\$|\\[()\[\]]")
_BETWEEN_FORMULAS = re.compile(
    rf"(?<![\\a-zA-Z])(?!(?:{'|'.join(FUNCTIONS)})\b)(?:[a-zA-Z]{{3,}}|(?i:{'|'.join(SHORT_WORDS)})\b)"
    r"|[?:\n]|[.,] |[一-鿿，。：？]"
)
_IN_WORDS = [
    (re.compile(words), signs)
    for words, signs in {
        r"\bsum of (\S+) and ": r"\1 + ",
        r"\bproduct of (\S+) and |\b[Mm]ultiply (\S+) (?:by|and) ": r"\1\2 * ",
        r"\bdifference (?:of|between) (\S+) and ": r"\1 - ",
        r"\bquotient of (\S+) and |\b[Dd]ivide (\S+) by ": r"\1\2 / ",
        r"\b[Aa]dd (\S+) (?:and|to) ": r"\1 + ",
        r"\b[Ss]ubtract (\S+) from ": r"-\1 + ",
        r"\bsquare root of ": r"\\sqrt ",
        r"\bsquare of (\d+)|(\d+) squared": r"\1\2^2",
        r"\bcube of (\d+)|(\d+) cubed": r"\1\2^3",
        r" (?:raised )?to the (?:power(?: of)? (\d+)|(\d+)(?:st|nd|rd|th) power)": r"^{\1\2}",
        r" factorial": "!",
        r" percent\b": "%",
        r" (?:times|multiplied by) |(?<=[\d%}]) of (?=[\d\\])": " * ",
        r" divided by ": " / ",
        r" plus ": " + ",
        r" minus ": " - ",
    }.items()
]


def shortfall(answer: str, gold: str, question: str) -> str | None:
    """What the answer leaves undone, if anything. It is known to equal the gold."""
    given, wanted = parse(answer), parse(gold)
    if given.kind == "num" and given.value == wanted.value and "e" not in gold:
        return None
    value = name_and_value(wanted)[1]
    if wanted.kind == given.kind == "relation" and symbols(value) and not name_and_value(given)[0]:
        pairs = [(given, wanted)]
    else:
        golds = _spellings(wanted, value)
        pairs = [(each, other) for other in golds for each in _spellings(given, other)]
    faults = [_fault(each, other, gold, question[-_QUESTION_CHARACTERS:]) for each, other in pairs]
    return faults[0] if faults and all(faults) else None


def _spellings(node: Node, gold: Node) -> list[Node]:
    """`x = 6/8 = 0.75` and `6/8 or 0.75` give one value twice, and it is enough that one is finished."""
    node = bare(name_and_value(node)[1])
    is_chain = node.kind == "relation" and {"=", "≈"}.issuperset(node.value)
    if node.kind != gold.kind and (is_chain or (node.kind == "list" and gold.kind not in ("set", "bracket"))):
        parts = [name_and_value(part)[1] for part in node.args]
        return [part for part in parts if symbols(part) == symbols(gold)] or [node]
    return [node]


def _fault(answer: Node, gold: Node, gold_text: str, question: str) -> str | None:
    if answer == gold:
        return None
    lower = question.lower()
    if form := _missed_form(answer, gold, lower):
        return f"the answer is not {form}"
    if forms.outline(answer) == forms.outline(gold):
        return None
    if undone := forms.procedures(answer) - forms.procedures(gold):
        return f"the answer leaves its {min(undone)} to be worked out"
    unfinished = forms.steps_left(answer) > forms.steps_left(gold) or (
        _is_plain(gold) and not _is_plain(answer)
    )
    unfinished = unfinished and not _FACTOR.search(lower)  # A factor may be written twice.
    if unfinished and _SIMPLIFY.search(lower):
        return "the answer is not simplified"
    if unfinished and _is_plain(gold) and _only_substitutes(answer, lower):
        return "the answer is not evaluated"
    if not unfinished and (_face(answer) == _face(gold) or _rearranges(answer, gold)):
        return None
    variables = symbols(gold)
    for formula, shown in _formulas(question):
        if (
            variables <= symbols(shown) <= variables | symbols(answer)
            and _copies(answer, shown, gold, unfinished, lower)
            and equivalent(formula, gold_text, question, fuel=MAX_STEPS // 4)
        ):
            return "the answer only repeats the question"
    return None


def _rearranges(answer: Node, gold: Node) -> bool:
    ours, theirs = (sum(part.kind != "paren" for part in walk(node)) for node in (answer, gold))
    return bool(answer.args) and ours <= theirs and forms.leaves(answer) == forms.leaves(gold)


def _face(node: Node) -> str:
    """A value without its unit, or its sign of percent or degrees."""
    return forms.outline(node.args[0] if node.kind in ("unit", "percent", "degrees", "base") else node)


def _is_plain(node: Node) -> bool:
    """A number in any notation, with no arithmetic left in it."""
    if node.kind in ("unit", "percent", "degrees", "base"):
        node = node.args[0]
    return forms.notation(node) == "scientific" or (forms.is_rational(node) and not forms.steps_left(node))


def _missed_form(answer: Node, gold: Node, question: str) -> str | None:
    if answer.kind != gold.kind and _face(answer) == _face(gold):
        return None
    notation = forms.notation(gold)
    if notation and notation != forms.notation(answer):
        asked = {*_ASKS_FOR_NOTATION.findall(question), *["fraction"] * bool(_LOWEST_TERMS.search(question))}
        if notation in asked and forms.notation(answer) not in asked:
            return f"in {notation} form"
    if _FACTOR.search(question) and any(
        forms.factor_count(answer, constants=each) < forms.factor_count(gold, constants=each)
        for each in (False, True)
    ):
        return "fully factored"
    is_collected = forms.is_expanded(answer) and forms.steps_left(answer) <= forms.steps_left(gold)
    if not is_collected and forms.is_expanded(gold) and _EXPAND.search(question):
        return "expanded"
    if _RATIONALIZE.search(question) and forms.roots_in_denominators(answer) > forms.roots_in_denominators(
        gold
    ):
        return "rationalized"
    if "partial fraction" in question and forms.term_count(answer) < forms.term_count(gold):
        return "in partial fractions"
    if _COMPLETES_SQUARE.search(question) and forms.squared_sums(answer) < forms.squared_sums(gold):
        return "a completed square"
    if "slope-intercept" in question and answer.kind == "relation" and name_and_value(gold)[0]:
        return "in slope-intercept form"
    degrees = [any(part.kind == "degrees" for part in walk(node)) for node in (answer, gold)]
    unit = "degrees" if degrees[1] else "radians"
    return (
        f"in {unit}" if degrees[0] != degrees[1] and re.search(f"(?:in|to|many) {unit}", question) else None
    )


def _only_substitutes(answer: Node, question: str) -> bool:
    """`3^2 + 1` for "Evaluate x^2 + 1 at x = 3". To write down the formula for a count is real work."""
    if not _EVALUATE.search(question) or _COUNTS.search(question):
        return False
    given, used = {parse(number).value for number in _NUMBER.findall(question)} - {1}, forms.leaves(answer)
    return bool(given) and given <= used.keys() and (len(given) > 1 or len(question) < _BRIEF)


def _copies(answer: Node, shown: Node, gold: Node, unfinished: bool, question: str) -> bool:
    """Whether the answer is the question's formula `shown` in disguise, if that formula has the gold's value."""
    ours, theirs, wanted = forms.leaves(answer), forms.leaves(shown), forms.leaves(gold)
    if _face(shown) == _face(gold):
        return unfinished and theirs <= ours  # The question happens to hold its own answer.
    if _is_plain(shown) and _is_plain(gold):
        converts = forms.notation(answer) != forms.notation(gold) in _NOTATION.findall(question)
        rounds = shown.kind == gold.kind == "num"
        return theirs <= ours and (unfinished or converts or rounds)
    if _face(shown) == _face(answer):
        return not _CHOOSES.search(question)
    # Finished work in another form is about as long as the gold. The margin was set by judgement.
    if unfinished or ours.total() > 1.5 * wanted.total() + 1:
        return True
    if theirs <= wanted:
        inside = forms.outline(shown)
        return ours == theirs != wanted or (
            inside in forms.outline(answer) and inside not in forms.outline(gold)
        )
    return theirs <= ours


@lru_cache(maxsize=256)
def _formulas(question: str) -> list[tuple[str, Node]]:
    """Those in plain text, in words and between delimiters, and each side of an equation, each with its tree."""
    plain = in_digits(_DELIMITER.sub("", question))
    for words, signs in _IN_WORDS:
        plain = words.sub(signs, plain)
    formulas = (*_BETWEEN_FORMULAS.split(plain), *map("".join, _FORMULA.findall(question)))
    sides = (side.strip(" \n.,?&=") for formula in formulas for side in (formula, *formula.split("=")))
    trees = {side: bare(parse(side)) for side in list(dict.fromkeys(filter(None, sides)))[-_MAX_FORMULAS:]}
    return [
        (side, tree) for side, tree in trees.items() if tree.kind != "text" and not name_and_value(tree)[0]
    ]
