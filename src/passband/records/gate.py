"""Provenance as a gate: what must be known before the first rollout."""

import re
from collections.abc import Iterator, Sequence

from passband.errors import PassbandError
from passband.recipe import Recipe
from passband.types import Origin

_PLACEHOLDER = re.compile(
    r"""
    [\W_]* | x{3,} | 0{7,} | <.*> | \$?\{.*\} | \[.*\] | \$\w+
    | n/?a | none | null | nil | unknown | unspecified | undefined | missing | pending | unset | not[\W_]?set
    | record\s*:.* | (your | insert | replace[\W_]with)[\W_].* | .*[\W_]here
    | (.*[\W_])? (todo | tbd | tba | fixme | placeholder | (pin|fix|fill|change|replace|set)[\W_]?me | fill[\W_]?in)
      ([\W_].*)?
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_MOVING = re.compile(r"latest|main|master|head|current|last", re.IGNORECASE)


def is_placeholder(value: str | None) -> bool:
    return value is None or _PLACEHOLDER.fullmatch(value.strip()) is not None


def license_of(origin: Origin, fallback: str | None) -> tuple[str | None, bool]:
    """A pool's licence, and whether it was observed: its own option, else its card, else `--license`."""
    if origin.declared_license is not None:
        return origin.declared_license, False
    if not is_placeholder(origin.card_license):
        return origin.card_license, True
    return fallback, False


def missing_facts(recipe: Recipe, pools: Sequence[Origin], suites: Sequence[Origin]) -> Iterator[str]:
    """A line for each fact that is absent or a placeholder, apart from a checkpoint that may yet be observed."""
    if is_placeholder(recipe.model):
        yield f"--model: {_state(recipe.model)}. Name the policy."
    if not recipe.out:
        yield "--out: missing. Name the build folder."
    if recipe.name is not None and is_placeholder(recipe.name):
        yield f"--name: {_state(recipe.name)}. Name the set, or leave it out to use the folder's name."
    if not suites and not recipe.no_eval:
        yield "--eval: missing. Name the suites that you will report on, or pass --no-eval to build without one."
    if suites and recipe.no_eval:
        yield "--no-eval: given together with --eval. Drop one."
    if unlicensed := [origin for origin in pools if is_placeholder(license_of(origin, recipe.license)[0])]:
        names = ", ".join(origin.name for origin in unlicensed)
        yield (
            f"--license: {_state(license_of(unlicensed[0], recipe.license)[0])} for {names}. "
            "Give its terms, such as MIT, CC-BY-4.0, proprietary, or 'none stated by its authors'."
        )
    for origin in (*pools, *suites):
        for option in ("name", "revision", "split", "config"):
            if (value := getattr(origin, option)) is not None and _is_unfilled(option, value):
                yield f"{option} of {origin.name}: {_state(value)}. Give the real one, or leave it out."
    if recipe.checkpoint is not None:
        if is_placeholder(recipe.checkpoint):
            yield f"--checkpoint: {_state(recipe.checkpoint)}. {_CHECKPOINT}"
        elif _MOVING.fullmatch(recipe.checkpoint.strip()):
            yield f"--checkpoint: {recipe.checkpoint!r} will name other weights tomorrow. {_CHECKPOINT}"


_CHECKPOINT = "Give what identifies the weights: a commit, a hash, or a run and its step."
NO_CHECKPOINT = (
    "--checkpoint: missing. A served model's name does not identify its weights, and this machine cannot "
    f"read them. {_CHECKPOINT}"
)


def refuse(problems: Sequence[str]) -> None:
    if problems:
        lines = "\n".join(f"  {problem}" for problem in problems)
        raise PassbandError(f"The build cannot start, and no rollout was spent:\n{lines}")


def _is_unfilled(option: str, value: str) -> bool:
    # A file may well be called `unknown` or `todo`; only a revision is always the user's own statement.
    return is_placeholder(value) if option == "revision" else not value.strip()


def _state(value: str | None) -> str:
    return "missing" if value is None else f"{value!r} is a placeholder"
