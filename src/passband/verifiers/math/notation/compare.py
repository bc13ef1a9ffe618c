"""Whether an answer means the same as the gold."""

import re
from collections.abc import Sequence
from itertools import pairwise

from passband.verifiers.math.notation.arithmetic import MAX_STEPS, Calculator, OutOfFuel, Undefined, is_real
from passband.verifiers.math.notation.cleaning import ENTER, LEAVE, cleaned, with_decimal_points
from passband.verifiers.math.notation.integers import same_class
from passband.verifiers.math.notation.lists import spread
from passband.verifiers.math.notation.named_values import (
    bound_variables,
    by_name,
    name_and_value,
    other_periods,
    renamings,
    same_name,
)
from passband.verifiers.math.notation.parsing import MAX_LENGTH, parse
from passband.verifiers.math.notation.quantities import same_quantity
from passband.verifiers.math.notation.regions import MIRRORED, names_region, same_region
from passband.verifiers.math.notation.scalars import proportion, rounds_to
from passband.verifiers.math.notation.tree import Node, bare, number, renamed, symbols, walk
from passband.verifiers.math.notation.vectors import as_tuples

# A quantity that the grammar has no form for may still be given a value: \lim_{x \to 0} f(x) = 3.
_UNREAD_NAME = re.compile(
    r"(?:\\(?:lim|sum|prod|int|max|min|det|deg|Pr)|P\()(?!.*(?:,|\\text|\\ne|\bor\b))[^=]{0,200}=([^=]+)"
)
ASKS_FOR_SEVERAL = re.compile(r"\b(?:(?:[Ff]ind|[Dd]etermine|[Ll]ist) all|roots|solutions)\b")
_REMARK = re.compile(
    r"(?P<value>.{1,200}?)(?:\( ?(?P<again>(?:or|≈|\\approx)[^()]+)\)"
    r"|,? \(? ?(?:(?:attained|achieved) )?(?:when|at) [a-z] ?=[^;,a-z]*(?:\\[a-z]+[^;,a-z]*)*"
    r"|[,(] ?n ?(?:\\geq?|≥) ?[01] ?\)?)"
)
_NO_TEXT_MARKS = str.maketrans(ENTER + LEAVE, "  ")
_AS_FLOOR = str.maketrans("[]", "⌊⌋")
_CONSTANTS = (Node("symbol", (), "C"), Node("symbol", (), "c"))
_SPACE_IN_NAME = re.compile(r"(?<=[A-Z]) (?=[A-Z])")
_UNIT_VECTORS = frozenset("jkîĵ")
_SEQUENCES = ("list", "set", "bracket", "matrix")
_ASKS_FOR_ORDER = re.compile(
    r"(?:increasing|decreasing|ascending|descending|that|this) order|in order from|respectively\W*$"
    r"|(?:least|smallest|greatest|largest) to (?:the )?(?:least|smallest|greatest|largest)"
)


