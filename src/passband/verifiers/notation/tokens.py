"""From LaTeX, Unicode or plain text to one stream of tokens."""

import re
import unicodedata
from typing import NamedTuple

from passband.verifiers.notation.spelled import in_digits
from passband.verifiers.notation.units import UNIT_WORDS


class Token(NamedTuple):
    kind: str
    """`number`, `letter` (a variable), `word` (English), `function`, or `sign` (anything else)."""
    text: str
    spaced: bool = False


_FUNCTIONS = (
    "sqrt cbrt sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan arccot asin acos atan ln log lg "
    "exp abs floor ceil min max gcd lcm"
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

_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿⁱ", "₀₁₂₃₄₅₆₇₈₉ₙ"
_UNICODE = re.compile(f"([{_RAISED}]+)|([{_LOWERED}]+)|([¼-¾⅐-⅞])|([ℝℤℕℚℂ])|(º)")
_DECORATION = re.compile(
    r"\\(?:left|right|[bB]igg?[lrm]?|middle|displaystyle|textstyle|limits|boxed|fbox|mathbf|boldsymbol|bm|"
    r"mathit|underline|vec|rm|bf)(?![a-zA-Z])(?:(?<=left|ight)\.)?|\\phantom\s*(?:\{[^{}]*\}|.)|"
    r"\\color\{\w*\}|\\textcolor\{\w*\}|(?<!\\)\\[()\[\]!]|(?<!\\)\$|\b(?:np|math)\.(?=[a-z])|`|(?<=\d)\.(?=[/*)\]])|"
    r"(?<=\d)\^(?:\{\\\w+\{(?:st|nd|rd|th)\}\}|\{(?:st|nd|rd|th)\})"
)
_SPACE = re.compile(r"(?<!\\)\\[,;: ]|~|\\hspace\{[^{}]*\}")
_DEGREES = re.compile(r"(?:\{\s*\})?\^\s*(?:\{\s*(?:\\circ|o|∘)\s*\}|\\circ|o\b|∘)|\\(?:text)?degree")
_TEXT = re.compile(
    r"\\(?:text(?:bf|it|rm|normal|sf|tt)?|mbox|mathrm|mathsf|operatorname|emph)\s*\{([^{}]*)\}"
)
_UNIT_WITH_POWER = re.compile(r"\\(?:mathrm|text)\{([^{}]*)(\^\{-?\d\})\s*\}")
_JOINED_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|,\\!\s*|\\,)(?=\d{3}(?!\d))")
_SYSTEM = re.compile(r"\$?\\begin\{(cases|aligned|align\*?)\}(.*)\\end\{\1\}\$?", re.DOTALL)
_NEXT_EQUATION = re.compile(r"(?<=[\w})])\s*(?:\\q?quad|\n)\s*(?=[a-zA-Z](?:_\w)? ?=)")
_UNIT_SIGN = re.compile(
    r"(?<=[\d ,;~])(?:(¢)|((?<=\d)\\\$$)|((?<=[ ,;~])(?:\\Omega|Ω)$)|(\\AA\b|Å)|((?:\\mu|μ) ?(?:\\\w+\{m\}|(?<=μ)m)$))"
)
_UNIT_SIGNS = ("", "cents", "dollars", "ohms", "angstroms", "micrometers")
# JSON reads the \f of an unescaped \frac as a form feed, and many data sets were written that way.
_SWALLOWED = re.compile(r"\x08(?=egin|inom|eta)|\t(?=ext\b|imes\b|heta\b|an\b)|\f(?=rac)|\r(?=ight\b|ho\b)")
_HTML = re.compile(r"<su([pb])>([^<]*)</su[pb]>")
_TIMES = re.compile(r"(?<=[\d)]) [xX] (?=\d)")
_TOKEN = re.compile(
    r"(\s*)(?:((?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4}(?![0-9]))?)(?:st\b|nd\b|rd\b|th\b)?"
    r"|([ap]\.m\.?|[AP]\.M\.?|[a-zA-ZÀ-ÖØ-öø-ÿ]+(?:['’]s\b)?|[一-鿿]+)|\\([a-zA-Z]+)|(\\.|[<>=:]=|\+/-|\*\*|\.\.\.|\S))",
    re.DOTALL,
)
_THOUSANDS = re.compile(
    r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:(?:,\d{3})+(?!,?\d)|(?: \d{3})+(?![\d/]))|\\\{|\\\}|[(\[)\]]"
)
_ENTER, _LEAVE = "\ue000", "\ue001"


