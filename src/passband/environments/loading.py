"""The environment that a recipe names, or that a caller passes."""

import inspect
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from passband._support.user_code import imported
from passband.environments.base import EnvironmentFacts, Loaded
from passband.environments.hosting import Host, Hosted, LocalHost, explained
from passband.environments.options import flat, require_given
from passband.environments.tools import ToolLoop
from passband.environments.versions import version_of
from passband.errors import PassbandError, require_extra
from passband.recipe import Recipe
from passband.recipe.episodes import CODE, TASKSET
from passband.recipe.verifying import BUILT_IN

_IN_FLIGHT = 64
"""A judgement: it keeps a server of ordinary size busy, and few environments need more than that of one machine."""


def load(recipe: Recipe, objects: Mapping[str, Any]) -> Loaded | None:
    """`objects` are those of the `CODE` settings that were not given by name. None if a rollout is a single turn."""
    given = {name: objects.get(name) or getattr(recipe, name) for name in CODE}
    environment, factory = given["environment"], given["environment_factory"]
    if not (environment or factory or given["tools"]):
        if given["reward_funcs"] or recipe.environment_options or recipe.verifier == "environment":
            raise PassbandError("Name the environment with --environment, --environment-factory or --tools.")
        return None
    if recipe.api != "chat":
        raise PassbandError("An episode is a conversation, so it needs --api chat.")
    options = recipe.environment_options
    facts: dict[str, Any] = {"options": options, "max_turns": recipe.max_turns, "passed": sorted(objects)}
    if isinstance(environment, str) and environment.startswith(TASKSET):
        require_extra("verifiers", f"--environment {TASKSET}TASKSET", "verifiers")
        from passband.environments.tasksets import Taskset

        facts["name"] = environment
        environment = Taskset(environment.removeprefix(TASKSET), options, recipe.max_turns)
    else:
        environment = _resolved(environment)
        if isinstance(environment, type) and not _plays(environment) and hasattr(environment, "reset"):
            environment, factory = (environment, factory) if factory else (None, environment)
        environment = _called(environment, options) if isinstance(environment, type) else environment
    if environment is None:
        return _tool_loop(given["tools"], _resolved(factory), given["reward_funcs"], recipe, facts)
    if factory or given["tools"] or given["reward_funcs"]:
        raise PassbandError(
            "--environment runs its own tools and gives its own reward. Leave out --tools, --environment-factory "
            "and --reward-funcs."
        )
    if not _plays(environment):
        raise PassbandError(
            f"The environment {_name(environment)} needs a method `async def run(self, task, chat)`."
        )
    return Loaded(
        environment, EnvironmentFacts(**{"name": _name(environment)} | facts, version=version_of(environment))
    )


def hosted(loaded: Loaded, recipe: Recipe, host: Host | None = None) -> Hosted:
    """In this process, unless `host` is elsewhere."""
    # Each episode of a taskset is a process.
    most = 2 * (os.cpu_count() or 1) if loaded.facts.name.startswith(TASKSET) and not host else _IN_FLIGHT
    in_flight = recipe.episodes_in_flight or min(_IN_FLIGHT, most)
    return Hosted(loaded.facts, host or LocalHost(loaded, recipe.episode_timeout), in_flight)


