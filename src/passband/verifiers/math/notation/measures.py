"""The grammar of a value with what it measures, on top of that of expressions.

quantity = clock | ["$"] sum (":" sum)* [unit]
"""

import re

from passband.verifiers.math.notation.expressions import ExpressionParser
from passband.verifiers.math.notation.tree import Node, Unreadable, number
from passband.verifiers.math.notation.units import UNITS, Unit, conversion, read_unit

SEPARATORS = frozenset({",", ";", "and", "or", "\\\\"})
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "sterling", "¥": "yen", "₹": "rupee"}
_CLOCK = re.compile(r"(\d\d?)(?: : ([0-5]\d)(?: : ([0-5]\d))?)?(?: ([ap])m)? (?![:/*^.]|\w )", re.ASCII)


class QuantityParser(ExpressionParser):
    def _factor_follows(self) -> bool:
        if self.tokens[self.at - 1].text == "°" and self.peek().text in ("C", "F"):
            return False
        return super()._factor_follows()

    def quantity(self) -> Node:
        if self.peek(1).text.lower() in (":", "am", "pm") and (clock := self._clock()):
            return clock
        if self.peek(1).text in _CURRENCIES and self.peek().text == "-":
            self.tokens[self.at], self.tokens[self.at + 1] = self.peek(1), self.peek()
        currency = self.take(*_CURRENCIES)
        parts = [self.sum()]
        while self.take(":"):
            parts.append(self.sum())
        node = parts[0] if len(parts) == 1 else Node("ratio", tuple(parts))
        ordinal = node.kind == "num" and self.tokens[self.at - 1].ordinal
        words, aside = self._unit_words()
        words = ["th"] * ordinal + words
        if self.take("pmod"):
            # A modulus counts as a unit: one that both sides give must be the same.
            return Node("unit", (node,), Unit(nouns=frozenset({f"mod {self._subscript()}"})))
        if node.kind == "degrees" and words[:1] in (["c"], ["f"], ["celsius"], ["fahrenheit"]):
            node, words = node.args[0], ["celsius" if words[0][0] == "c" else "fahrenheit"]
        if currency:
            place = int(bool(words) and words[0].endswith(("illion", "thousand")))
            words = [
                *words[:place],
                _CURRENCIES[currency],
                *(w for w in words[place:] if w not in ("dollars", "usd")),
            ]
        if not words:
            return node
        unit = read_unit(words, aside=aside)
        if node.kind == "symbol" and unit.nouns:
            raise Unreadable  # "n is odd" describes n, and counts nothing.
        return self._with_smaller_units(Node("unit", (node,), unit))

    def _with_smaller_units(self, node: Node) -> Node:
        """`2 hours and 30 minutes` is one quantity."""
        skip = self.peek().text == "and"
        count, name = self.peek(skip), self.peek(skip + 1)
        if not (node.value.powers and count.text.isdigit() and count.kind == "number" and name.text in UNITS):
            return node
        factor = conversion(read_unit([name.text]), node.value)
        if factor is None or factor * int(count.text) >= 1:
            return node
        self.at += skip + 2
        return self._with_smaller_units(
            node._replace(args=(Node("add", (node.args[0], number(factor * int(count.text)))),))
        )

    def _unit_words(self) -> tuple[list[str], bool]:
        words: list[str] = []
        aside, opened = False, 0
        while True:
            token, after = self.peek(), self.peek(1)
            if token.text in SEPARATORS and not (opened and token.text == "and"):
                break
            if token.kind == "word" or (
                token.kind in ("letter", "function") and (words or token.text in "CF")
            ):
                words += [token.text.lower()] * (token.text != "and")
            elif token.text in ("(", "{") and after.kind == "word":
                aside, opened = aside or token.text == "(", opened + 1
            elif token.text in (")", "}") and opened:
                opened -= 1
            elif token.text == "/" and (words or after.kind == "word"):
                words.append("per")
            elif token.text == "^" and words:
                self.at += 1
                if (
                    (power := self.exponent()).kind != "num"
                    or power.value.denominator != 1
                    or abs(power.value) > 9
                ):
                    raise Unreadable
                words.append(str(power.value))
                continue
            elif not (
                words
                and token.text in ("-", "*", ".", "'")
                and (after.kind in ("word", "letter") or token.text == ".")
            ):
                break
            self.at += 1
        if opened or (
            words[-2:-1] in (["than"], ["times"], ["of"]) and self.tokens[self.at - 1].kind == "letter"
        ):
            raise Unreadable  # `12 less than x` is no number of things.
        return words, aside

    def _clock(self) -> Node | None:
        """Its value is the seconds since midnight, and whether that tells morning from evening."""
        ahead = " ".join(token.text.lower() for token in self.tokens[self.at : self.at + 7]) + " "
        match = _CLOCK.match(ahead)
        if not match or not (match[2] or match[4]) or int(match[1]) > (12 if match[4] else 23):
            return None
        self.at += match[0].count(" ")
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
        parts = tuple(number(int(part)) for part in match.groups()[:3] if part)
        if match[4]:
            hours = hours % 12 + 12 * (match[4] == "p")
        return Node(
            "clock", parts, (hours * 3600 + minutes * 60 + seconds, bool(match[4]) or not 0 < hours < 13)
        )
