r"""The grammar of expressions, by recursive descent.

    sum     = product (("+" | "-" | "±" | "∓") product)*
    product = signed (("*" | "/" | "mod") signed | power)*
    signed  = ("+" | "-" | "±" | "∓")* power
    power   = atom ("!" | "%" | "°" | "^" exponent)*
    atom    = number | letter ["_" argument] | "π" | "∞" | \frac argument argument | \binom argument argument
            | function ["_" argument] ["^" exponent] operand | "|" sum "|" | "⌊" sum "⌋" | "⌈" sum "⌉" | group
            | (\sum | \prod) "_{" letter "=" sum "}^" argument product | \int "_" argument "^" argument sum "d" letter

It is written by hand because LaTeX's tokens depend on their place (`\frac12`, `|x|`, `2\frac13`), and because
building a generated parser takes longer than judging ten thousand responses.
"""

import re
from abc import ABC, abstractmethod
from fractions import Fraction

from passband.verifiers.math.notation.tokens import FUNCTIONS, Token
from passband.verifiers.math.notation.tree import Node, Unreadable, number, renamed

MAX_DEPTH = 30

END = Token("end", "")
_FENCES = {"|": ("|", "abs"), "⌊": ("⌋", "floor"), "⌈": ("⌉", "ceil")}
_FIGURES = ("overline", "overrightarrow", "∠", "triangle")
_SERIES = ("sum", "prod", "int")
_OPENERS = frozenset({"(", "{", "frac", "binom", "π", "⌊", "⌈", "[", "begin", *_FIGURES, *_SERIES})
_FUNCTION_NAMES = ("f", "phi", "Gamma", "zeta", "O")
_FACTOR_NAMES = frozenset("abckmnwxyz")
# In P(2)^n the brackets hold the base of a power, and in P(1.05) a rate.
_LONE_NUMBER = re.compile(r"\( (?:- )?\d+(?: / \d+)? \)(?! \^)")
_SIGNED = ("+", "-", "±", "∓")
_FRACTION = re.compile(r"frac (?:(?:\{ (\d+) \} |(\d) ?)(?:\{ (\d+) \}|(\d))) |(\d+) / (\d+) ", re.ASCII)
_ALIASES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_ALIASES |= {"tg": "tan", "ctg": "cot", "arctg": "arctan", "arcctg": "arccot", "cosec": "csc"}


