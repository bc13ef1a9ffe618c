"""A model's text as HTML."""

from markupsafe import Markup

from passband.reviewing.page.markup.latex import rich


def markdown(text: str) -> Markup:
    return Markup('<div class="markdown">{}</div>').format(rich(text))