def equivalent(answer: str, gold: str, prompt: str = "", *, fuel: int = MAX_STEPS) -> bool:
    """The prompt settles what notation leaves open, such as whether order matters.

    A comma between digits in an answer is also tried as a decimal comma, unless the gold is a list or the prompt asks
    for several values. Between semicolons it always is. A gold's comma is decimal only as `0{,}5`.
    """
    a, g = parse(answer), parse(gold)
    if a == g or (
        a.kind == g.kind == "text" and _SPACE_IN_NAME.sub("", a.value) == _SPACE_IN_NAME.sub("", g.value)
    ):
        return a.kind != "text" or bool(a.value)
    if a.kind == g.kind == "num":
        # Only significant figures can make numbers meet that are a whole unit apart.
        apart = "." not in g.written and abs(a.value - g.value) >= 1
        if a.value == g.value or (apart and "sig" not in prompt and "s.f" not in prompt):
            return bool(a.value == g.value)
    if same_class(answer, gold, prompt):
        return True
    readings = [(a, g)]
    if len(answer) < 300 and ("(" in answer or "=" in answer) and g.kind != "text" and not names_region(g):
        readings += [(parse(value), g) for value in _without_remark(answer)]
    if ("floor" in answer) != ("floor" in gold) and "[" in answer + gold:  # The older sign for a floor.
        readings.append((parse(answer.translate(_AS_FLOOR)), parse(gold.translate(_AS_FLOOR))))
    if (a.kind in _SEQUENCES) != (g.kind in _SEQUENCES) and "," in (gold if a.kind in _SEQUENCES else answer):
        readings.append(
            (a, parse(gold, thousands=False)) if a.kind in _SEQUENCES else (parse(answer, thousands=False), g)
        )
    if (
        "," in answer
        and (";" in answer or g.kind not in _SEQUENCES)
        and len(answer) <= MAX_LENGTH
        and (";" in answer or not ASKS_FOR_SEVERAL.search(prompt))
        and (pointed := with_decimal_points(answer))
    ):
        # Against one number, `5,5` is five and a half, and not five said twice.
        a, readings = parse(pointed), [] if g.kind == "num" else readings
        readings.append((a, g))
    if symbols(a) and not symbols(g):
        readings.append((parse(answer, letter_units=True), g))
    elif symbols(g) and not symbols(a) and ("." in gold or a.kind == "unit"):
        readings.append((a, parse(gold, letter_units=True)))
    if a.kind == "text" and g.kind not in ("text", "relation") and (named := _UNREAD_NAME.fullmatch(answer)):
        readings.append((parse(named[1]), g))
    readings += [(renamed(a, names), g) for names in renamings(a, g, prompt)]
    if "pi" in gold or "π" in gold:
        readings += [(other, g) for each, _ in readings for other in other_periods(each, g, prompt)]
    if not _UNIT_VECTORS.isdisjoint(answer + gold):
        readings += as_tuples(answer, gold)
    if g.kind == "relation":
        readings += [(relation, g) for relation in _as_relations(a, g, prompt)]
    comparison = _Comparison(prompt, Calculator(fuel))
    try:
        for natural_log in (False, True) if "log" in answer or "log" in gold else (False,):
            comparison.calculator.natural_log = natural_log
            if any(comparison.same(*reading) for reading in readings):
                return True
    except OutOfFuel:
        pass
    return False


def _as_relations(answer: Node, gold: Node, prompt: str) -> list[Node]:
    """`b, a, c` where an order was asked for is `b < a < c`, and `2x + 1` for a curve's equation is `y = 2x + 1`."""
    if answer.kind == "list" and len(answer.args) == len(gold.args) > 2 and set(gold.value) in ({"<"}, {">"}):
        return [gold._replace(args=answer.args)] if _ASKS_FOR_ORDER.search(prompt) else []
    if gold.value == ("=",) and answer.kind != "relation" and symbols(answer) == {"x"} < symbols(gold):
        return [Node("relation", (Node("symbol", (), "y"), answer), ("=",))]
    return []


def _without_remark(answer: str) -> list[str]:
    """`5 (when x = 2)` is 5. `1/2 (or 0.5)` and `√2 (≈ 1.41)` say it again, and both values must hold."""
    remark = _REMARK.fullmatch(" ".join(cleaned(answer).translate(_NO_TEXT_MARKS).split()))
    return [f"{remark['value']} {remark['again'] or ''}"] if remark else []


