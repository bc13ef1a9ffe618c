"""Whether two single values are the same, with their units, percent signs, bases and clock times."""

import re
from fractions import Fraction

from passband.verifiers.math.notation.arithmetic import Calculator
from passband.verifiers.math.notation.chinese import in_english, is_chinese
from passband.verifiers.math.notation.requests import contradicts, units_asked
from passband.verifiers.math.notation.scalars import same_value, same_when_rounded
from passband.verifiers.math.notation.tree import Node, bare, number, symbols
from passband.verifiers.math.notation.units import Unit, conversion, stems

_PERCENT = re.compile("%|percent", re.IGNORECASE)
_SPEAKS_OF = {
    "percent": re.compile("percent", re.IGNORECASE),
    "degrees": re.compile("degree|angle|radian|circ|°"),
}
_PROPORTION = re.compile(r"\b(?:ratio|factor|fraction|proportion)\b")
"""Only where a question asks for such a thing may a gold above one be given in percent: 150% for 1.5."""
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_WORD = re.compile("[a-z]+")
_LAST_ASKING = re.compile(r"\b(?=(?:how|what|which|find)\b(?!.*\b(?:how|what|which|find)\b))", re.DOTALL)
_HALF_DAY = 12 * 3600


def same_quantity(calculator: Calculator, answer: Node, gold: Node, prompt: str) -> bool:
    """A unit that only one side names is taken to be the one that was asked for."""
    if "clock" in (answer.kind, gold.kind):
        return _same_time(calculator, answer, gold)
    if answer.kind == gold.kind == "base":
        return answer == gold
    if answer.kind == gold.kind == "ratio" and len(answer.args) == len(gold.args) > 2:
        return all(
            same_value(calculator, Node("div", (a, answer.args[0])), Node("div", (g, gold.args[0])))
            for a, g in zip(answer.args[1:], gold.args[1:], strict=True)
        )
    (answer, given), (gold, wanted) = _measure(answer), _measure(gold)
    factor = conversion(given, wanted)
    if factor is None or _of_other_things(given, wanted, prompt):
        return False
    if answer.kind != gold.kind and any(
        (a.powers[:1] not in ((), (("angle", 1),)) or a.sort in ("count", "place"))
        and b.kind in ("percent", "degrees")
        for a, b in ((given, gold), (wanted, answer))
    ):
        return False
    # A right amount in another unit is no answer to "Convert 3 hours to minutes".
    stands_in_prompt = factor != 1 and answer.kind == "num" and answer.written in _NUMBER.findall(prompt)
    if prompt and (not wanted.powers or stands_in_prompt) and contradicts(given, prompt):
        return False
    if (
        answer.kind in ("percent", "degrees")
        and gold.kind != answer.kind
        and _is_unasked(answer.kind, prompt)
    ):
        return False
    pairs = [(answer if factor == 1 else Node("mul", (answer, number(factor))), gold)]
    if (
        answer.kind == "percent"
        and gold.kind == "num"
        and abs(gold.value) > 1
        and not _PROPORTION.search(prompt)
    ):
        pairs = []
    if given.scale and not wanted.scale and _asks_in(given.scale, prompt):
        pairs.append((answer, gold))
    for sign in ("percent", "degrees"):
        if (answer.kind == sign) != (gold.kind == sign) and not given.powers and not wanted.powers:
            marked, plain = (answer, gold) if answer.kind == sign else (gold, answer)
            if _at_face_value(marked, plain, prompt):
                pairs.append((marked.args[0], plain) if marked is answer else (plain, marked.args[0]))
    return any(same_value(calculator, a, g) or same_when_rounded(calculator, a, g, prompt) for a, g in pairs)


def _is_unasked(sign: str, prompt: str) -> bool:
    """Whether the question asks for a count or a measure, which a sign of percent or degrees contradicts."""
    return bool(prompt and units_asked(prompt)) and not _SPEAKS_OF[sign].search(prompt[-200:])


def _of_other_things(given: Unit, wanted: Unit, prompt: str) -> bool:
    """Whether both sides say what their number is of, and disagree: apples against pitchers, dollars or a place.

    The question may have another word for the gold's. So may its story, where that never uses the gold's own word:
    the "students" of a story answer for "people".
    """
    if not given.sort or not wanted.sort or given.sort == wanted.sort != "count":
        return False
    if given.sort == wanted.sort and not (given.names and wanted.names):
        return False  # Anything comes in "pieces" or "items".
    if any(a.endswith(b) or b.endswith(a) for a in given.names for b in wanted.names):
        return False
    *story, question = (stems(_WORD.findall(part)) for part in _LAST_ASKING.split(prompt[-2000:].lower(), 1))
    told = story[0] if story else frozenset()
    return given.names.isdisjoint(question if wanted.names & told else question | told)


def _asks_in(scale: str, prompt: str) -> bool:
    """Whether the question already counts in millions, say."""
    if is_chinese(prompt):
        return scale in in_english(prompt)
    return bool(re.search(rf"(?:in|many) {scale}", prompt))


def _measure(node: Node) -> tuple[Node, Unit]:
    if node.kind == "unit":
        return bare(node.args[0]), node.value
    return node.args[0] if node.kind == "base" else node, Unit()


def _at_face_value(marked: Node, plain: Node, prompt: str) -> bool:
    """Whether 25% may answer for 25. Below one that is doubtful, since 0.5 is more likely a half than 0.5%."""
    if plain.kind in ("percent", "degrees"):
        return False
    if marked.kind == "degrees":
        return True
    face = marked.args[0]
    return not symbols(face) and (not _below_one(face) or bool(_PERCENT.search(prompt)))


def _below_one(node: Node) -> bool:
    if node.kind == "div" and all(part.kind == "num" for part in node.args):
        return bool(abs(node.args[0].value) < abs(node.args[1].value))
    return node.kind == "num" and abs(node.value) < Fraction(1)


def _same_time(calculator: Calculator, a: Node, b: Node) -> bool:
    if a.kind == b.kind:
        (first, first_is_sure), (second, second_is_sure) = a.value, b.value
        return bool(
            first == second if first_is_sure and second_is_sure else (first - second) % _HALF_DAY == 0
        )
    clock, other = (a, b) if a.kind == "clock" else (b, a)
    if other.kind == "num" and clock.value[0] % 3600 == 0:
        return bool(other.value == clock.args[0].value)
    # 12:10 may as well be a ratio.
    return len(clock.args) > 1 and same_quantity(calculator, Node("ratio", clock.args), other, "")
