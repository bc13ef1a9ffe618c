"""Importing what a user names as `module:name` or `file.py:name`."""

import importlib.util
import pkgutil
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

_ran: dict[Path, tuple[bytes, ModuleType]] = {}


def imported(name: str) -> tuple[ModuleType, Any]:
    """The module, and the object in it. Names in one file share its module until the file changes."""
    place, colon, attribute = name.rpartition(":")
    if not colon:
        raise ValueError("it has no colon")
    module = _file(Path(place).resolve()) if place.endswith(".py") else pkgutil.resolve_name(f"{place}:")
    return module, reduce(getattr, attribute.split("."), module)


def _file(path: Path) -> ModuleType:
    source = path.read_bytes()
    if path not in _ran or _ran[path][0] != source:
        sys.path.insert(0, str(path.parent))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec
        sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
        # Not through its loader, whose cached bytecode misses an edit that is made within a second.
        exec(compile(source, path, "exec"), vars(module))
        _ran[path] = source, module
    return _ran[path][1]
