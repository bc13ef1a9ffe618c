"""Settings for what is added to each prompt."""

from pydantic import Field

from passband.recipe.base import Settings


class Example(Settings):
    """A worked example, shown before each prompt."""

    prompt: str = Field(min_length=1)
    response: str = Field(min_length=1)


class Framing(Settings):
    """Text around each prompt. It is measured and exported with the prompt."""

    system: str | None = None
    """A system prompt. It replaces one that the pool has."""
    instruction: str | None = None
    """Text to add after each question. If it contains `{prompt}`, the question goes there."""
    examples: tuple[Example, ...] = ()
    """Worked examples: `[[examples]]` tables with `prompt` and `response`, or one JSON object per flag."""
