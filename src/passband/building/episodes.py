"""Settling a build's environment, and who gives the reward."""

from collections.abc import Mapping
from typing import Any

from passband.building.framing import with_columns
from passband.contamination.duplicates import State
from passband.environments.base import EnvironmentFacts, Loaded, state_of
from passband.environments.loading import is_reward_func, load
from passband.errors import PassbandError
from passband.pools.sources import NamedRows, SourceLike
from passband.recipe import Framing, Recipe
from passband.recipe.episodes import CODE, TASKSET


def taken_objects(settings: dict[str, Any]) -> dict[str, Any]:
    """Take the caller's objects out of the settings. Each also overrides a name in a recipe file."""

    def is_name(value: Any) -> bool:
        return all(map(is_name, value)) if isinstance(value, list | tuple) else isinstance(value, str | None)

    objects = {name: settings[name] for name in CODE if not is_name(settings.get(name))}
    settings.update(dict.fromkeys(objects))
    return objects


def with_environment(
    recipe: Recipe, objects: Mapping[str, Any], own: dict[str, Any]
) -> tuple[Recipe, Loaded | None]:
    """The recipe as it is recorded. `own` holds a verifier object, if there is one that judges text."""
    verifier = own.get("verifier", recipe.verifier)
    if not any(objects.get(name) or getattr(recipe, name) for name in CODE):
        return recipe, load(recipe, objects)
    if verifier == "environment":
        verifier, recipe = None, recipe.model_copy(update={"verifier": None})
    elif verifier and is_reward_func(verifier) and not (recipe.reward_funcs or "reward_funcs" in objects):
        if own.pop("verifier", None):
            objects = {**objects, "reward_funcs": verifier}
        else:
            recipe = recipe.model_copy(update={"reward_funcs": (verifier,)})
        verifier = None
    loaded = load(recipe, objects)
    if loaded and loaded.facts.gives_reward:
        if verifier or recipe.verifies_by_pool:
            raise PassbandError(
                f"{loaded.facts.name} gives the reward, so no verifier would be asked. Leave out --verifier."
            )
        recipe = recipe.model_copy(update={"verifier": "environment"})
    return recipe, loaded


def reading_for(environment: EnvironmentFacts | None) -> dict[str, Any]:
    """The keywords of `read_pools`."""
    return (
        {"need_gold": not environment.gives_reward, "stateful": environment.stateful} if environment else {}
    )


def state_in(environment: EnvironmentFacts | None, recipe: Recipe) -> State | None:
    """None where a row's columns have no bearing on its rollouts."""
    if not (environment and environment.stateful):
        return None
    return lambda task: state_of(with_columns(task, recipe))


def with_own_tasks(pools: list[SourceLike], recipe: Recipe, loaded: Loaded | None) -> list[SourceLike]:
    """The pools, or else the tasks that the environment supplies."""
    if not loaded:
        return pools
    name, tasks = loaded.facts.name, getattr(loaded.environment, "tasks", None)
    if name.startswith(TASKSET) and any(getattr(recipe, setting) for setting in Framing.model_fields):
        raise PassbandError(
            f"{name} writes its own prompts, so --system, --instruction and examples would not reach the policy."
        )
    if pools or not callable(tasks):
        return pools
    return [NamedRows(name, tasks())]
