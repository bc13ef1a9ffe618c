"""Plain data as JSON, for the way between the tests' process and the solution's. This runs in the sandbox."""

import builtins
from collections import Counter, OrderedDict, deque, namedtuple
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (Counter, OrderedDict, dict)}
_TYPES = {kind.__name__: kind for kind in (bool, int, float, complex, str, bytes, list, tuple, set, dict)}
_SPELT = {"Fraction": "fractions", "Decimal": "decimal", "UUID": "uuid", "PosixPath": "pathlib"}
"""Classes whose objects are made from their own text, and the module of each."""
_TIMES = ("date", "time", "datetime")


def encode(value: Any, reference: Callable[[Any], Any]) -> Any:
    """`reference` encodes what is not plain data."""
    kind = type(value)
    if value is None or issubclass(kind, bool | float | str):
        return value
    if issubclass(kind, int):
        return value if value.bit_length() < 64 else ["int", hex(value)]
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return ["namedtuple", [kind.__name__, value._fields, [encode(item, reference) for item in value]]]
    for name, container in _CONTAINERS.items():
        if issubclass(kind, container):
            return [name, [encode(item, reference) for item in value]]
    if issubclass(kind, Mapping):
        pairs = [[encode(key, reference), encode(item, reference)] for key, item in value.items()]
        return [kind.__name__ if kind in _MAPPINGS.values() else "dict", pairs]
    if issubclass(kind, bytes | bytearray):
        return ["bytes", value.hex()]
    if issubclass(kind, complex):
        return ["complex", [value.real, value.imag]]
    if kind is type and value in _TYPES.values():
        return ["type", value.__name__]
    if kind is range:
        return ["range", [value.start, value.stop, value.step]]
    name, module = kind.__name__, kind.__module__.partition(".")[0]
    if _SPELT.get(name) == module:
        return [name, str(value)]
    if module == "datetime" and name in _TIMES:
        return [name, value.isoformat()]
    if (module, name) == ("datetime", "timedelta"):
        return [name, [value.days, value.seconds, value.microseconds]]
    if kind.__module__ == "numpy" and hasattr(value, "tolist"):
        return ["array", encode(value.tolist(), reference)] if value.ndim else encode(value.item(), reference)
    if name in ("dict_keys", "dict_items"):
        return ["set", [encode(item, reference) for item in value]]
    return reference(value)


def decode(data: Any, referent: Callable[[str, Any], Any]) -> Any:
    if not isinstance(data, list):
        return data
    tag, content = data
    if tag in _CONTAINERS:
        return _CONTAINERS[tag]([decode(item, referent) for item in content])
    if tag in _MAPPINGS:
        return _MAPPINGS[tag]({decode(key, referent): decode(item, referent) for key, item in content})
    if tag in _SPELT:
        return getattr(import_module(_SPELT[tag]), tag)(content)
    match tag:
        case "namedtuple":
            name, fields, items = content
            return _named_tuple(name, *fields)(*(decode(item, referent) for item in items))
        case "date" | "time" | "datetime":
            return getattr(import_module("datetime"), tag).fromisoformat(content)
        case "timedelta":
            return import_module("datetime").timedelta(*content)
        case "type":
            return _TYPES[content]
        case "array":
            return import_module("numpy").array(decode(content, referent))
        case "complex" | "range":
            return getattr(builtins, tag)(*content)
        case "int":
            return int(content, 16)
        case "bytes":
            return bytes.fromhex(content)
    return referent(tag, content)


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return namedtuple(name, fields, rename=True)
