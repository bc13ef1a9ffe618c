r"""The grammar of whole answers, on top of those of expressions and quantities.

answer    = item (("," | ";" | "and" | "or") item)* [condition]
item      = words | [label (":" | "=" | "is")] relation
relation  = region (("=" | "≈" | "<" | "≤" | ">" | "≥" | "≠" | "∈" | "∉") region)*
region    = quantity (("∪" | "∩" | "∖") quantity)*
group     = ("(" | "[" | "⟨") answer (")" | "]" | "⟩") | "\{" answer ["|" answer] "\}" | "{" answer "}"
          | matrix | cases | \mathbb{R} | "∅"
"""

import re

from passband.verifiers.math.notation.expressions import END
from passband.verifiers.math.notation.lists import ELLIPSIS, continued
from passband.verifiers.math.notation.measures import SEPARATORS, QuantityParser
from passband.verifiers.math.notation.spelled import ORDINALS
from passband.verifiers.math.notation.tokens import Token
from passband.verifiers.math.notation.tree import Node, Unreadable, number, symbols
from passband.verifiers.math.notation.units import read_unit

EMPTY = Node("set")
_RELATIONS = ("=", "≈", "<", "≤", ">", "≥", "≠", "∈", "∉")
_SET_OPERATIONS = {"∪": "union", "∩": "intersection", "∖": "without"}
_HALF_LINES = {"+": "()", ">0": "()", "≥0": "[)"}
_CLOSERS = frozenset({"", ")", "]", "}", "\\}", "⟩"})
_FILLERS = frozenset({"the", "about", "approximately", "exactly", "only", "just", "roughly", "≈", "="})
_DOUBTS = frozenset(
    {"not", "no", "never", "maybe", "wrong", "incorrect", "if", "perhaps", "neither", "except", "than"}
)
_NOTHING = re.compile(
    r"empty(?:set)?|none|(?:there(?:is|are|exists?))?no(?:(?:such|real|integer)*(?:solution|root)|such[a-z]{1,10}?)"
    r"s?(?:exists?)?"
)
_PHRASES = dict.fromkeys(("allrealnumbers", "allreals", "anyrealnumber"), Node("domain", (), "R"))
_PHRASES |= {word: Node("unit", (number(value),), read_unit(["th"])) for word, value in ORDINALS.items()}
_PHRASES |= {
    "half": Node("div", (number(1), number(2))),
    "true": Node("text", (), "yes"),
    "false": Node("text", (), "no"),
}
_PHRASES |= {"dne": Node("text", (), "doesnotexist")}
_PHRASES |= dict.fromkeys(
    ("impossible", "notpossible", "itisimpossible", "itisnotpossible"), _PHRASES["false"]
)
_PHRASES |= dict.fromkeys(("possible", "itispossible"), _PHRASES["true"])
_PHRASES |= dict.fromkeys(("infinite", "infinitelymany"), Node("constant", (), "∞"))


def as_text(tokens: list[Token]) -> Node:
    if tokens and tokens[0].text == "{" and tokens[-1].text == "}" and all(t.text != "{" for t in tokens[1:]):
        tokens = tokens[1:-1]
    if len(tokens) > 1 and tokens[0].text.lower() in ("the", "a", "an") and tokens[1].kind == "word":
        tokens = tokens[1:]
    if all(token.kind != "sign" or token.text in ".,-'\"" for token in tokens) and any(
        t.kind == "word" for t in tokens
    ):
        kept = (
            t.text
            for t, after in zip(tokens, [*tokens[1:], END], strict=True)
            if t.kind != "sign" or after.kind == "number"
        )
        key = "".join(kept).lower()
        return EMPTY if _NOTHING.fullmatch(key) else _PHRASES.get(key) or Node("text", (), key)
    # Braces around one token change nothing: x^{2} is x^2.
    return Node("text", (), re.sub(r"\{ (\S+) \}", r"\1", " ".join(token.text for token in tokens)))


