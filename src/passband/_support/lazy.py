"""A package's public names, imported on first use."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def lazily(package: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` for the names in `__all__`, which the package imports under `TYPE_CHECKING`.

    It reads those imports, so that a name has the same home for a program as for a type checker.
    """
    module = sys.modules[package]

    def load(name: str) -> Any:
        if name not in module.__all__:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        tree = ast.parse(Path(str(module.__file__)).read_bytes())
        imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
        homes = {alias.name: str(node.module) for node in imports for alias in node.names}
        setattr(module, name, value := getattr(import_module(homes[name]), name))
        return value

    return load
