import re
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from passband.reviewing.page.markup import formula, rich


def outside_maths(text):
    return re.sub(r"<math.*?</math>", "◻", rich(text), flags=re.DOTALL)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Let $x^2 = 4$ and $y$ be $5$.", "Let ◻ and ◻ be ◻."),
        (r"So \(a\), \[b\] and $$c$$", "So ◻, ◻ and ◻"),
        (r"\begin{align*} a &= 1 \\ b &= 2 \end{align*}", "◻"),
        ("$2x + 3$ or $ y $ or $3 \\text{ cm and more}$", "◻ or ◻ or ◻"),
        ("It costs $5 and sells for $8.", "It costs $5 and sells for $8."),
        ("Between $5-$10, or $1,200.50 each.", "Between $5-$10, or $1,200.50 each."),
        ("She pays $5 for each of $n$ pens.", "She pays $5 for each of ◻ pens."),
        ("He has 5$ and she has 7$ left.", "He has 5$ and she has 7$ left."),
        (r"It is \$4, or $\$4$.", "It is $4, or ◻."),
        (r"Broken: $\frac{1}{$ here", r"Broken: $\frac{1}{$ here"),
        (
            r"\begin{tabular}{|c|c|}\hline Big cats & $x$ \\\hline\end{tabular}",
            "<table><tr><td>Big cats</td><td>◻</td></tr></table>",
        ),
        ('[asy]label("$A$");[/asy]', "<pre>[asy]label(&#34;$A$&#34;);[/asy]</pre>"),
    ],
)
def test_formulas_are_set_and_money_is_not(text, left):
    assert outside_maths(text) == left


def test_an_answer_is_set_only_where_that_cannot_change_how_it_reads():
    assert "<mfrac>" in formula(r"\frac{1}{2}")
    assert [formula(answer) for answer in ("007", "1,000", "no solution")] == ["007", "1,000", "no solution"]


def test_markup_inside_a_formula_is_shown_as_text():
    shown = ElementTree.fromstring(rich(r"$\text{<b>bold</b>} 5% more$"))
    assert "".join(shown.itertext()) == "<b>bold</b>5%more"


PARTS = [
    "$",
    "$$",
    r"\(",
    r"\)",
    "{",
    "}",
    r"\text{",
    r"\href{x}",
    r"\color{",
    r"\hspace{",
    '"',
    "<script>",
    "&#x3C;",
]
PARTS += [
    "<img onerror=x>",
    r"\begin{array}{",
    r"\end{array}",
    r"\unicode{",
    "x",
    " ",
    "`",
    r"\class{",
    r"\left",
]


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join))
def test_nothing_but_mathml_comes_out(text):
    for element in ElementTree.fromstring(f"<main>{rich(text)}{formula(text)}</main>").iter():
        assert element.tag.startswith("m") or element.tag in ("code", "pre")
        assert not [name for name in element.attrib if re.match("on|href|src|style|class|id", name)]