class AnswerParser(QuantityParser):
    def whole(self) -> Node:
        node = self.answer()
        if self.peek() is not END:
            raise Unreadable
        return node

    def answer(self) -> Node:
        items, joints = [self.item()], set()
        while self.peek().text in SEPARATORS:
            while self.peek().text in SEPARATORS:
                joints.add(self.next().text)
            items.append(self.item())
        if len(items) == 1:
            return items[0]
        if ELLIPSIS in items:
            items = continued(items)
        if items[0].value == ("≠",) and "or" not in joints and not any(map(symbols, items[1:])):
            items[1:] = [items[0]._replace(args=(items[0].args[0], item)) for item in items[1:]]
        return Node("list", tuple(items), "or" if "or" in joints else "and" if "and" in joints else ",")

    def item(self) -> Node:
        if self.take("…"):
            return ELLIPSIS
        start = end = self.at
        while self.tokens[end].kind in ("word", "letter", "function") and self.tokens[end].text not in (
            *SEPARATORS,
            "is",
            "are",
        ):
            end += 1
        words = self.tokens[start:end]
        if not any(token.kind == "word" for token in words[:1]):
            after = self.tokens[end].text
            if len(words) > 1 and after in SEPARATORS | _CLOSERS and all(t.text.isupper() for t in words):
                # ABCD names an order of points: it is no product.
                self.at = end
                return Node("text", (), "".join(token.text for token in words).lower())
            return self.relation()
        if self.tokens[end].text in SEPARATORS | _CLOSERS:
            self.at = end
            return as_text(words)
        if (
            self.tokens[end].kind == "number"
            and self.tokens[end + 1].text == ":"
            and words[-1].text not in _FILLERS
        ):
            end += 1
        if self.tokens[end].text in (":", "=", "≈", "is", "are") and _DOUBTS.isdisjoint(
            t.text.lower() for t in words
        ):
            name = " ".join(t.text.lower() for t in self.tokens[start:end] if t.text.lower() not in _FILLERS)
            self.at = end + 1
            value = self.relation()
            return Node("label", (value,), name) if name else value
        return self.relation()

    def relation(self) -> Node:
        while self.peek().text.lower() in _FILLERS:
            self.at += 1
        sides, signs = [self.region()], []
        while sign := self.take(*_RELATIONS):
            signs.append(sign)
            sides.append(self.region())
        return Node("relation", tuple(sides), tuple(signs)) if signs else sides[0]

    def region(self) -> Node:
        depth = self.depth
        node = self.quantity()
        while sign := self.take(*_SET_OPERATIONS) or self._plain_union():
            kind = _SET_OPERATIONS[sign]
            if node.kind == kind == "union":
                node = Node(kind, (*node.args, self.quantity()))
            else:
                self.deeper()
                node = Node(kind, (node, self.quantity()))
        self.depth = depth
        return node

    def _plain_union(self) -> str:
        if self.peek().text not in ("U", "u") or self.tokens[self.at - 1].text not in (")", "]", "\\}"):
            return ""
        self.at += 1
        return "∪"

    def _factor_follows(self) -> bool:
        if self.peek().text in ("U", "u") and self.peek().spaced and self.peek(1).text in ("(", "[", "\\{"):
            return False
        return super()._factor_follows()

    def group(self) -> Node:
        if self.take("∅"):
            return EMPTY
        if self.take("mathbb"):
            domain = Node("domain", (), self._subscript())
            if domain.value == "R" and self.take("^", "_"):
                if not (ends := _HALF_LINES.get(self._subscript())):
                    raise Unreadable
                return Node("bracket", (number(0), Node("constant", (), "∞")), ends)
            return domain
        if self.take("begin"):
            environment = self._subscript()
            return self._cases() if environment == "cases" else self._matrix(environment)
        opener = self.expect("(", "[", "{", "\\{", "⟨")
        if opener in ("{", "\\{") and self.take("}" if opener == "{" else "\\}"):
            return EMPTY
        bars, self.bars = self.bars, 0
        node = self._braces(opener) if opener in ("{", "\\{") else self._brackets(opener)
        self.bars = bars
        return node

    def _brackets(self, opener: str) -> Node:
        inner = self.answer()
        closer = self.expect(")", "]", "⟩")
        if inner.kind != "list":
            return Node("paren", (inner,))
        if inner.value != ",":
            return inner
        return Node("bracket", inner.args, "()" if opener == "⟨" else opener + closer)

    def _braces(self, opener: str) -> Node:
        closer = "}" if opener == "{" else "\\}"
        head = 6 if self.peek(1).text == "∈" and self.peek(4).text == "R" else 1
        if (
            self.peek().kind == "letter"
            and self.peek(head).text in ("|", ":")
            and (opener != "{" or self.at == 1)
        ):
            self.at += head + 1
            node = Node("builder", (self.answer(),))
        elif (node := self.answer()).kind == "list":
            node = Node("set", node.args)
        elif opener != "{":
            node = Node("set", (node,))
        elif self.take("choose"):
            node = Node("call", (node, self.sum()), "binom")
        elif self.take("over"):
            node = Node("div", (node, self.sum()))
        self.expect(closer)
        return node

    def _cases(self) -> Node:
        """Each piece is a pair of a value and its condition."""
        pieces = []
        while not self.take("end"):
            value = self.sum()
            self.take(",")
            self.expect("&")
            start = self.at
            while self.peek().text not in ("\\\\", "end"):
                self.next()
            pieces.append(Node("bracket", (value, self._condition(self.tokens[start : self.at])), "()"))
            self.take("\\\\")
        self._subscript()
        return Node("cases", tuple(pieces))

    def _condition(self, tokens: list[Token]) -> Node:
        tokens = [token for token in tokens if token.text not in ("if", "for", "when", "is", ".", ";")]
        tokens = tokens[: -1 if tokens and tokens[-1].text == "," else None]
        if any(token.kind == "word" and token.text not in SEPARATORS for token in tokens):
            return as_text(tokens)
        inner = AnswerParser(tokens)
        inner.depth = self.depth
        return inner.whole()

    def _matrix(self, environment: str) -> Node:
        """Its value is the number of columns."""
        if environment == "array":
            self._subscript()
        elif environment not in ("pmatrix", "bmatrix", "matrix", "smallmatrix"):
            raise Unreadable
        rows: list[list[Node]] = [[]]
        while not self.take("end"):
            rows[-1].append(self.sum())
            if self.take("\\\\"):
                self.take("\\\\")
                rows.append([])
            elif self.peek().text != "end":
                self.expect("&")
        self._subscript()
        widths = {len(row) for row in rows if row}
        if len(widths) != 1:
            raise Unreadable
        return Node("matrix", tuple(cell for row in rows for cell in row), widths.pop())
