"""Random and hostile answers, for the tests and the fuzzer."""

from testbed.answer_pairs import DIFFERENT, SAME, cases
from testbed.responses import SOLVED, UNSOLVED, lines

ANSWERS = [side for case in cases(SAME) + cases(DIFFERENT) for side in case]
RESPONSES = [line.partition(" :: ")[2] for line in lines(SOLVED) + lines(UNSOLVED)]
PIECES = [
    *"0 1 2 9 10 0.0 1e9999 99999999999 x y e i f C A B ( ) [ ] { } | ^ _ ! % ° ' , ; : . = < > + - * / $ & ²".split(),  # noqa: SIM905
    *r"\frac \sqrt \binom \log \sin \tan \exp \pi \infty \pm \cup \in \le \ne \approx \{ \} \\ \text{ \lfloor".split(),  # noqa: SIM905
    *r"\rfloor \overline \mathbb{R} \emptyset \begin{pmatrix} \end{pmatrix} \max \gcd \bmod \choose ... ٣ ½ √".split(),  # noqa: SIM905
    *r"\sum_{k=1}^ \prod_{i=0}^{n} \int_0^1 dx \begin{cases} \end{cases} 或 不是 万 ① 。".split(),  # noqa: SIM905
    *(
        " or ",
        " and ",
        " cm",
        " per ",
        " million",
        " pm",
        " two ",
        " for all ",
        " is ",
        " ",
        "\n",
        "**",
        "\0",
    ),
]


def mutated(rng, text):
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*PIECES, "", rng.choice(ANSWERS)]) + text[at + rng.randrange(3) :]
    return text


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(
            ["0", "1", "-1", "2", "9", "0.5", "99999", "10^{-90}", "x", "n", "i", "\\pi", "\\infty"]
        )
    form = rng.choice(
        [
            *(
                "{%s}^{%s}",
                "\\frac{%s}{%s}",
                "%s+%s",
                "(%s)(%s)",
                "\\binom{%s}{%s}",
                "\\log_{%s}(%s)",
                "(%s,%s]",
            ),
            *(
                "\\sqrt[%s]{%s}",
                "(%s)!-%s",
                "\\tan(%s)\\cosh(%s)",
                "\\arcsin(%s)-\\lfloor %s\\rfloor",
                "%s \\pm %s",
            ),
            *(
                "\\{%s,%s\\}",
                "%s \\le %s",
                "%s = %s",
                "%s \\cup %s",
                "%s \\bmod %s",
                "\\gcd(%s,%s)",
                "f(%s):%s",
            ),
        ]
    )
    return form % (random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth)))


def random_answer(rng):
    kind = rng.randrange(4)
    if kind == 0:
        return "".join(rng.choices(PIECES, k=rng.randrange(1, 9)))
    return random_expression(rng, rng.randrange(5)) if kind == 1 else mutated(rng, rng.choice(ANSWERS))


def random_response(rng):
    if rng.random() < 0.2:
        return mutated(rng, rng.choice(RESPONSES))
    return rng.choice(["\\boxed{%s}", "\\boxed{%s}", "The answer is %s.", "#### %s", "%s"]) % random_answer(
        rng
    )


def repeated(size):
    """Each piece, and some pairs, repeated to `size` characters."""
    units = [
        *PIECES,
        "9^",
        "9^{",
        "\\boxed{",
        "\\boxed{1}",
        "<answer>",
        "####",
        "answer is ",
        "1,",
        "1 ",
        "a ",
        "\\[",
        "$$",
    ]
    units += [
        "<think>",
        "</think>",
        "1+",
        "9!",
        "(1,",
        "\\sqrt{",
        "\\frac{1}{",
        "x=",
        "A) ",
        "1.",
        "( ",
        "5 m ",
        "Answer:\n",
        "Question: ",
        "1\nQ: ",
        "would if, but ",
        "~~a ",
        "]1,",
        "1 less than ",
    ]
    return [unit * (size // len(unit)) for unit in units]


COSTLY = [
    "9^{9^{9^{9}}}",
    "(10^{10})!",
    "((99!)!)!",
    "\\binom{10^{30}}{10^{15}}",
    "1e9999^{9999}",
    "\\exp(\\exp(\\exp(99)))",
    "\\sin(10^{9999})",
    "\\sqrt[10^{9999}]{2}",
    "\\pi^{\\pi^{\\pi^{\\pi^{\\pi}}}}",
    "+".join(f"\\frac{{1}}{{{n}^{{9000}}}}" for n in range(3, 99)),
    "+".join(["7000!"] * 300),
    "+".join(["\\arcsin(2^{9000}+i)"] * 90),
    "+".join(["\\lfloor x^{9000} \\rfloor"] * 70),
    "\\cup".join(f"({n},{n}.5)" for n in range(130)),
    ",".join(f"\\sin {n}" for n in range(200)),
    "\\pm 1" * 300,
    "(" * 900 + "1" + ")" * 900,
    "9" * 5000,
    "\\sum_{k=1}^{30}" * 20 + "k",
    "\\prod_{k=1}^{10^{99}} k^k",
    "\\begin{cases}1&" * 100,
    "f(1e9999) = 5",
    "1e9999(1,100)",
]