def tokenize(text: str, *, thousands: bool = True) -> list[Token]:
    """With `thousands`, `1,250` is one number where nothing says that it is two."""
    text = _cleaned(text)
    if thousands and ("," in text or " " in text):
        text = _without_separators(text)
    tokens: list[Token] = []
    in_text, gap = 0, False
    for match in _TOKEN.finditer(text):
        space, digits, run, command, sign = match.groups()
        spaced, gap = gap or bool(space), False
        if digits:
            tokens.append(Token("number", digits, spaced))
        elif run:
            tokens += _run(run, spaced, in_text > 0, tokens, text[match.end() : match.end() + 1])
        elif command:
            tokens += _command(command, spaced)
        elif sign in (_ENTER, _LEAVE):
            in_text, gap = in_text + (1 if sign == _ENTER else -1), True
        elif sign in _LETTERS:
            tokens.append(Token("letter", _LETTERS[sign], spaced))
        elif sign in "√∛":
            tokens.append(Token("function", "sqrt" if sign == "√" else "cbrt", spaced))
        else:
            tokens.append(Token("sign", _SIGNS.get(sign, sign), spaced))
    return tokens


def _cleaned(text: str) -> str:
    if not text.isprintable():
        text = _SWALLOWED.sub(lambda match: "\\" + "btnfr"["\b\t\n\f\r".index(match[0])], text)
    if "<su" in text:
        text = _HTML.sub(lambda match: f"{'^' if match[1] == 'p' else '_'}{{{match[2]}}}", text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _UNICODE.sub(_as_latex, text))
    if text.count("$") == 1 and "\\$" not in text:
        text = re.sub(r"\$(?=[\d.])", r"\\$", text)
    if "\\" in text:
        text = _with_backslashes_mended(text)
    if "begin" in text and (system := _SYSTEM.fullmatch(text)):
        text = system[2].replace("&", "").strip().removesuffix("\\\\")
    if text.count("=") > 1:
        text = _NEXT_EQUATION.sub(", ", text)
    text = _UNIT_SIGN.sub(_unit_in_words, text)
    if "{,}" in text or "\\" in text:
        text = _JOINED_THOUSANDS.sub("", text).replace("{,}", ".")
    text = _DECORATION.sub("", _DEGREES.sub("°", text.replace("^{\\prime}", "'")))
    if "\\" in text:
        text = _UNIT_WITH_POWER.sub(r"\\mathrm{\1}\2", text)
        text = _TEXT.sub(rf"{_ENTER}\1{_LEAVE}", _SPACE.sub(" ", text))
        # What is left holds braces of its own, as in \mathrm{m^{2}}.
        text = re.sub(r"\\(?:text[a-z]{0,2}|mathrm|mbox)\s*(?=\{)", " ", text)
    return _TIMES.sub(" * ", in_digits(text))


def _with_backslashes_mended(text: str) -> str:
    r"""Data sets that were escaped once too often, or once too little, have \\frac, or rows that end in one \."""
    if "matrix}" not in text and "\\begin" not in text:
        return re.sub(r"\\(?=\\[a-z]{2}|[-\d])", "", text)
    return (
        text if "\\\\" in text else re.sub(r"\\(?=[-\d])|(?<=[\d}])(?<!matrix\})(?=\\frac)", r"\\\\ ", text)
    )


def _unit_in_words(match: re.Match[str]) -> str:
    return f" {_ENTER}{_UNIT_SIGNS[match.lastindex or 0]}{_LEAVE}"


def _as_latex(match: re.Match[str]) -> str:
    plain = unicodedata.normalize("NFKC", match[0])
    if match[3]:
        return "\\frac{{{}}}{{{}}}".format(*plain.split("⁄"))
    if match[4]:
        return f"\\mathbb{{{plain}}}"
    return "°" if match[5] else f"{'^' if match[1] else '_'}{{{plain}}}"


def _without_separators(text: str) -> str:
    depth = 0

    def joined(match: re.Match[str]) -> str:
        nonlocal depth
        found = match[0]
        if not found[0].isdigit():
            depth += 1 if found[-1] in "([{" else -1
        elif depth <= 0 or ",0" in found or ", " in text:
            return found.replace(",", "").replace(" ", "")
        return found

    return _THOUSANDS.sub(joined, text)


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
    if run in FUNCTIONS and (
        run not in ("min", "max", "sec", "floor") or after in ("(", "\\", "^", _LEAVE * bool(not before))
    ):
        return [Token("function", run, spaced)]
    if len(run) == 1:
        follows_value = previous.kind == "number" or previous.text in ("}", "π")
        in_words = previous.kind == "word" and previous.text in UNIT_WORDS
        is_unit = not run.isascii() or (
            in_text and run in _UNIT_LETTERS and (follows_value or in_words or previous.text == "/")
        )
        return [Token("word" if is_unit else "letter", run, spaced)]
    apart = spaced or not before or previous.text in ("(", ",")
    in_formula = len(run) == 2 and after in ("+", "-") and lower not in UNIT_WORDS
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
