import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from passband.reviewing.page.markup import first_words, formula, markdown, rich


def outside_maths(html):
    return re.sub(r"<math.*?</math>", "◻", html, flags=re.DOTALL)


def attempt(text):
    return outside_maths(markdown(text)).removeprefix('<div class="markdown">').removesuffix("</div>")


def outline(element):
    """A formula's structure, such as mfrac(1 2). Plain rows and spacing are left out."""
    inside = " ".join(filter(None, [(element.text or "").strip("\u2061"), *map(outline, element)]))
    name = "overline" if element.get("class") == "overline" else element.tag
    named = name in ("overline", "mfrac", "msqrt", "msup", "mtr", "mtd")
    return f"{name}({inside})" if named and inside else inside


@pytest.mark.parametrize(
    ("latex", "drawn"),
    [
        (r"0.\overline{1331}", "0 . overline(1331)"),
        (r"0.\bar{142}", "0 . overline(142)"),
        (r"f(y)\tag{1}", "mtr(mtd(f ( y )) mtd((1)))"),
        (r"a\not=b", "a ≠ b"),
        (r"\sqrt23", "msqrt(2) 3"),
        (r"\binom52", "( mfrac(5 2) )"),
        (r"\cos x", "cos x"),
        (r"x=1\\2=y", "mtr(mtd(x = 1)) mtr(mtd(2 = y))"),
        (r"\begin{align}a&=1\\[2pt]b&=2\end{align}", "mtr(mtd(a) mtd(= 1)) mtr(mtd(b) mtd(= 2))"),
        (r"3 1/2", "3 \xa0 1 / 2"),
        (r"5% + 1", "5 % + 1"),
        (r"\text{if $x^2$}", "if\xa0 msup(x 2)"),
        (r"\text{<b>bold</b>}", "<b>bold</b>"),
    ],
)
def test_a_formula_reads_as_the_same_maths(latex, drawn):
    assert outline(ElementTree.fromstring(rich(rf"\[{latex}\]"))) == drawn


@pytest.mark.parametrize(
    "latex",
    [
        r"\frac{1}{",
        r"\unknown{2}",
        r"2^10",
        r"10^-3",
        r"4^(1/2)",
        r"\boxed{1\\2}",
        r"1\phantom{0}",
        r"\eqref{a}",
        r"\newcommand{\a}[1]{}\a{5}",
        "*a* \\, \\oops\n- b",
        r"\sqrt" * 599 + "{",
        "x+" * 2000,
    ],
    ids=lambda latex: latex[:20],
)
def test_what_cannot_be_drawn_faithfully_is_shown_as_its_source(latex):
    source = rf"\({latex}\)"
    assert rich(source) == source
    assert attempt(source) == f"<div>{source}</div>"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Let $x^2 = 4$ and $y$ be $5$.", "Let ◻ and ◻ be ◻."),
        (r"So \(a\), \[b\] and $$c$$", "So ◻,◻ and◻"),
        (r"\begin{align*} a &= 1 \\ b &= 2 \end{align*}", "◻"),
        ("$2x + 3$ or $ y $ or $3 \\text{ cm and more}$", "◻ or ◻ or ◻"),
        ("She pays $5 for each of $n$ pens.", "She pays $5 for each of ◻ pens."),
        (r"It is $5 \(\times 2\) = $10", "It is $5 ◻ = $10"),
        (r"20$\%$ of $\$$30", "20◻ of ◻30"),
        (r"It is \$4, or $\$4$.", "It is $4, or ◻."),
        (
            r"\begin{tabular}{|c|c|}\hline Big cats & $x$ \\\hline\end{tabular}",
            "<table><tr><td>Big cats</td><td>◻</td></tr></table>",
        ),
        (
            r"\begin{tabular}{ccc}\multicolumn{2}{c|}{Cats} & 3\end{tabular}",
            '<table><tr><td colspan="2">Cats</td><td>3</td></tr></table>',
        ),
        ('[asy]label("$A$");[/asy]', "<pre>[asy]label(&#34;$A$&#34;);[/asy]</pre>"),
    ],
)
def test_formulas_are_found_in_prose(text, left):
    assert outside_maths(rich(text)) == left


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $7",
        "Between $5-$10, or $1,200.50 each.",
        "He has 5$ and she has 7$ left.",
        "5$ + 7$",
        "$2 * 3 = $ 6",
        "$5 for 3 m^2 and $7",
        "echo $a $b",
    ],
)
def test_money_stays_text(text):
    assert rich(text) == text


