"""What the verdicts of a user's verifier depend on: the user's files, and the versions of installed packages."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import ModuleType

from passband._support.files import sha256_of
from passband.verifiers.code.sources import parsed

_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])


def digest(home: ModuleType, loaded: Iterable[str]) -> str:
    """`home` holds the verifier, and `loaded` names the modules that came in with it.

    The user's files are also read for their imports, since a function may import only when it is called.
    """
    modules = {name: sys.modules.get(name) for name in (home.__name__, *loaded)}
    # Some packages put lazy objects among the modules, which load when they are asked for an attribute.
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in modules.items()}
    pending = [(name, file) for name, file in files.items() if name == home.__name__ or is_own(file)]
    hashes = []
    while pending:
        name, file = pending.pop()
        if file and (path := Path(file)).is_file():
            hashes.append(sha256_of(path))
            for imported in set(_imports(name, path)) - files.keys():
                files[imported] = _file_of(imported)
                pending += [(imported, files[imported])] * is_own(files[imported])
    packages = {name.partition(".")[0] for name, file in files.items() if not is_own(file)}
    return hashlib.sha256(" ".join(sorted(hashes) + _versions(packages)).encode()).hexdigest()


def is_own(file: str | None) -> bool:
    if file is None or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts):
        return False
    return not any(map(Path(file).is_relative_to, _NOT_THE_USERS))


def _imports(name: str, path: Path) -> Iterator[str]:
    """Every module that the file may import, wherever the statement stands."""
    package = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
    tree = parsed(path.read_bytes()) if path.suffix == ".py" else None
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            source = ".".join(filter(None, [*parents, node.module]))
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))


def _file_of(name: str) -> str | None:
    """Where a module is. Unlike `importlib.util.find_spec`, this runs none of the packages above it."""
    folders, file = sys.path, None
    for part in name.split("."):
        if not (spec := PathFinder.find_spec(part, folders)):
            return None
        folders, file = list(spec.submodule_search_locations or ()), spec.origin
    return file


def _versions(packages: set[str]) -> list[str]:
    if not (packages := packages - sys.stdlib_module_names):
        return []
    providers = packages_distributions()
    names = {name for package in packages for name in providers.get(package, ())}
    return sorted(f"{name}=={version(name)}" for name in names)
