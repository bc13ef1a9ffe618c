"""The page's templates, with all that they may call."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from yarl import URL

from passband.estimating import label
from passband.pools.images import is_stored, urls_in
from passband.records.reviews import FINDINGS
from passband.reviewing import wording
from passband.reviewing.checking import STRUCTURED
from passband.reviewing.page.markup import first_words, formula, markdown, rich
from passband.reviewing.page.transcripts import as_shown, turns_in
from passband.triage.failed_tests import failed_test
from passband.triage.suspicion import majority
from passband.types import as_messages, text_of

LONGEST_SHOWN = 200_000
"""Characters of a gold or a column on the page. A judgement: some pools' test cases run to many megabytes."""

_INLINE_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,")


def link(path: str = "./", **query: Any) -> str:
    return str(URL(path).with_query({name: value for name, value in query.items() if value is not None}))


def templates() -> Environment:
    """They escape every value. Only `markup` makes HTML of a text."""
    made = Environment(
        loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    made.filters.update(
        rich=rich, markdown=markdown, line=first_words, formula=formula, majority=majority,
        messages=as_messages, words=text_of, images=urls_in, turns=turns_in, shown=as_shown,
    )  # fmt: skip
    made.tests.update(stored=is_stored, inline_image=_INLINE_IMAGE.match)
    made.globals.update(
        link=link, label=label, wording=wording, findings=FINDINGS, failed_test=failed_test,
        structured=STRUCTURED, longest_shown=LONGEST_SHOWN,
    )  # fmt: skip
    return made
