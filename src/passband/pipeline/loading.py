"""Merging a recipe file, an earlier build's recipe and the caller's settings."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from passband.errors import PassbandError
from passband.pools.sources import SourceLike, is_stored
from passband.recipe import Recipe
from passband.records.folder import Folder

Config = str | os.PathLike[str] | Recipe


def load_recipe(
    config: Config | None,
    settings: Mapping[str, Any],
    pools: Sequence[SourceLike],
    suites: Sequence[SourceLike],
    added: Sequence[SourceLike],
    *,
    own_verifier: bool,
) -> Recipe:
    """The caller's settings override the file's. Paths come out absolute; rows in memory stay out of the recipe."""
    typed = {
        name.removesuffix("_"): os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in settings.items()
    }
    judged = own_verifier or "verifier" in typed
    values = {} if config is None else _configured(config, judged)
    earlier = typed.get("from", values.get("from"))
    if earlier and not pools and not values.get("pools"):
        values = _recipe_of(Path(earlier), judged, without={"checkpoint", "name", "from_"}) | values
    if suites or typed.get("no_eval"):
        values.pop("no_eval", None)
        values.pop("eval", None)
    for key, sources in (("pools", pools), ("eval", suites)):
        if sources:
            values[key] = list(filter(is_stored, sources))
    values["pools"] = [*values.get("pools", ()), *filter(is_stored, added)]
    recipe = _anchored(Recipe.of(**values | typed), Path.cwd())
    for source in (*recipe.pools, *recipe.eval):
        if recipe.out and Path(recipe.out).is_relative_to(source.path):
            raise PassbandError(
                f"--out is inside {source.path}, so the next run would read its outputs. Put it elsewhere."
            )
    return recipe


def merged(given: Sequence[SourceLike], named: Sequence[SourceLike]) -> list[SourceLike]:
    """The recipe's sources, with any rows in memory at the places where the caller put them."""
    rest = iter(named)
    return [*(next(rest) if is_stored(source) else source for source in given), *rest]


def _configured(config: Config, judged: bool) -> dict[str, Any]:
    if isinstance(config, Recipe):
        return config.model_dump(exclude_unset=True)
    path = Path(config)
    if path.is_dir():
        return _recipe_of(path, judged, without=set()) | {"out": str(path)}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        recipe = Recipe.of(**{key.replace("-", "_"): value for key, value in values.items()})
    except FileNotFoundError:
        raise PassbandError(
            f"There is no recipe at {path}. --config takes a TOML file or a build folder."
        ) from None
    except UnicodeDecodeError:
        raise PassbandError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Put LaTeX in 'single quotes', where a backslash is plain text." if "\\" in str(error) else ""
        raise PassbandError(f"{path} is not valid TOML: {error}.{hint}") from None
    except PassbandError as error:
        raise PassbandError(f"{path}: {error}") from None
    _refuse_eaten_latex(path, recipe)
    return _anchored(recipe, path.resolve().parent).model_dump(exclude_unset=True)


def _refuse_eaten_latex(path: Path, recipe: Recipe) -> None:
    """In double quotes, TOML reads the start of \\boxed and \\frac as a backspace and a form feed."""
    texts = [
        recipe.system,
        recipe.instruction,
        *(text for e in recipe.examples for text in (e.prompt, e.response)),
    ]
    for text in filter(None, texts):
        if "\b" in text or "\f" in text:
            raise PassbandError(
                f"{path}: {text!r} holds a control character where \\b or \\f was typed in double quotes. "
                "Put LaTeX in 'single quotes', where a backslash is plain text."
            )


def _recipe_of(folder: Path, judged: bool, without: set[str]) -> dict[str, Any]:
    provenance = Folder(folder).provenance
    if any(source.location is None for source in (*provenance.sources, *provenance.suites)):
        raise PassbandError(
            f"{folder} was built from rows in memory, so its recipe is incomplete. Pass the pools again."
        )
    if provenance.verifier_object and not judged:
        raise PassbandError(
            f"{folder} was judged by the object {provenance.verifier_object}. Pass the verifier again."
        )
    return provenance.recipe.model_dump(exclude_defaults=True, exclude=without | {"out"})


def _anchored(recipe: Recipe, base: Path) -> Recipe:
    def anchor(path: str) -> str:
        return path if path.startswith("hf:") else os.path.normpath(base / Path(path).expanduser())

    update: dict[str, Any] = {key: anchor(path) for key in ("out", "from_") if (path := getattr(recipe, key))}
    for key in ("pools", "eval"):
        if sources := getattr(recipe, key):
            update[key] = tuple(source.model_copy(update={"path": anchor(source.path)}) for source in sources)
    return recipe.model_copy(update=update)
