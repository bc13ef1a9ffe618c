"""Right MathML can still read as other maths, if the browser lays it out wrongly."""

from contextlib import closing
from importlib.resources import files

import pytest

from passband.reviewing import Desk
from passband.reviewing.page import PageState, serving
from passband.reviewing.page.markup import markdown
from tests.reviewing.world import boxed, problems

COLUMN = 320
BOX = "(part) => ({...part.getBoundingClientRect().toJSON(), border: getComputedStyle(part).borderTopWidth})"


@pytest.fixture(scope="module")
def boxes(browser):
    """Draws an attempt in a narrow column, and gives the box of each selector's first element."""
    styles = files("passband.reviewing.page").joinpath("assets/markup.css").read_text("utf-8")
    with closing(browser.new_page(viewport={"width": COLUMN, "height": 600})) as tab:

        def draw(text, *selectors):
            tab.set_content(f"<!doctype html><style>{styles}</style>{markdown(text)}")
            return [tab.locator(selector).first.evaluate(BOX) for selector in selectors]

        yield draw


def test_a_bar_covers_all_its_digits_on_the_served_page(world, browser):
    """The bar is the stylesheet's, so this also fails if the page leaves that out or its policy blocks it."""
    problem = r"Write $0.\overline{1331}$ as a fraction, given \[f(y) \not= \sqrt23 \binom52. \tag{1}\]"
    world.use(problems() | {"bar": (problem, "5", boxed(r"\frac12"))}).build()
    with (
        Desk(world.out) as desk,
        PageState(desk, top_up=False) as state,
        serving(state) as address,
        closing(browser.new_page()) as tab,
    ):
        tab.goto(f"{address}?id=bar")
        bar, digits = (
            tab.locator(f"#problem {part}").evaluate(BOX) for part in (".overline", ".overline mn")
        )
    assert bar["border"] == "1px"
    assert bar["width"] >= digits["width"] > 0


def test_a_tag_stands_apart_from_its_equation(boxes):
    letter, tag = boxes(r"\[f(y)\tag{1}\]", "mi >> nth=-1", "mtext")
    assert tag["left"] - letter["right"] > 4 * letter["width"]


def test_words_in_a_table_of_equations_are_not_cut(boxes):
    words = r"\text{Total cost for chicken salad}"
    (alone,) = boxes(f"${words}$", "mtext")
    (tabled,) = boxes(rf"\[{words} = 10 \times 6.50 \\ x = 1\]", "mtext")
    assert tabled["width"] == pytest.approx(alone["width"], abs=1)


def test_a_long_row_of_options_stays_in_its_column(boxes):
    options = r"\qquad".join(rf"\textbf{{({letter})}}\ 123456" for letter in "ABCDE")
    (last,) = boxes(f"${options}$", "mn >> nth=-1")
    assert last["right"] <= COLUMN
