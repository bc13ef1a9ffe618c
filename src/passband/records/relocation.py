"""Finding a project's files after it was copied or moved. Records hold the absolute paths of their day."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from passband.recipe import Recipe
from passband.recipe.episodes import CODE
from passband.records.provenance import Provenance


def relocated(record: Provenance, home: Path) -> Provenance:
    """The provenance of the build now at `home`, with the paths of the files that came along with it.

    A file came along if it stands to `home` as the recorded one stood to the recorded `out`. Any other path stays,
    such as that of a pool that several projects share.
    """
    recipe, out = record.recipe, record.recipe.out
    if not out or os.path.realpath(out) == os.path.realpath(home):
        return record

    moved = partial(_moved, out=out, home=home)
    settings = {
        key: tuple(source.model_copy(update={"path": moved(source.path)}) for source in getattr(recipe, key))
        for key in ("pools", "eval")
    }
    paths = {key: tuple(map(moved, getattr(recipe, key))) for key in ("from_", "rollouts_from")}
    facts = {
        key: [each.model_copy(update={"location": moved(each.location)}) for each in getattr(record, key)]
        for key in ("sources", "suites", "chain", "priors")
    }
    recipe = recipe.model_copy(update={**settings, **paths})
    return record.model_copy(update={**facts, "recipe": recipe})


def with_own_code(recipe: Recipe, home: Path) -> Recipe:
    """For building again: the recipe with the `file.py:name` code and the in-process model that came along.

    `relocated` leaves these, since a finished build's keys hold their names.
    """
    out = recipe.out
    if not out or os.path.realpath(out) == os.path.realpath(home):
        return recipe

    def moved(names: Any) -> Any:
        if isinstance(names, tuple):
            return tuple(map(moved, names))
        file, _, name = (names or "").rpartition(":")
        return f"{_moved(file, out, home)}:{name}" if file.endswith(".py") else names

    update = {key: moved(getattr(recipe, key)) for key in ("verifier", "row_verifiers", *CODE)}
    update["pools"] = tuple(
        pool.model_copy(update={"verifier": moved(pool.verifier)}) for pool in recipe.pools
    )
    if not recipe.endpoint:  # A server knows its model by the recorded name.
        update["model"] = _moved(recipe.model, out, home)
    return recipe.model_copy(update=update)


def _moved(path: str | None, out: str, home: Path) -> str | None:
    if path is None or not Path(path).is_absolute():
        return path
    for spell in (os.path.abspath, os.path.realpath):
        beside = os.path.normpath(Path(spell(home), os.path.relpath(path, spell(out))))
        if Path(beside).exists():
            return beside
    return path


def nearest(recorded: str, near: Path, is_same: Callable[[Path], bool]) -> Path:
    """The copy of a recorded file that lies nearest to the folder `near`, else the recorded path.

    It serves records that do not say where they were written, and so `is_same` must know the file by its hash.
    """
    parts = Path(recorded).parts
    for above in near.resolve().parents:
        for start in range(1, len(parts)):
            place = above.joinpath(*parts[start:])
            if place.exists() and is_same(place):
                return place
    return Path(recorded)