class _Comparison:
    def __init__(self, prompt: str, calculator: Calculator) -> None:
        self.prompt = prompt
        self.calculator = calculator

    def same(self, answer: Node, gold: Node) -> bool:
        self.calculator.spend(sum(1 for node in (answer, gold) for _ in walk(node)))
        if answer == gold:
            return True
        answer, gold = spread(answer), spread(gold)
        if names_region(answer) or names_region(gold):
            try:
                return same_region(self.calculator, answer, gold)
            except Undefined:
                pass
        if answer.kind in ("list", "set") or gold.kind in ("list", "set"):
            return self._same_collection(answer, gold)
        if any(node.kind == "relation" or name_and_value(node)[0] for node in (answer, gold)):
            return self._same_statement(answer, gold)
        answer, gold = _entrywise(answer), _entrywise(gold)
        if "matrix" in (answer.kind, gold.kind):
            answer, gold = _as_matrix(answer), _as_matrix(gold)
        if answer.kind in ("bracket", "matrix") and gold.kind in ("bracket", "matrix"):
            return _same_shape(answer, gold) and self._in_order(answer.args, gold.args)
        if answer.kind == gold.kind and answer.kind in ("union", "builder", "cases"):
            return self._in_any_order(answer.args, gold.args)
        if "text" in (answer.kind, gold.kind):
            return answer == gold
        # A sum that is left to be worked out is no closed form.
        if _has_series(answer) and not _has_series(gold):
            return False
        return same_quantity(self.calculator, answer, gold, self.prompt) or self._same_family(answer, gold)

    def _same_family(self, answer: Node, gold: Node) -> bool:
        """Antiderivatives may differ by a constant, which their `+ C` takes up."""
        if not all(node.kind == "add" and node.args[-1] in _CONSTANTS for node in (answer, gold)):
            return False
        if not re.search(r"\\int|∫|ntegra|ntiderivative", self.prompt):
            return False
        return proportion(self.calculator, _difference((answer, gold)), number(1)) is not None

    def _in_order(self, answers: Sequence[Node], golds: Sequence[Node]) -> bool:
        return len(answers) == len(golds) and all(map(self.same, answers, golds))

    def _in_any_order(self, answers: Sequence[Node], golds: Sequence[Node]) -> bool:
        unmatched = list(golds)
        if len(answers) != len(golds):
            return False
        for answer in answers:
            place = unmatched.index(answer) if answer in unmatched else None
            if place is None:
                place = next((i for i, gold in enumerate(unmatched) if self.same(answer, gold)), None)
            if place is None:
                return False
            del unmatched[place]
        return True

    def _same_collection(self, answer: Node, gold: Node) -> bool:
        if answer.kind not in ("list", "set") or gold.kind not in ("list", "set"):
            several, other = (answer, gold) if answer.kind in ("list", "set") else (gold, answer)
            value = name_and_value(other)[1]
            if several.kind == "list" and several.value != "or" and value.kind in ("bracket", "matrix"):
                return self._same_coordinates(several, other)
            if value.kind == "set":
                return self.same(several, value)
            # "1/2 or 0.5" is one answer said twice. A gold that lists a root twice wants it twice.
            repeats = several is answer or len(several.args) == 1 or several.value == "or"
            pairs = ((item, gold) if several is answer else (answer, item) for item in several.args)
            return repeats and bool(several.args) and all(self.same(*pair) for pair in pairs)
        answers, golds = answer.args, gold.args
        if "set" in (answer.kind, gold.kind):
            return self._in_any_order(list(dict.fromkeys(answers)), list(dict.fromkeys(golds)))
        named = [len({name_and_value(item)[0] for item in items} - {""}) > 1 for items in (answers, golds)]
        if (named[1] and not named[0]) or (not any(named) and _ASKS_FOR_ORDER.search(self.prompt)):
            return self._in_order(answers, golds)
        if not self._in_any_order(answers, golds):
            return False
        # With `x = 2, y = 1` against `1, 2`, the gold's order is the only key to which is which.
        if named[0] and not named[1] and all(len(name_and_value(item)[0]) == 1 for item in answers):
            return self._in_order(answers, golds) or self._in_order(by_name(answers), golds)
        return True

    def _same_coordinates(self, listed: Node, other: Node) -> bool:
        """`x = 1, y = 2` or `1, 2` against `(1, 2)`."""
        head, point = name_and_value(other)
        names = [name_and_value(item)[0] for item in listed.args]
        if len(point.args) == 2 and point.kind == "bracket" and point.value != "()":
            return False
        if any(names) and len(set(names)) < len(names):
            return False
        items = listed.args
        if sorted(names) == sorted(head.split(",")):
            items = tuple(items[names.index(name)] for name in head.split(","))
        elif all(names) and (set(names) <= set("xyz") or set(names) <= set("abcd")):
            items = by_name(items)
        return self._in_order([name_and_value(item)[1] for item in items], point.args)

    def _same_statement(self, answer: Node, gold: Node) -> bool:
        if len(ours := bound_variables(answer)) == len(theirs := bound_variables(gold)) and ours != theirs:
            answer = renamed(
                answer, dict(zip(ours, theirs, strict=True)) | dict(zip(theirs, ours, strict=True))
            )
        (given_name, given), (wanted_name, wanted) = name_and_value(answer), name_and_value(gold)
        if answer.kind == gold.kind == "relation":
            solved_for_one = wanted_name and not symbols(wanted)
            if not solved_for_one and self._same_relation(answer, gold):
                return True
            if not same_name(given_name, wanted_name):
                return False
        elif not same_name(given_name, wanted_name):
            return False
        if given_name or wanted_name:
            return self.same(given, wanted) if given is not answer or wanted is not gold else False
        if gold.kind == "relation":
            return any(self.same(answer, value) for value in self._values(gold, labelled=False))
        return any(self.same(value, gold) for value in self._values(answer, labelled=not symbols(gold)))

    def _values(self, chain: Node, *, labelled: bool) -> list[Node]:
        """The values that `2 + 3 = 5` or `√2 ≈ 1.41` gives, if the chain is true. `a + b = 5` gives 5."""
        if chain.kind != "relation" or not {"=", "≈"}.issuperset(chain.value):
            return []
        sides, signs = chain.args, chain.value
        while (
            labelled
            and len(sides) > 1
            and symbols(sides[0])
            and (len(sides) > 2 or self._is_asked_for(sides[0]))
        ):
            sides, signs = sides[1:], signs[1:]
        for (left, right), sign in zip(pairwise(sides), signs, strict=True):
            left, right = (side.args[0] if side.kind == "unit" else side for side in (left, right))
            if not (
                same_quantity(self.calculator, left, right, "%")
                or (sign == "≈" and rounds_to(self.calculator, left, right))
            ):
                return []
        return [side for side, sign in zip(sides, (*signs, "≈"), strict=True) if sign == "≈"]

    def _is_asked_for(self, side: Node) -> bool:
        """`m + n = 5` names what was asked for, while `2x = 5` is an equation that is not solved yet."""
        if _has_series(side) or not any(part.kind == "num" for part in walk(side)):
            return True
        spans = re.findall(r"\$([^$=]{1,80})\$", self.prompt[-300:])
        return any(parse(span.strip(" .?")) == side for span in spans)

    def _same_relation(self, answer: Node, gold: Node) -> bool:
        if len(answer.args) != len(gold.args):
            return False
        mirrored = tuple(MIRRORED.get(sign) for sign in reversed(answer.value))
        for sides, signs in ((answer.args, answer.value), (answer.args[::-1], mirrored)):
            if signs != gold.value:
                continue
            if self._in_order(sides, gold.args):
                return True
            if (
                len(sides) == 2
                and signs[0] in MIRRORED
                and (signs[0] in "=≠" or len(symbols(gold)) > 1 or gold.args[0].kind != "symbol")
            ):
                factor = proportion(self.calculator, _difference(sides), _difference(gold.args))
                if factor is not None and (signs[0] in "=≠" or (is_real(factor) and factor > 0)):
                    return True
        return False


