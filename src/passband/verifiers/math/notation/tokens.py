"""From LaTeX, Unicode or plain text to one stream of tokens."""

import re
from typing import NamedTuple

from passband.verifiers.math.notation.cleaning import ENTER, LEAVE, cleaned, without_separators
from passband.verifiers.math.notation.units import UNIT_WORDS


class Token(NamedTuple):
    kind: str
    """`number`, `letter` (a variable), `word` (English), `function`, or `sign` (anything else)."""
    text: str
    spaced: bool = False
    ordinal: bool = False


_FUNCTIONS = (
    "sqrt cbrt sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan arccot asin acos atan ln log lg "
    "exp abs floor ceil min max gcd lcm tg ctg arctg arcctg cosec sech csch arcsec arccsc arcsinh arccosh arctanh"
)
FUNCTIONS = frozenset(_FUNCTIONS.split())
_SHORT_WORDS = "or of to is in on at by no be if an as it we so up he do my me us am pm"
SHORT_WORDS = frozenset(_SHORT_WORDS.split())
_GREEK = dict(
    zip(
        "αβγδεζηθκλμνξρστφχψωΓΔΘΛΣΦΩ",
        "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi psi omega "  # noqa: SIM905
        "Gamma Delta Theta Lambda Sigma Phi Omega".split(),
        strict=True,
    )
)
_LETTERS = {name: name for name in _GREEK.values()} | _GREEK
_LETTERS |= {"varphi": "phi", "varepsilon": "epsilon", "vartheta": "theta", "ell": "l", "hbar": "hbar"}

