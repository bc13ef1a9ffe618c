"""Calls between the tests' process and the solution's. This runs in the sandbox, so it imports nothing of ours.

Plain data crosses by value and arrives as built-in types, so a solution's `__eq__` never runs in the tests. Any
other object stays where it is, and the other side gets a `Remote` that forwards calls and attributes.
"""

import builtins
import operator
from collections import deque
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from passband._support import frames
else:
    frames = import_module("frames")

_CONTAINERS: dict[str, Any] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
}
_TYPES = {kind.__name__: kind for kind in (bool, int, float, complex, str, bytes, list, tuple, set, dict)}
_NUMBERS = {"Fraction": "fractions", "Decimal": "decimal"}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "getattr": getattr, "setattr": setattr, "iter": iter, "next": next, "len": len, "bool": bool, "str": str,
    "getitem": operator.getitem, "setitem": operator.setitem, "type": lambda target: type(target).__name__,
    "state": lambda target: dict(vars(target)), "isinstance": isinstance,
}  # fmt: skip


class Link:
    """One end of the connection."""

    def __init__(self, source: int, sink: int, on_break: Callable[[], None], *, guarded: bool) -> None:
        self.source, self.sink, self.on_break = source, sink, on_break
        self.guarded = guarded
        """The tests' end. It shows only public attributes of the tests' own classes, and never their code."""
        self.lent: dict[int, Any] = {}
        self.borrowed: dict[int, Remote] = {}
        self.requests = 0

    def encode(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | float | str):
            return value
        if isinstance(value, int):
            return value if value.bit_length() < 64 else ["int", hex(value)]
        if isinstance(value, Remote):
            return ["yours", value._key]
        if isinstance(value, Mapping):
            return ["dict", [[self.encode(key), self.encode(item)] for key, item in value.items()]]
        for name, kind in _CONTAINERS.items():
            if isinstance(value, kind):
                return [name, [self.encode(item) for item in value]]
        if isinstance(value, bytes | bytearray):
            return ["bytes", value.hex()]
        if isinstance(value, complex):
            return ["complex", [value.real, value.imag]]
        kind = type(value)
        if kind is type and value in _TYPES.values():
            return ["type", value.__name__]
        if kind is range:
            return ["range", [value.start, value.stop, value.step]]
        if _NUMBERS.get(kind.__name__) == kind.__module__:
            return [kind.__name__, str(value)]
        if kind.__module__ == "numpy" and hasattr(value, "tolist"):
            return ["array", self.encode(value.tolist())] if value.ndim else self.encode(value.item())
        if kind.__name__ in ("dict_keys", "dict_items"):
            return ["set", [self.encode(item) for item in value]]
        self.lent[id(value)] = value
        return ["mine", id(value)]

    def decode(self, data: Any) -> Any:
        if not isinstance(data, list):
            return data
        tag, content = data
        if tag in _CONTAINERS:
            return _CONTAINERS[tag]([self.decode(item) for item in content])
        if tag == "dict":
            return {self.decode(key): self.decode(item) for key, item in content}
        if tag == "yours":
            return self.lent[content]
        if tag == "mine":
            return self.borrowed.setdefault(content, Remote(self, content))
        if tag in _NUMBERS:
            return getattr(import_module(_NUMBERS[tag]), tag)(content)
        if tag == "type":
            return _TYPES[content]
        if tag == "array":
            return import_module("numpy").array(self.decode(content))
        if tag in ("complex", "range"):
            return getattr(builtins, tag)(*content)
        return int(content, 16) if tag == "int" else bytes.fromhex(content)

    def ask(self, operation: str, *arguments: Any) -> Any:
        self.requests += 1
        request = [operation, self.encode(arguments)]
        try:
            frames.write(self.sink, request)
            outcome, result = self.serve()
        except (frames.Broken, Exception):
            # Raising would let a test's own `except` take a dead solution for an expected error.
            self.on_break()
            raise
        if outcome == "raised":
            kind = getattr(builtins, result[0], None)
            # A StopIteration from a call would quietly end a test's `all(map(...))`, and so pass it.
            kind = RuntimeError if kind is StopIteration and operation != "next" else kind
            raise (kind if isinstance(kind, type) and issubclass(kind, Exception) else Exception)(result[1])
        return result

    def serve(self) -> tuple[str, Any]:
        """Answer the other side's requests until its reply comes."""
        while True:
            operation, data = frames.read(self.source)
            if operation in ("returned", "raised"):
                return operation, self.decode(data)
            try:
                reply = ["returned", self.encode(self._perform(operation, *self.decode(data)))]
            except Exception as error:
                kind = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
                reply = ["raised", self.encode((kind.__name__, "" if self.guarded else str(error)[:200]))]
            frames.write(self.sink, reply)

    def _perform(self, operation: str, target: Any, *arguments: Any) -> Any:
        if self.guarded and operation in ("getattr", "setattr", "state"):
            own = type(target).__module__ == "__main__" and not isinstance(target, type)
            if not own or operation == "state" or arguments[0].startswith("_"):
                raise AttributeError
        if operation != "call":
            return _OPERATIONS[operation](target, *arguments)
        positional, named = arguments
        before = [self.encode(each) if type(each) in (list, dict, set) else None for each in positional]
        result = target(*positional, **named)
        changed = {
            place: positional[place]
            for place, old in enumerate(before)
            if old and old != self.encode(positional[place])
        }
        return result, changed


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *arguments: self._link.ask(operation, self, *arguments)


class Remote:
    """An object of the other side. It equals only an object of the same class with equal attributes."""

    _link: Link
    _key: int

    def __init__(self, link: Link, key: int) -> None:
        vars(self).update(_link=link, _key=key)

    __getattr__, __setattr__ = _forwarded("getattr"), _forwarded("setattr")
    __getitem__, __setitem__ = _forwarded("getitem"), _forwarded("setitem")
    __iter__, __next__, __len__ = _forwarded("iter"), _forwarded("next"), _forwarded("len")
    __bool__, __str__ = _forwarded("bool"), _forwarded("str")
    __hash__ = object.__hash__

    def __call__(self, *positional: Any, **named: Any) -> Any:
        result, changed = self._link.ask("call", self, positional, named)
        # Some tasks are to change a list in place.
        for place, value in changed.items():
            original = positional[place]
            if type(original) in (list, dict, set):
                original.clear()
                (original.extend if isinstance(original, list) else original.update)(value)
        return result

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, Remote) and self._link.ask("isinstance", instance, self) is True

    def __eq__(self, other: object) -> bool:
        if self is other or not (isinstance(other, Remote) or type(other).__module__ == "__main__"):
            return self is other
        ours, theirs = _description(self), _description(other)
        return bool(ours[1]) and ours == theirs


def _description(value: Any) -> tuple[str, Any]:
    if isinstance(value, Remote):
        return value._link.ask("type", value), value._link.ask("state", value)
    return type(value).__name__, vars(value)