def _has_series(node: Node) -> bool:
    return any(part.kind == "series" for part in walk(node))


def _difference(sides: Sequence[Node]) -> Node:
    return Node("add", (sides[0], Node("neg", (sides[1],))))


def _entrywise(node: Node) -> Node:
    """A number times a matrix is a matrix."""
    if node.kind == "mul" and (last := bare(node.args[-1])).kind == "matrix":
        return last._replace(args=tuple(Node("mul", (*node.args[:-1], cell)) for cell in last.args))
    return node


def _as_matrix(node: Node) -> Node:
    """`[[1, 2], [3, 4]]` is a matrix when it meets one."""
    if node.kind == "bracket" and all(
        row.kind == "bracket" and len(row.args) == len(node.args[0].args) for row in node.args
    ):
        return Node("matrix", tuple(cell for row in node.args for cell in row.args), len(node.args[0].args))
    return node


def _same_shape(a: Node, b: Node) -> bool:
    if a.kind == b.kind:
        # Round and square brackets differ only at the ends of an interval.
        return a.value == b.value or (a.kind == "bracket" and len(a.args) > 2)
    matrix, bracket = (a, b) if a.kind == "matrix" else (b, a)
    return matrix.value in (1, len(matrix.args)) and bracket.value in ("()", "[]")
