"""The pages in a real browser, on a phone and on paper."""

from contextlib import closing

import pytest

from passband.records.publishing import LEAK_PAGE
from passband.reporting import report
from testbed.made_up import build, policy, problems, write
from testbed.server import StandIn
from tests.reporting.logs import staged_log

FAULTS = """() => {
  for (const cell of document.querySelectorAll("td.n"))
    if (/^[\\d,]+$/.test(cell.textContent)) cell.textContent = "1,234,567";
  const faults = [], width = document.documentElement.clientWidth, labels = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode()) for (const {0: text, index} of texts.currentNode.data.matchAll(/\\S+/g)) {
    const node = texts.currentNode;
    range.setStart(node, index);
    range.setEnd(node, index + text.length);
    const box = range.getBoundingClientRect(), cell = node.parentElement.closest("td, th");
    if (!box.width) continue;
    if (box.left < -1 || box.right > width + 1) faults.push(`off the page: ${text}`);
    if (cell?.matches(".n") && box.width > cell.getBoundingClientRect().width + 1)
      faults.push(`out of its cell: ${text}`);
    if (box.height < 10) faults.push(`too small to read: ${text}`);
    if (!node.parentElement.closest("svg")) continue;
    for (const [other, at] of labels)
      if (box.left < at.right && at.left < box.right && box.top < at.bottom && at.top < box.bottom)
        faults.push(`${text} overprints ${other}`);
    labels.push([text, box]);
  }
  for (const figure of document.querySelectorAll("figure"))
    if (figure.scrollWidth > figure.clientWidth + 1) faults.push(`clipped: ${figure.querySelector("b").textContent}`);
  return faults;
}"""
A5, A4 = 408, 642
"""Pixels between the page's margins."""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    home = tmp_path_factory.mktemp("layout")
    rows = [row | {"topic": row["subject"] * 9} for row in problems(60)]
    pool, suite = write(home / "pool.jsonl", rows), write(home / "exam.jsonl", rows[:1])
    with StandIn(policy(rows, cut_off=0.2)) as server:
        build(server, home / "first", pool, rollouts=2)
        settings = {"eval": suite, "leak_threshold": 1, "band": (0.85, 0.95), "domain_column": "topic"}
        build(server, home / "set", pool, from_=home / "first", checkpoint="step-9" * 12, **settings)
    return [
        home / "set" / "report.html",
        home / "set" / LEAK_PAGE,
        report(staged_log(home / "crowded", range(1_000_000, 1_000_100), (1_000_002, 1_000_004))),
        report(staged_log(home / "roomy", range(1, 101), (50,))),
    ]


def test_no_text_is_clipped_shrunk_or_overprinted(browser, pages):
    with closing(browser.new_page()) as tab:
        for page in pages:
            tab.goto(page.as_uri())
            for media, width in (("screen", 390), ("screen", 768), ("print", A5), ("print", A4)):
                tab.emulate_media(media=media)
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.evaluate(FAULTS) == [], (page, media, width)