# Each sign, and its other spellings. A spelling in letters is a LaTeX command.
_SPELLINGS = {
    "*": "cdot times ast × · ⋅ ∙ ∗", "/": "div ÷ ⁄ ∕", "-": "− – — ‐ ‑", "≤": "le leq leqslant leqq <= ⩽ ≦",
    "≥": "ge geq geqslant geqq >= ⩾ ≧", "<": "lt", ">": "gt", "≠": "ne neq",
    "≈": "approx simeq ≃", "=": "== := equiv ≡",
    "±": "pm +/-", "∓": "mp", "∈": "in", "∉": "notin", "∪": "cup bigcup", "∩": "cap", "∖": "setminus backslash",
    "∞": "infty", "π": "pi", "∅": "emptyset varnothing", "|": "mid vert lvert rvert ∣", "⌊": "lfloor",
    "⌋": "rfloor", "⌈": "lceil", "⌉": "rceil", "⟨": "langle", "⟩": "rangle", "\\{": "lbrace", "\\}": "rbrace",
    "[": "lbrack", "]": "rbrack", "%": "\\%", "$": "\\$ textdollar", "…": "ldots cdots dots dotsb dotsc ... ⋯",
    "frac": "dfrac tfrac cfrac nicefrac", "binom": "dbinom tbinom", "^": "**", ":": "colon", "'": "prime ′ ’",
    "overline": "bar", "∠": "angle measuredangle", "∀": "forall", "mod": "bmod", ",": "、", "€": "euro",
}  # fmt: skip
_SIGNS = {spelling: sign for sign, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_COMMANDS = (
    "sqrt",
    "sin",
    "cos",
    "tan",
    "cot",
    "sec",
    "csc",
    "log",
    "ln",
    "pi",
    "cdot",
    "times",
    "leq",
    "geq",
)
_PLAIN_SIGNS = {"pi": "π", "infinity": "∞", "inf": "∞", "oo": "∞", "percent": "%", "mod": "mod"}
_PLAIN_SIGNS |= dict.fromkeys(("degrees", "degree", "deg"), "°")
_UNIT_LETTERS = "mgshldtLNJVWKACFTM"
_SURELY_UNITS = ("cm", "km", "kg", "mm", "ft", "ml", "lb", "oz", "in", "am", "pm")
_NAMED_IN_RUN = re.compile("(sqrt|sin|cos|tan|cot|log|ln|pi)")

_TOKEN = re.compile(
    r"(\s*)(?:((?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4}(?![0-9]))?)(?:st\b|nd\b|rd\b|th\b)?"
    r"|([ap]\.m\.?|[AP]\.M\.?|[a-zA-ZÀ-ÖØ-öø-ÿ]+(?:['’]s\b)?|[一-鿿]+)|\\([a-zA-Z]+)|(\\.|[<>=:]=|\+/-|\*\*|\.\.\.|\S))",
    re.DOTALL,
)


def tokenize(text: str, *, thousands: bool = True) -> list[Token]:
    """With `thousands`, `1,250` is one number where nothing says that it is two."""
    text = cleaned(text)
    if thousands and ("," in text or " " in text):
        text = without_separators(text)
    tokens: list[Token] = []
    in_text, gap = 0, False
    for match in _TOKEN.finditer(text):
        space, digits, run, command, sign = match.groups()
        spaced, gap = gap or bool(space), False
        if digits:
            tokens.append(Token("number", digits, spaced, match.end(2) < match.end()))
        elif run:
            tokens += _run(run, spaced, in_text > 0, tokens, text[match.end() : match.end() + 1])
        elif command:
            tokens += _command(command, spaced)
        elif sign in (ENTER, LEAVE):
            in_text, gap = in_text + (1 if sign == ENTER else -1), True
        elif sign in _LETTERS:
            tokens.append(Token("letter", _LETTERS[sign], spaced))
        elif sign in "√∛":
            tokens.append(Token("function", "sqrt" if sign == "√" else "cbrt", spaced))
        else:
            tokens.append(Token("sign", _SIGNS.get(sign, sign), spaced))
    return tokens


def _command(name: str, spaced: bool) -> list[Token]:
    if name in FUNCTIONS:
        return [Token("function", name, spaced)]
    if name in _LETTERS:
        return [Token("letter", _LETTERS[name], spaced)]
    if name in ("quad", "qquad"):
        return []
    if name in ("lor", "vee", "land", "wedge"):
        return [Token("word", "or" if name in ("lor", "vee") else "and", True)]
    if name not in _SIGNS and name[:-1] in _COMMANDS:
        # Some sources strip every space, which makes \sinx of \sin x.
        return [*_command(name[:-1], spaced), Token("letter", name[-1])]
    return [Token("sign", _SIGNS.get(name, name), spaced)]


def _run(run: str, spaced: bool, in_text: bool, before: list[Token], after: str) -> list[Token]:
    """A run of letters is a function's name, an English word, or variables that are multiplied."""
    lower = run.lower()
    previous = before[-1] if before else Token("sign", "")
    if lower in _PLAIN_SIGNS:
        return [Token("sign", _PLAIN_SIGNS[lower], spaced)]
    if run in _LETTERS:
        return [Token("letter", _LETTERS[run], spaced)]
    is_applied = after in ("(", "\\", "^") or (after == LEAVE and not before)
    if run in FUNCTIONS and (is_applied or run not in ("min", "max", "sec", "floor")):
        return [Token("function", run, spaced)]
    if len(run) == 1:
        follows_value = previous.kind == "number" or previous.text in ("}", "π")
        in_words = previous.kind == "word" and previous.text in UNIT_WORDS
        is_unit = not run.isascii() or (
            in_text and run in _UNIT_LETTERS and (follows_value or in_words or previous.text == "/")
        )
        return [Token("word" if is_unit else "letter", run, spaced)]
    apart = spaced or not before or previous.text in ("(", ",") or run == "or"
    in_formula = len(run) == 2 and after in ("+", "-") and lower not in UNIT_WORDS and run != "or"
    if (
        in_text
        or not (run.isalpha() and run.isascii())
        or (not in_formula and _is_english(run, apart, previous))
    ):
        return [Token("word", run.replace(".", "").replace("’", "'"), spaced)]
    tokens = []
    for piece in _NAMED_IN_RUN.split(run):
        named = piece in FUNCTIONS or piece == "pi"
        tokens += _command(piece, False) if named else [Token("letter", letter) for letter in piece]
    return [tokens[0]._replace(spaced=spaced), *tokens[1:]]


def _is_english(run: str, apart: bool, previous: Token) -> bool:
    lower = run.lower()
    if lower in UNIT_WORDS or lower in ("am", "pm"):
        # `5 mg` and `5kg` are weights. `5mg` and `mg + 1` are products.
        after_value = previous.kind == "number" or (lower in _SURELY_UNITS and previous.text in ("}", "π"))
        in_unit = previous.kind == "word" or previous.text == "/"
        return len(run) > 2 or lower == "in" or in_unit or (after_value and (apart or lower in _SURELY_UNITS))
    if len(run) == 2:
        return apart and lower in SHORT_WORDS
    if (
        _NAMED_IN_RUN.match(run)
        and len(_NAMED_IN_RUN.sub("", run)) < 2
        and run not in ("pie", "pig", "pin", "logs")
    ):
        return False
    neighbours = ord(max(lower)) - ord(min(lower)) <= len(run) and len(set(lower)) == len(run)
    return (
        (apart or len(run) > 4)
        and not neighbours
        and not run.isupper()
        and not set(lower).isdisjoint("aeiouy")
    )
