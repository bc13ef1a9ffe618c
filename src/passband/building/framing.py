"""Putting the recipe's system prompt, instruction and examples around a prompt."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from passband.errors import PassbandError
from passband.pools import Pool
from passband.pools.tools import agent_fields
from passband.recipe import Framing, Recipe
from passband.records.provenance import SourceFacts
from passband.records.rows import OWN_FIELDS, prompt_of, row_of
from passband.text.messages import with_question
from passband.types import Content, Message, Origin, Prompt, as_messages, as_text, question_of


class PoolRecipes(dict[str, Recipe]):
    """By a pool's name, the recipe as it frames that pool's rows."""

    def __init__(self, recipe: Recipe, sources: Iterable[Origin | SourceFacts]) -> None:
        stored = (source.name for source in sources if source.location)
        super().__init__(zip(stored, map(recipe.framed_as, recipe.pools), strict=False))
        self.recipe = recipe

    def __missing__(self, name: str) -> Recipe:
        """Rows in memory have no settings of their own."""
        return self.recipe


def as_trained(prompt: Prompt, recipe: Recipe) -> Prompt:
    """The prompt exactly as its output row will hold it, so that what is measured is what is trained on."""
    if (content := framed(prompt.prompt, recipe)) is not prompt.prompt:
        prompt = replace(prompt, prompt=content)
    prompt = with_columns(prompt, recipe)
    # A row holds these two columns only where they differ from its own fields.
    return (
        prompt_of(row_of(prompt)) if "subject" in prompt.columns or "verifier" in prompt.columns else prompt
    )


def framing_of(recipe: Recipe) -> dict[str, Any]:
    """The settings that `as_trained` reads."""
    names = {*Framing.model_fields, "api", "columns", "prior_column"}
    return recipe.model_dump(mode="json", include=names, exclude_defaults=True)


def check_columns(pool: Pool, recipe: Recipe) -> None:
    """A misspelt name in `columns` would drop the column that was meant without a word."""
    missing = set(recipe.columns or ()) - {"", *OWN_FIELDS}
    missing -= {column for origin in pool.origins for column in origin.mapping.values()}
    seen: set[str] = set()
    for prompt in pool if missing else ():
        seen.update(prompt.columns)
        if missing <= seen:
            return
    if missing:
        raise PassbandError(
            f"--columns: no pool has the column {', '.join(map(repr, sorted(missing - seen)))}. Repeat the flag "
            f"for each one that you want. The pools' other columns are: {', '.join(sorted(seen)[:40]) or 'none'}."
        )


def with_columns(prompt: Prompt, recipe: Recipe) -> Prompt:
    if recipe.columns is None:
        return prompt
    wanted = (*recipe.columns, recipe.prior_column)
    columns = {name: value for name, value in prompt.columns.items() if name in wanted}
    return replace(prompt, columns=columns | agent_fields(prompt.columns))


def framed(content: Content, recipe: Recipe) -> Content:
    if recipe.system or recipe.instruction or recipe.examples:
        content = _frame(as_messages(content), recipe)
    return as_text(content) if recipe.api == "completions" else content


def unframed(content: Content, recipe: Recipe) -> str:
    """The question of a measured prompt, without what the recipe puts around it."""
    before, _, after = question_of(framed("\0", recipe)).partition("\0")
    return question_of(content).removeprefix(before).removesuffix(after)


def _frame(messages: list[Message], recipe: Recipe) -> list[Message]:
    system = [message for message in messages if message["role"] == "system"]
    if recipe.system:
        system = [{"role": "system", "content": recipe.system}]
    shots: list[Message] = []
    for example in recipe.examples:
        shots.append({"role": "user", "content": _instructed(example.prompt, recipe.instruction)})
        shots.append({"role": "assistant", "content": example.response})
    turns = [message for message in messages if message["role"] != "system"]
    if any(message["role"] == "user" for message in turns):
        turns = with_question(turns, _instructed(question_of(turns), recipe.instruction))
    return [*system, *shots, *turns]


def _instructed(question: str, instruction: str | None) -> str:
    if not instruction:
        return question
    # Not str.format: instructions hold LaTeX, such as \boxed{}.
    return (
        instruction.replace("{prompt}", question)
        if "{prompt}" in instruction
        else f"{question}\n\n{instruction}"
    )