def test_an_answer_is_drawn_only_where_that_cannot_change_how_it_reads():
    assert "<mfrac>" in formula(r"\frac{1}{2}")
    answers = ["007", "1,000", "no solution", "max_len", "2^10", "x^2 is the largest"]
    assert [formula(answer) for answer in answers] == answers


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (r"Add \(\frac{1}{2}\) to $5 if a<b", "Add ◻ to $5 if a&lt;b"),
        (r"Find \[x^2\] if $$a\\b$$ in [asy]dot(A);[/asy]", "Find ◻ if … in …"),
        ("Sum $" + "x+" * 200 + "1$, which is long", "Sum ◻"),
    ],
    ids=["inline", "blocks", "cut within a formula"],
)
def test_a_listed_problem_is_one_line_with_its_formulas_drawn(text, left):
    assert outside_maths(first_words(text)) == left
    assert 'display="block"' not in first_words(text)


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("4", "4"),
        (r"\frac{\sqrt{3}}{2}", "◻"),
        (r"\{1, 2\}", "◻"),
        ("no <b>solution", "no &lt;b&gt;solution"),
        ("2^10", "2^10"),
    ],
)
def test_a_box_outside_dollar_signs_is_drawn(answer, left):
    boxed = f'<span class="boxed">{left}</span>'
    assert attempt(rf"So **\boxed{{{answer}}}**.") == f"<div>So <strong>{boxed}</strong>.</div>"


@pytest.mark.parametrize("text", [r"Put it in \boxed{}.", r"So \boxed{\frac{1}{2}"])
def test_a_box_that_is_empty_or_never_closed_stays_text(text):
    assert rich(text) == text


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("## Step\n**Bold $x$** *too*", "<h3>Step</h3><div><strong>Bold ◻</strong> <em>too</em></div>"),
        ("#### 72", '<h3 data-mark="####">72</h3>'),
        ("5. a\n7. b", '<ol><li data-mark="5."><div>a</div></li><li data-mark="7."><div>b</div></li></ol>'),
        ("- 5", '<ul><li data-mark="-"><div>5</div></li></ul>'),
        ("So\n\\[\na\n- b\n\n+ c\n\\]\nholds", "<div>So◻holds</div>"),
        ("| $|x|$ |\n|--:|", "<table><thead><tr><th>◻</th></tr></thead></table>"),
        ("| a |\n|--|\n| 1 | lost |", "| a |\n|--|\n| 1 | lost |"),
    ],
)
def test_markdown_is_drawn_and_loses_nothing(text, html):
    assert attempt(text) == html


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 = 2**3 + 2**4 = (a)*(b)*(c) = 2 *3* 4",
        "__init__ a_1 b_2",
        "By (*) and (**), x^*, y^*, and A^{*} meet (*) and (**).",
        r"\{1\} \* &lt; &#60;",
        "[a](https://example.com) ![b](c.png) <https://example.com>",
        "<img src=x> <!-- gone -->",
        "[a]: https://example.com",
        "> 5\n===",
        "\ue0000\ue000",
    ],
)
def test_what_is_not_layout_stays_the_characters_that_the_model_wrote(text):
    (paragraph,) = ElementTree.fromstring(markdown(text))
    assert (paragraph.text, len(paragraph)) == (text, 0)


CODE = 'def f(*a, **b):\n\t# $x$ <b> \\(y\\) \\$ &lt;\n\n    return "**_z_**"  \n'


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f"It is $5:\n```python\n{CODE}```\nor $x$", CODE),
        (f"~~~\n{CODE}~~~", CODE),
        (f"```\n{CODE}", CODE),
        (f"````\n```\n{CODE}```\n````", f"```\n{CODE}```\n"),
        ("    if $x$:\n        return a*b", "    if $x$:\n        return a*b"),
        ("Use `$x$ **y**`.", "$x$ **y**"),
    ],
)
def test_code_stays_exact(text, code):
    assert [element.text for element in ElementTree.fromstring(markdown(text)).iter("code")] == [code]


PARTS = r"""$ $$ \( \) { } \text{ \href{x} \color{red} \hspace{ " <script> &#x3C; &lt; \begin{array}{c} \end{array}
x 1 ` ``` \class{ \left \\ | |--| - * ** # [a](b) ![a](b) \tag{ \boxed{""".split()  # noqa: SIM905
PARTS += ["<img onerror=x>", " ", "\n", "\n\n", "    ", "\r", "\ue000", "\0"]


class Inert(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert re.fullmatch("m[a-z]+|div|h3|hr|[uo]l|li|t(able|head|body|[rhd])|pre|code|strong|em|span", tag)
        assert not [name for name, _ in attributes if re.match("on|href|src|style|id", name)]


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join))
def test_nothing_active_comes_out(text):
    Inert().feed(str(rich(text) + formula(text) + markdown(text) + first_words(text)))
