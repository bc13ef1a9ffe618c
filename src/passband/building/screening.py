"""Everything that sets a row aside before a rollout is spent on it."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from passband.building.components import Components
from passband.building.episodes import state_in
from passband.building.framing import PoolRecipes, framed
from passband.building.misreading import refuse_collapse, try_references
from passband.contamination import Duplicates, Encoder, Leaks, copies_of, find_duplicates, find_leaks
from passband.contamination.leak_pairs import quoted_item
from passband.environments.tools import ToolLoop
from passband.errors import PassbandError, PromptUnsupported
from passband.measurement.connection import Connection
from passband.pools import Pool, screen
from passband.recipe import Recipe
from passband.recipe.framing import Example
from passband.text.messages import has_images, has_tool_turns
from passband.types import Origin, Prompt, Removal, Suite, as_messages, with_tools
from passband.verifiers import Judge, same_answer

COPIES = ("duplicate", "conflicting_gold")


@dataclass
class Screening:
    """The pool, less what has been set aside so far."""

    pool: Pool
    removed: dict[int, Removal]
    """By position in the pool."""

    def __post_init__(self) -> None:
        self._left = [position for position in range(len(self.pool)) if position not in self.removed]

    @property
    def left(self) -> Sequence[Prompt]:
        return self.pool.view(self._left)

    def remove(self, removals: dict[int, Removal]) -> int:
        """Set rows aside by their position in `left`. Returns how many remain."""
        self.removed.update((self._left[position], removal) for position, removal in removals.items())
        self._left = [at for position, at in enumerate(self._left) if position not in removals]
        return len(self._left)


def screened(prompts: Sequence[Prompt], recipes: PoolRecipes, components: Components) -> dict[int, Removal]:
    """Rows that cannot be checked, that the policy cannot hold, or whose answer the recipe's examples show."""
    examples = _examples(recipes.recipe)
    removed = copies_of(prompts, [examples]) if examples.items else {}
    removed = {position: Removal("example", "it is one of the recipe's examples") for position in removed}
    judge, policy, loaded = components.judge, components.policy, components.loaded

    def unplayable(prompt: Prompt) -> Removal | None:
        if not loaded:
            return _unsendable(prompt, recipes[prompt.source], policy)
        # An environment decides what is sent, so most of that shows only in its first turn.
        return loaded.environment.unplayable(prompt) if isinstance(loaded.environment, ToolLoop) else None

    for position, prompt in enumerate(prompts):
        if removal := _unusable(prompt, judge) or unplayable(prompt):
            removed[position] = removal
    return removed


def _unsendable(prompt: Prompt, recipe: Recipe, policy: Connection) -> Removal | None:
    images, tools = has_images(prompt.prompt), prompt.tools or has_tool_turns(prompt.prompt)
    if recipe.api == "completions" and (images or tools):
        return Removal("needs_image" if images else "needs_tools", "--api completions sends only text")
    sent = with_tools(framed(prompt.prompt, recipe), prompt.tools)
    try:
        if images or tools:
            policy.engine.require_support(sent)
    except PromptUnsupported as error:
        return Removal(error.reason, str(error))
    why = policy.engine.too_long(sent, prompt.max_tokens)
    return Removal("too_long", why) if why else None


def overlapping(
    prompts: Sequence[Prompt], suites: Sequence[Suite], recipes: PoolRecipes, components: Components
) -> tuple[dict[int, Removal], dict[int, Removal], Leaks | None]:
    """The leaks, the copies among the other rows, and the scores behind the leaks. One pass finds both where it can."""
    recipe, same_gold = recipes.recipe, partial(_same_gold, components.judge)
    _refuse_quoted_items(recipe, suites)
    if suites and _examples(recipe).items:
        _refuse_leaked_examples(recipe, suites, components.encoder)
    # The recipe's system prompt replaces the rows' own, so those no longer tell two rows apart.
    shown = (_without_system(prompt) if recipes[prompt.source].system else prompt for prompt in prompts)
    replaces = recipe.system or any(pool.system for pool in recipe.pools)
    with Pool.of(shown) if replaces else nullcontext(prompts) as asked:
        duplicates = Duplicates(asked, components.mapper, state_in(components.policy.environment, recipe))
        if not suites:
            return {}, duplicates.removed(same_gold), None
        mapper = duplicates.alongside if asked is prompts else components.mapper
        leaks = find_leaks(prompts, suites, recipe, encoder=components.encoder, mapper=mapper)
        return leaks.removed, duplicates.removed(same_gold, leaks.removed), leaks


