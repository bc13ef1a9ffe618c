"""Merging a recipe file, an earlier build's recipe and the caller's settings."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from passband.errors import PassbandError
from passband.pools.sources import SourceLike, is_stored
from passband.recipe import Framing, Recipe, Serving
from passband.recipe.api_keys import judge_key_variable, key_variable
from passband.records import ledger, provenance
from passband.records.folder import SELECTION, Folder, home_of
from passband.records.publishing import OUTPUTS
from passband.records.relocation import with_own_code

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
    stated_here = {*typed, *(["verifier"] if own_verifier else [])}
    values = {} if config is None else _configured(config, stated_here)
    # A recipe file is the caller's own word, as a script is. A folder may be anybody's.
    folder = Path(config) if isinstance(config, str | os.PathLike) and Path(config).is_dir() else None
    stated = {*typed, *(() if folder else values)}
    priors = Recipe.of(from_=typed.get("from", values.get("from"))).from_
    earlier = next(reversed(builds_among(priors, typed.get("out", values.get("out")))), None)
    if earlier and not pools and not values.get("pools"):
        values = _recipe_of(Path(earlier), stated_here, without={"checkpoint", "name", "from_"}) | values
        folder = folder or Path(earlier)
    if suites or typed.get("no_eval"):
        values.pop("no_eval", None)
        values.pop("eval", None)
    for key, sources in (("pools", pools), ("eval", suites)):
        if sources:
            values[key] = list(filter(is_stored, sources))
    if typed.get("endpoint") and "offline" not in stated:
        values.pop("offline", None)  # The folder was built without a server, and now there is one.
    if (moved := typed.get("judge_endpoint")) and values.get("judge_endpoint") not in (None, moved):
        values.pop("judge_api_key_env", None)  # That key was named for the other server.
    recipe = _anchored(Recipe.of(**values | typed), Path.cwd())
    if folder and "api_key_env" not in stated:
        named = recipe.endpoint if "endpoint" in stated else ()
        recipe = recipe.model_copy(
            update={"api_key_env": key_variable(Folder(folder).provenance.recipe, named)}
        )
    elif typed.get("endpoint") and values.get("endpoint") and "api_key_env" not in typed:
        # The file named its key for its own servers.
        own = Serving.of(endpoint=values["endpoint"], api_key_env=recipe.api_key_env)
        recipe = recipe.model_copy(update={"api_key_env": key_variable(own, recipe.endpoint)})
    if folder and "rollouts_from" not in stated:
        # The user's word was about that build's policy.
        changed = {
            change.partition(":")[0] for change in recipe.changes_from(Folder(folder).provenance.recipe)
        }
        if changed & {*Serving.model_fields, *Framing.model_fields, "from"}:
            recipe = recipe.model_copy(update={"rollouts_from": ()})
    # A batch that is in the recipe already was added by an earlier run of the same command.
    batches = _anchored(Recipe.of(pools=list(filter(is_stored, added))), Path.cwd()).pools
    if new := tuple(batch for batch in batches if batch not in recipe.pools):
        recipe = recipe.model_copy(update={"pools": recipe.pools + new})
    if own_verifier and recipe.verifies_by_pool:
        raise PassbandError(
            "A verifier object judges every row, but a pool names its own. Give yours as module:function."
        )
    if recipe.out:
        _check_out(Path(recipe.out).resolve(), recipe)
    return recipe


def builds_among(priors: Sequence[str], out: str | None) -> list[str]:
    """Those of `--from` that are not logs. The last is the one to re-band, and in place that is `out`."""
    for path in priors:
        if not Path(path.partition("::")[0]).expanduser().exists():
            raise PassbandError(
                f"--from {path} holds no finished build or log: there is no such file or folder."
            )
    marks = (provenance.FILE, ledger.FILE, SELECTION)
    builds = [path for path in priors if any((Path(path).expanduser() / mark).exists() for mark in marks)]
    return sorted(builds, key=lambda path: out is not None and Path(path).resolve() == Path(out).resolve())


def _check_out(out: Path, recipe: Recipe) -> None:
    if out.is_file():
        raise PassbandError(f"--out names a folder, but {out} is a file. Choose another --out.")
    for source in (*recipe.pools, *recipe.eval):
        path = Path(source.path).resolve()
        if out.is_relative_to(path):
            raise PassbandError(
                f"--out is inside {source.path}, so the next run would read its outputs. Put it elsewhere."
            )
        if any(path == (out / name).resolve() for name in OUTPUTS):
            raise PassbandError(
                f"The build would replace {source.path}, which it reads, with an output. Choose another --out."
            )


def merged(given: Sequence[SourceLike], named: Sequence[SourceLike]) -> list[SourceLike]:
    """The recipe's sources, with any rows in memory at the places where the caller put them."""
    rest = iter(named)
    return [*(next(rest) if is_stored(source) else source for source in given), *rest]


def _configured(config: Config, stated: set[str]) -> dict[str, Any]:
    if isinstance(config, Recipe):
        return config.model_dump(exclude_unset=True)
    path = Path(config)
    if path.is_dir():
        return _recipe_of(path, stated, without=set()) | {"out": str(path)}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        recipe = Recipe.of(**{key.lower().replace("-", "_"): value for key, value in values.items()})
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
    return _anchored(recipe, path.resolve().parent).model_dump(exclude_unset=True)


def _recipe_of(folder: Path, stated: set[str], without: set[str]) -> dict[str, Any]:
    record = Folder(folder).provenance
    environment, given = record.environment, stated | ({"reward_funcs"} if "verifier" in stated else set())
    if environment and (lost := sorted(set(environment.passed) - given)):
        raise PassbandError(f"{folder} was built with objects from Python. Pass {'=, '.join(lost)}= again.")
    supplied = environment and environment.name  # It supplies its own tasks again.
    if any(
        source.location is None and source.name != supplied for source in (*record.sources, *record.suites)
    ):
        raise PassbandError(
            f"{folder} was built from rows in memory, so its recipe is incomplete. Pass the pools again."
        )
    if record.verifier_object and "verifier" not in stated:
        raise PassbandError(
            f"{folder} was judged by the object {record.verifier_object}. Pass the verifier again."
        )
    recipe = with_own_code(record.recipe, home_of(folder))
    recipe = recipe.model_copy(update={"judge_api_key_env": judge_key_variable(recipe)})
    return recipe.model_dump(exclude_defaults=True, exclude=without | {"out"})


def _anchored(recipe: Recipe, base: Path) -> Recipe:
    def anchor(path: str) -> str:
        return path if path.startswith("hf:") else os.path.normpath(base / Path(path).expanduser())

    update: dict[str, Any] = {"out": anchor(recipe.out)} if recipe.out else {}
    for key in ("from_", "rollouts_from"):
        if paths := getattr(recipe, key):
            update[key] = tuple(dict.fromkeys(map(anchor, paths)))
    for key in ("pools", "eval"):
        if sources := getattr(recipe, key):
            update[key] = tuple(source.model_copy(update={"path": anchor(source.path)}) for source in sources)
    return recipe.model_copy(update=update)