def reloaded(recipe: Recipe, facts: EnvironmentFacts, given: Any, options: Mapping[str, Any]) -> Loaded:
    """A finished build's environment. It is code, so it runs only if the caller gives it.

    `given` has the recipe's names, with commas between, or is the one name or object that the build had, or a
    mapping such as `{"tools": [...], "reward_funcs": [...]}`. `options` replace the build's. A taskset needs them
    to be given.
    """
    named = {name: value for name in CODE if (value := getattr(recipe, name))}
    names = [name for value in named.values() for name in ([value] if isinstance(value, str) else value)]
    used = [*named, *facts.passed]
    if isinstance(given, Mapping) and given.keys() <= set(CODE):
        objects = given
    elif isinstance(given, str) and not facts.passed and set(names) <= set(given.split(",")):
        objects = named
    elif given and len(used) == 1:
        objects = {used[0]: given}
    else:
        how = (
            f"--environment {','.join(names)}"
            if not facts.passed
            else "it again from Python, as environment="
        )
        raise PassbandError(f"The environment {facts.name} is the builder's own code. To run it, pass {how}")
    recorded = recipe.environment_options
    if isinstance(name := objects.get("environment"), str) and name.startswith(TASKSET):
        require_given(name, recorded, options)
    # The spelling of the options is part of an episode's key, so equal ones keep the build's.
    chosen = options if options and flat(options) != flat(recorded) else recorded
    loaded = load(
        recipe.model_copy(update={**dict.fromkeys(CODE, ()), "environment_options": chosen}), objects
    )
    if not loaded or (loaded.facts.name, loaded.facts.version) != (facts.name, facts.version):
        raise PassbandError(
            f"That is not the build's environment, which was {facts.name} at version {facts.version}."
        )
    return loaded


def is_reward_func(verifier: Any) -> bool:
    """Whether a verifier, or the one of this name, is written for TRL, and so takes an episode's messages."""
    target = None if isinstance(verifier, str) and verifier in BUILT_IN else _resolved(verifier)
    return callable(target) and not {"completions", "environments"}.isdisjoint(
        inspect.signature(target).parameters
    )


def _tool_loop(tools: Any, factory: Any, reward_funcs: Any, recipe: Recipe, facts: dict[str, Any]) -> Loaded:
    tools, reward_funcs = _functions(tools), _functions(reward_funcs)
    if recipe.environment_options:
        raise PassbandError(
            "TRL calls an environment factory without arguments. Leave out --environment-options."
        )
    if odd := next((function for function in reward_funcs if not is_reward_func(function)), None):
        raise PassbandError(
            f"The reward function {_name(odd)} must take `completions` or `environments`, as in TRL."
        )
    try:
        loop = ToolLoop(tools, factory, reward_funcs, recipe.max_tokens)
    except PassbandError:
        raise
    except Exception as error:
        raise PassbandError(f"The environment factory failed: {explained(error)}") from error
    factories = factory.values() if isinstance(factory, Mapping) else filter(None, [factory])
    # What makes a class may give it arguments, so it counts too, unless the class declares its version.
    makers = [
        f
        for f, kind in zip(factories, loop.classes, strict=True)
        if f is not kind and not hasattr(kind, "version")
    ]
    parts = [*loop.classes, *tools, *reward_funcs]
    described = EnvironmentFacts(
        **facts,
        name=", ".join(map(_name, parts)),
        version=", ".join(map(version_of, [*parts, *makers])),
        stateful=bool(factory) or loop.gives_reward,
        gives_reward=loop.gives_reward,
    )
    return Loaded(loop, described)


def _functions(given: Any) -> list[Any]:
    """Of a function, a name, or a list of either. A name may stand for a list."""
    found = _resolved(given) or ()
    return (
        [each for part in found for each in _functions(part)] if isinstance(found, list | tuple) else [found]
    )


def _resolved(given: Any) -> Any:
    if not isinstance(given, str):
        return None if isinstance(given, tuple) and not given else given
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return imported(given)[1]
    except (Exception, SystemExit) as error:
        raise PassbandError(
            f"{given} cannot be loaded: {type(error).__name__}: {error}\n"
            "Name it as module:name, with the module in this folder or installed, or as file.py:name."
        ) from error


def _called(kind: type, options: Mapping[str, Any]) -> Any:
    try:
        return kind(**options)
    except Exception as error:
        raise PassbandError(f"The environment {kind.__name__} cannot be made: {explained(error)}") from error


def _plays(environment: Any) -> bool:
    """A TRL environment may have a tool called `run`, so the parameters count too."""
    run = getattr(environment, "run", None)
    return inspect.iscoroutinefunction(run) and (
        not hasattr(environment, "reset") or "chat" in inspect.signature(run).parameters
    )


def _name(target: Any) -> str:
    return getattr(target, "__name__", type(target).__name__)