class Forecast(NamedTuple):
    removed: dict[int, Removal]
    """By position in the pool."""
    refusal: PassbandError | None
    """What would stop the build."""


def forecast(pool: Pool, judge: Judge) -> Forecast:
    """What any build of this pool would set aside. Leaks and prompts that are too long depend on the build."""
    removed: dict[int, Removal] = {}
    cannot_run: dict[str, PassbandError] = {}
    for position, prompt in enumerate(pool):
        name = judge.name_for(prompt)
        try:
            removal = screen(prompt, name) if name in cannot_run else _unusable(prompt, judge)
        except PassbandError as refusal:
            removal, cannot_run[name] = None, refusal
        if removal:
            removed[position] = removal
    screening = Screening(pool, removed)
    prompts = screening.left
    copies = find_duplicates(prompts, partial(_same_gold, judge))
    screening.remove(copies)
    if cannot_run:
        return Forecast(removed, next(iter(cannot_run.values())))
    try:
        refuse_collapse(pool, prompts, copies, judge)
        try_references(pool, removed, judge)
    except PassbandError as refusal:
        return Forecast(removed, refusal)
    return Forecast(removed, None)


def _unusable(prompt: Prompt, judge: Judge) -> Removal | None:
    if not prompt.domain:
        return Removal("no_domain", "the column that gives its domain is empty")
    return screen(prompt, judge.name_for(prompt)) or judge.screen(prompt)


def _same_gold(judge: Judge, a: Prompt, b: Prompt) -> bool:
    # Two sets of tests for one task do not contradict each other.
    return judge.name_for(a) == "code" or same_answer(a.gold, b.gold)


def _refuse_quoted_items(recipe: Recipe, suites: Sequence[Suite]) -> None:
    names = ("system", "instruction")
    texts = [(f"--{name}", getattr(recipe, name)) for name in names]
    texts += [(f"{pool.path}::{name}", getattr(pool, name)) for pool in recipe.pools for name in names]
    texts += [(f"The response of example {at}", shot.response) for at, shot in enumerate(_shots(recipe), 1)]
    for flag, text in texts:
        if text and (quoted := quoted_item(text, suites)):
            raise PassbandError(
                f"{flag} holds item {quoted.id} of the eval suite {quoted.source}, and would put it in every "
                "training prompt and in the provenance. Take it out."
            )


def _refuse_leaked_examples(recipe: Recipe, suites: Sequence[Suite], encoder: Encoder | None) -> None:
    if removed := find_leaks(_examples(recipe).items, suites, recipe, encoder=encoder).removed:
        first = min(removed)
        match = removed[first].match or {}
        raise PassbandError(
            f"Example {first + 1} of the recipe matches item {match.get('id')} of the eval suite "
            f"{match.get('suite')}, and would put it in every training prompt. Use another example."
        )


def _without_system(prompt: Prompt) -> Prompt:
    turns = [message for message in as_messages(prompt.prompt) if message["role"] != "system"]
    return replace(prompt, prompt=turns or prompt.prompt)


def _shots(recipe: Recipe) -> list[Example]:
    """The recipe's examples, then those of each pool."""
    return [*recipe.examples, *(example for pool in recipe.pools for example in pool.examples or ())]


def _examples(recipe: Recipe) -> Suite:
    items = [Prompt(f"example-{number}", shot.prompt) for number, shot in enumerate(_shots(recipe), 1)]
    return Suite(Origin("examples", None, len(items), "", {}), items)