class ExpressionParser(ABC):
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = [*tokens, END, END, END, END, END, END, END, END]
        self.at = 0
        self.depth = 0
        self.bars = 0
        self.bound: list[str] = []
        """The variables of the sums and integrals that are being read."""

    @abstractmethod
    def group(self) -> Node:
        """Whatever stands in brackets."""

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.at + ahead]

    def next(self) -> Token:
        if (token := self.tokens[self.at]) is END:
            raise Unreadable
        self.at += 1
        return token

    def take(self, *signs: str) -> str:
        """The next token's text if it is one of these signs, and then it is consumed."""
        token = self.tokens[self.at]
        if token.text in signs and token.kind == "sign":
            self.at += 1
            return token.text
        return ""

    def expect(self, *signs: str) -> str:
        if not (sign := self.take(*signs)):
            raise Unreadable
        return sign

    def deeper(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unreadable

    def sum(self) -> Node:
        terms = [self.product()]
        while sign := self.take(*_SIGNED):
            terms.append(_with_sign(sign, self.product()))
        return terms[0] if len(terms) == 1 else Node("add", tuple(terms))

    def product(self) -> Node:
        depth = self.depth
        factors = [self.signed()]
        while True:
            if self.take("*"):
                factors.append(self.signed())
            elif self.peek(1).kind != "word" and (sign := self.take("/", "mod")):
                self.deeper()
                pair = (_product(factors), self.signed())
                factors = [Node("div", pair) if sign == "/" else Node("call", pair, "mod")]
            elif self._factor_follows():
                factors.append(self.power())
            else:
                self.depth = depth
                return _product(factors)

    def _factor_follows(self) -> bool:
        token = self.peek()
        if token.kind == "number":
            before = self.tokens[self.at - 1]
            # In N3^k the 3 is a base. In x3 it is more likely a subscript.
            is_base = before.kind == "letter" and self.peek(1).text == "^"
            return (is_base or before.text in (")", "}", "!")) and not token.text.startswith(".")
        if token.kind != "sign":
            return token.kind in ("letter", "function")
        if token.text == "|":
            return not self.bars and sum(each.text == "|" for each in self.tokens[self.at :]) % 2 == 0
        if token.text in ("(", "{") and self.peek(1).kind == "word":
            return False
        # `5 (6)` offers a second value far more often than it means thirty.
        second_value = token.spaced and self.peek(1).kind == "number" and self.peek(2).text == ")"
        return token.text in _OPENERS and (not second_value or self.peek(3).text == "^")

    def signed(self) -> Node:
        if not (sign := self.take(*_SIGNED)):
            return self.power()
        self.deeper()
        node = _with_sign(sign, self.signed())
        self.depth -= 1
        return node

    def power(self) -> Node:
        depth = self.depth
        self.deeper()
        node = self.atom()
        while sign := self.take("^", "!", "%", "°"):
            self.deeper()
            if sign == "^":
                node = Node("pow", (node, self.exponent()))
            elif sign == "!":
                node = Node("call", (node,), "double factorial" if self.take("!") else "factorial")
            else:
                node = Node("percent", (node,)) if sign == "%" else self._angle(node)
        self.depth = depth
        return node

    def _angle(self, degrees: Node) -> Node:
        if self.peek().kind == "number" and self.peek(1).text == "'":
            minutes = Node("div", (self._number(), number(60)))
            self.expect("'")
            degrees = Node("add", (degrees, minutes))
        return Node("degrees", (degrees,))

    def exponent(self) -> Node:
        self.deeper()
        if sign := self.take("+", "-"):
            node = _with_sign(sign, self.exponent())
        else:
            node = _literal(self.next().text) if self.peek().kind == "number" else self.atom()
            if self.take("^"):
                node = Node("pow", (node, self.exponent()))
        self.depth -= 1
        return node

    def argument(self) -> Node:
        """A LaTeX argument: a group, or one character."""
        token = self.peek()
        if token.kind != "number":
            self.deeper()
            node = self.atom()
            self.depth -= 1
            return node
        if len(token.text) > 1 and token.text.isdigit():
            self.tokens[self.at] = Token("number", token.text[1:])
            return _literal(token.text[0])
        return _literal(self.next().text)

    def atom(self) -> Node:
        token = self.peek()
        if token.kind == "number":
            return self._number()
        if token.kind == "letter":
            return self._letter()
        if token.kind == "function":
            return self._call()
        if sign := self.take("π", "∞"):
            return Node("constant", (), sign)
        if self.take("frac"):
            return Node("div", (self.argument(), self.argument()))
        if self.take("binom"):
            return Node("call", (self.argument(), self.argument()), "binom")
        if self.take(*_FIGURES):
            return Node("symbol", (), token.text + self._name())
        if operator := self.take(*_SERIES):
            return self._series(operator)
        if fence := self.take(*_FENCES):
            self.bars += fence == "|"
            inner = self.sum()
            self.expect(_FENCES[fence][0])
            self.bars -= fence == "|"
            return Node("call", (inner,), _FENCES[fence][1])
        return self.group()

    def _series(self, operator: str) -> Node:
        """Its parts are the variable, the limits and the term. The variable is renamed, since any name would do."""
        self.expect("_")
        if operator == "int":
            low, name = self.argument(), self._take_differential()
        else:
            self.expect("{")
            name = self.next().text
            self.expect("=")
            low = self.sum()
            self.expect("}")
        self.expect("^")
        high = self.argument()
        self.bound.append(name)
        term = self.sum() if operator == "int" else self.product()
        if operator == "int":
            self.expect("differential")
        variable = f"#{len(self.bound)}"
        term = renamed(term, {self.bound.pop(): variable})
        return Node("series", (Node("symbol", (), variable), low, high, term), operator)

    def _take_differential(self) -> str:
        """The x of the next `dx`, which becomes one token that ends the integrand."""
        for place in range(self.at, len(self.tokens) - 1):
            if self.tokens[place].text == "d" and (variable := self.tokens[place + 1]).kind == "letter":
                self.tokens[place : place + 2] = [Token("sign", "differential")]
                return variable.text
        raise Unreadable

    def _number(self) -> Node:
        digits = self.next().text
        ahead = [token.text for token in self.tokens[self.at : self.at + 7]]
        if ahead[0] == "_" and digits.isdigit():
            self.at += 1
            return Node("base", (number(int(digits)),), self._subscript().strip("()"))
        if ahead[0] == "overline" or ahead[:2] == [".", "overline"]:
            self.at += ahead.index("overline") + 1
            return _repeating(digits, self._subscript())
        if ahead[0] == "…" and (
            cycle := re.search(r"\.\d*?(\d{1,6}?)\1{2,}$|\.\d*?(\d{2,6}?)\2$", digits[:40])
        ):
            self.at += 1
            return _repeating(digits, cycle[1] or cycle[2])
        whole = _literal(digits)
        if digits.isdigit() and (part := self._proper_fraction(ahead)):
            return Node(
                "div", (number(whole.value * part.denominator + part.numerator), number(part.denominator))
            )
        return whole

    def _proper_fraction(self, ahead: list[str]) -> Fraction | None:
        """The fraction of a mixed number, which is then consumed."""
        match = _FRACTION.match(" ".join(ahead) + " ")
        if not match:
            return None
        top, bottom = (int(digits) for digits in match.groups() if digits)
        if not 0 < top < bottom:
            return None
        self.at += match[0].count(" ")
        return Fraction(top, bottom)

    def _letter(self) -> Node:
        is_script = self.tokens[self.at - 1].text in ("^", "_")
        name = self.next().text
        if self.take("_"):
            name += "_" + self._subscript()
        while self.take("'"):
            name += "'"
        ahead = [token.text for token in self.tokens[self.at : self.at + 5]]
        if name == "C" and ahead[::2] == ["(", ",", ")"]:
            return Node("call", self.group().args, "binom")
        if ahead[0] == "(" and (name in _FUNCTION_NAMES or (not is_script and self._is_applied(name))):
            return Node("mul", (Node("symbol", (), name), self.group()), "applied")
        return Node("constant" if name in ("e", "i") and name not in self.bound else "symbol", (), name)

    def _is_applied(self, name: str) -> bool:
        """`P(2)`, `g(x)` and `y(0)` are values of functions. `a(2)`, `b(h)` and `P(b + c)` are products."""
        if name in _FACTOR_NAMES and self.peek(1).text not in ("0", "1", "t"):
            return False
        ahead = " ".join(token.text for token in self.tokens[self.at : self.at + 7])
        variable = self.peek(1).kind == "letter" and self.peek(1).text != name and self.peek(2).text == ")"
        return (
            (variable or bool(_LONE_NUMBER.match(ahead)))
            and not self.peek().spaced
            and name not in ("e", "i")
        )

    def _subscript(self) -> str:
        if not self.take("{"):
            return self.next().text
        text, depth = "", 1
        while depth := depth + {"{": 1, "}": -1}.get((token := self.next()).text, 0):
            text += token.text.strip("{}")
        return text

    def _name(self) -> str:
        if self.peek().kind != "letter":
            return self._subscript()
        name = ""
        while self.peek().kind == "letter":
            name += self.next().text
        return name

    def _call(self) -> Node:
        name = self.next().text
        name = _ALIASES.get(name, name)
        if name in ("sqrt", "cbrt"):
            index = number(2 if name == "sqrt" else 3)
            if self.take("["):
                index = self.sum()
                self.expect("]")
            self.deeper()
            radicand = _literal(self.next().text) if self.peek().kind == "number" else self.atom()
            self.depth -= 1
            return Node("pow", (radicand, Node("div", (number(1), index))))
        base: tuple[Node, ...] = ()
        if name == "log" and self.take("_"):
            alone = self.peek().kind == "number" and self.peek(1) is not END
            base = (_literal(self.next().text) if alone else self.argument(),)
        power = self.exponent() if self.take("^") else None
        if power is not None and power.value == -1 and "arc" + name in FUNCTIONS:
            name, power = "arc" + name, None
        operand = self._operand()
        arguments = operand.args if operand.kind in ("bracket", "set") and operand.args else (operand,)
        node = Node("call", (*arguments, *base), name)
        return node if power is None else Node("pow", (node, power))

    def _operand(self) -> Node:
        r"""`\sin 2x \cos x` is sin(2x) times cos(x)."""
        if self.peek().text in ("(", "[", "\\{"):
            self.deeper()
            node = self.group()
            self.depth -= 1
            return node
        factors = [self.signed()]
        while self.peek().kind == "letter" or self.peek().text == "π":
            factors.append(self.power())
        return _product(factors)


def _product(factors: list[Node]) -> Node:
    return factors[0] if len(factors) == 1 else Node("mul", tuple(factors))


def _with_sign(sign: str, node: Node) -> Node:
    if sign == "+":
        return node
    if sign != "-":
        return Node("pm", (node,), sign)
    if node.kind == "num":
        return node._replace(value=-node.value)
    if node.kind in ("percent", "degrees", "base"):
        return node._replace(args=(_with_sign(sign, node.args[0]),))
    return Node("neg", (node,))


def _literal(digits: str) -> Node:
    if digits.isdigit():
        return Node("num", (), Fraction(int(digits)), digits)
    return Node("num", (), Fraction(digits), digits.lower().partition("e")[0])


def _repeating(digits: str, cycle: str) -> Node:
    if not (cycle.isascii() and cycle.isdigit()):
        raise Unreadable
    places = len(digits.partition(".")[2])
    return number(Fraction(digits) + Fraction(int(cycle), 10**places * (10 ** len(cycle) - 1)))
