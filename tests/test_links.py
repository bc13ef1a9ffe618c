"""Every link between the project's pages leads to a file, and to a heading in it."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page):
    """Each link or image within the project, as its file and its anchor."""
    for token in (child for block in tokens(page) for child in block.children or ()):
        if target := token.attrs.get("href") or token.attrs.get("src"):
            url = urlsplit(unquote(target))
            if not url.scheme:
                yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub makes them from headings. A repeated heading gets a number."""
    parsed, seen = tokens(page), Counter()
    for at, token in enumerate(parsed):
        if token.type == "heading_open":
            text = "".join(child.content for child in parsed[at + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *MANUAL], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## `--keep` and more\n\n[a](#--keep-and-more) [b](page.md#less) ![c](gone.png) `[d](code)`"
    )
    assert broken_links(page) == ["page.md#less", "gone.png#"]


def test_the_readme_links_every_page():
    assert set(MANUAL) - {file for file, _ in links(ROOT / "README.md")} == set()
