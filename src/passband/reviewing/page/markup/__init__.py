"""A problem's or a model's text as HTML. Whatever the text holds, it stays inert, and nothing in it is hidden."""

from passband.reviewing.page.markup.attempts import markdown
from passband.reviewing.page.markup.prose import first_words, formula, rich

__all__ = ["first_words", "formula", "markdown", "rich"]
