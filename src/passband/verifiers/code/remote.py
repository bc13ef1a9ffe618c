"""Calls between the tests' process and the solution's. This runs in the sandbox.

Plain data crosses by value and arrives as built-in types, so a solution's `__eq__` never runs in the tests. So do
the objects of a class that both sides define, such as `ListNode`: each has a twin on the other side, which is
brought up to date at every call. Any other object stays where it is, and the other side gets a `Remote` that
forwards calls and attributes.
"""

import builtins
import io
import operator
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from threading import RLock
from types import SimpleNamespace
from typing import Any

from passband._support import frames
from passband.verifiers.code import values

_ARITHMETIC = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_ORDERINGS = ("lt", "le", "gt", "ge")
_CONVERSIONS: dict[str, Any] = {"abs": abs, "bool": bool, "float": float, "int": int, "round": round}
_MAX_PRINTED = 1 << 20


@cache
def _loop() -> Any:
    return import_module("asyncio").new_event_loop()


def _attributes(target: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(target)
    parts: Any = state if isinstance(state, tuple) else [state]
    return {name: value for part in parts for name, value in (part or {}).items()}


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "getattr": getattr, "setattr": setattr, "iter": iter, "next": next, "len": len, "str": str, "repr": repr,
    "type": lambda target: type(target).__name__, "state": _attributes, "isinstance": isinstance,
    "enter": lambda target: target.__enter__(), "exit": lambda target, *error: target.__exit__(*error),
    "await": lambda target: _loop().run_until_complete(target), "input": lambda prompt: input(prompt),
    **_CONVERSIONS,
    **{
        name: getattr(operator, f"__{name}__")
        for name in (*_ARITHMETIC, *_ORDERINGS, "neg", "invert", "contains", "getitem", "setitem", "delitem")
    },
}  # fmt: skip


class Link:
    """One end of the connection."""

    def __init__(self, source: int, sink: int, on_break: Callable[[], None], *, guarded: bool) -> None:
        self.source, self.sink, self.on_break = source, sink, on_break
        self.guarded = guarded
        """The tests' end. It shows only public attributes of the tests' own classes, and never their code."""
        self.shared: Iterable[str] = ()
        """The names of the classes that both sides define."""
        self.names: dict[str, Any] = {}
        """This side's globals, which hold those classes."""
        self.printed = io.StringIO()
        """What the solution prints. It reaches the tests' standard output, where they may capture it."""
        self.asks_membership = False
        """Whether `in` is forwarded. It is safe only if the tests also expect a `not in`."""
        self.requests = 0
        self._turn = RLock()
        """Threads take turns, so that each gets the reply to its own request."""
        self._lent: dict[int, Any] = {}
        self._borrowed: dict[int, Any] = {}
        self._twins: dict[str, Any] = {}
        self._twin_keys: dict[int, str] = {}
        self._outgoing: dict[str, Any] = {}

    def _encode(self, value: Any) -> Any:
        return values.encode(value, self._reference)

    def _decode(self, data: Any) -> Any:
        return values.decode(data, self._referent)

    def _reference(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind is Remote:
            return ["yours", value._key]
        if isinstance(value, type) and issubclass(value, BaseException):
            if self._borrowed.get(key := vars(value).get("_key", 0)) is value:
                return ["yours", key]
            self._lent[id(value)] = value
            bases = [self._encode(base) for base in value.__bases__ if issubclass(base, Exception)]
            return ["error", [id(value), value.__module__, value.__name__, bases]]
        if kind.__name__ in self.shared and not isinstance(value, BaseException):
            twin = self._twin_keys.setdefault(id(value), f"{self.guarded:d}{id(value)}")
            self._twins[twin] = self._outgoing[twin] = value
            return ["twin", twin]
        self._lent[id(value)] = value
        return ["mine", id(value)]

    def _referent(self, tag: str, content: Any) -> Any:
        if tag == "error":
            return self._error_class(*content)
        if tag == "mine":
            return self._borrowed.setdefault(content, Remote(self, content))
        return self._lent[content] if tag == "yours" else self._twins[content]

    def _error_class(self, key: int, module: str, name: str, bases: list[Any]) -> Any:
        """The same class if this side has it, and otherwise a stand-in with the same name and bases."""
        # unittest's exceptions would skip a test.
        standard = module.partition(".")[0] in sys.stdlib_module_names and not module.startswith("unittest")
        known = getattr(sys.modules.get(module), name, None) if standard else None
        known = self.names.get(name) if name in self.shared else known
        if isinstance(known, type) and issubclass(known, Exception):
            return known
        if key not in self._borrowed:
            parents = [
                base
                for base in map(self._decode, bases)
                if type(base) is type and issubclass(base, Exception)
            ]
            members = {"_key": key, "__str__": _message, "__getattr__": _error_attribute}
            self._borrowed[key] = type(name, (*parents,) or (Exception,), members)
        return self._borrowed[key]

    def send(self, operation: str, value: Any, twins: Iterable[Any] = ()) -> None:
        self._outgoing = {}
        data = self._encode(value)
        self._encode(list(twins))
        states: dict[str, Any] = {}
        # In a loop, because a linked list may be longer than recursion is deep.
        while self._outgoing:
            key, twin = self._outgoing.popitem()
            if key not in states:
                states[key] = [type(twin).__name__, self._encode(_attributes(twin))]
        printed = self.printed.getvalue()[:_MAX_PRINTED]
        self.printed.seek(0)
        self.printed.truncate()
        frames.write(self.sink, [operation, data, states, printed])

    def _receive(self) -> tuple[str, Any, list[Any]]:
        operation, data, states, printed = frames.read(self.source)
        if printed:
            sys.stdout.write(printed)
        for key, (name, _) in states.items():
            if key not in self._twins:
                self._twins[key] = twin = object.__new__(self.names[name if name in self.shared else ""])
                self._twin_keys[id(twin)] = key
        for key, (_, state) in states.items():
            for name, value in self._decode(state).items():
                if not name.startswith("__"):
                    with suppress(AttributeError):  # The twin's class has slots, and not this one.
                        object.__setattr__(self._twins[key], name, value)
        return operation, self._decode(data), [self._twins[key] for key in states]

    def ask(self, operation: str, *arguments: Any) -> Any:
        self.requests += 1
        try:
            with self._turn:
                self.send(operation, arguments)
                outcome, result = self.serve()
            error = _error(*result) if outcome == "raised" else None
        except (frames.Broken, Exception):
            # Raising would let a test's own `except` take a dead solution for an expected error.
            self.on_break()
            raise
        # A StopIteration from a call would quietly end a test's `all(map(...))`, and so pass it.
        if isinstance(error, StopIteration) and operation != "next":
            raise RuntimeError("the solution raises StopIteration")
        if error is not None:
            raise error
        return result

    def serve(self) -> tuple[str, Any]:
        """Answer the other side's requests until its reply comes."""
        while True:
            operation, arguments, twins = self._receive()
            if operation in ("returned", "raised"):
                return operation, arguments
            try:
                self.send("returned", self._perform(operation, *arguments), twins)
            except Exception as error:
                # The tests' own failure may quote what they expect.
                hidden = self.guarded and isinstance(error, AssertionError | AttributeError)
                details = ((), "", None) if hidden else (error.args, str(error)[:2000], error)
                self.send("raised", (type(error), *details), twins)

    def _perform(self, operation: str, target: Any, *arguments: Any) -> Any:
        if (
            self.guarded
            and operation in ("getattr", "setattr", "state")
            and not _is_open(target, operation, *arguments[:1])
        ):
            raise AttributeError
        if operation != "call":
            return _OPERATIONS[operation](target, *arguments)
        positional, named = arguments
        given = dict(enumerate(positional)) | named
        before = {
            place: self._encode(each) for place, each in given.items() if type(each) in (list, dict, set)
        }
        result = target(*positional, **named)
        return result, {
            place: given[place] for place, old in before.items() if old != self._encode(given[place])
        }


def _is_open(target: Any, operation: str, name: str = "_") -> bool:
    """Whether the solution may use this attribute of an object of the tests."""
    kind = type(target)
    if operation == "state" or name.startswith("_") or isinstance(target, type):
        return False
    if kind.__module__ == "unittest.mock":
        # A mock's own methods could change what it has recorded.
        return operation == "getattr" and not hasattr(kind, name)
    return kind.__module__ in ("__main__", "_io") or kind is SimpleNamespace


def _error(kind: Any, arguments: tuple[Any, ...], message: str, original: Any) -> Exception:
    kind = kind if isinstance(kind, type) and issubclass(kind, Exception) else Exception
    error: Exception = kind.__new__(kind)
    if kind.__module__ == builtins.__name__:
        with suppress(TypeError):
            error = kind(*arguments)
    error.args = arguments
    vars(error).update(_message=str(message), _original=original)
    return error


def _message(error: Exception) -> str:
    return str(vars(error).get("_message") or Exception.__str__(error))


def _error_attribute(error: Exception, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(vars(error).get("_original"), name)


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *arguments: self._link.ask(operation, self, *arguments)


def _still_an_object(result: Any) -> Any:
    """An object that is shown the tests' data may only give another object, which then converts to no number.

    Otherwise one whose `__sub__` gives 0 would pass every `abs(f() - expected) < 1e-6`.
    """
    if type(result) is not Remote:
        raise TypeError("the solution gives an object where the tests compute with plain data")
    vars(result)["_shown"] = True
    return result


def _arithmetic(operation: str, *, reflected: bool) -> Callable[..., Any]:
    def apply(self: "Remote", other: Any) -> Any:
        result = self._link.ask(operation, *((other, self) if reflected else (self, other)))
        shown = type(other) is not Remote or self._shown or other._shown
        return _still_an_object(result) if shown and self._link.guarded else result

    return apply


def _unary(operation: str) -> Callable[..., Any]:
    def apply(self: "Remote", *arguments: Any) -> Any:
        result = self._link.ask(operation, self, *arguments)
        return _still_an_object(result) if self._shown else result

    return apply


def _ordering(operation: str) -> Callable[..., Any]:
    return lambda self, other: (
        self._link.ask(operation, self, other) if type(other) is Remote else NotImplemented
    )


class Remote:
    """An object of the other side. It equals only an object of the same class with equal attributes."""

    _link: Link
    _key: int
    _shown: bool
    """Whether it comes from arithmetic with the tests' own data."""

    def __init__(self, link: Link, key: int) -> None:
        vars(self).update(_link=link, _key=key, _shown=False)

    __getattr__, __setattr__ = _forwarded("getattr"), _forwarded("setattr")
    __getitem__, __setitem__, __delitem__ = map(_forwarded, ("getitem", "setitem", "delitem"))
    __iter__, __next__, __len__ = _forwarded("iter"), _forwarded("next"), _forwarded("len")
    __str__, __repr__, __enter__ = _forwarded("str"), _forwarded("repr"), _forwarded("enter")
    __hash__ = object.__hash__

    def __call__(self, *positional: Any, **named: Any) -> Any:
        result, changed = self._link.ask("call", self, positional, named)
        # Some tasks are to change a list in place.
        for place, value in changed.items():
            original = named[place] if isinstance(place, str) else positional[place]
            if type(original) in (list, dict, set):
                original.clear()
                (original.extend if isinstance(original, list) else original.update)(value)
        return result

    def __await__(self) -> Generator[None, None, Any]:
        yield from ()
        return self._link.ask("await", self)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> bool:
        suppresses = self._link.ask("exit", self, kind, kind and str(error), None) is True
        return suppresses and isinstance(error, Exception) and not isinstance(error, AssertionError)

    def __contains__(self, item: Any) -> bool:
        return (
            bool(self._link.ask("contains", self, item)) if self._link.asks_membership else item in iter(self)
        )

    def __instancecheck__(self, instance: Any) -> bool:
        if isinstance(instance, tuple) and hasattr(instance, "_fields"):
            return bool(self._link.ask("getattr", self, "__name__") == type(instance).__name__)
        return isinstance(instance, Remote) and self._link.ask("isinstance", instance, self) is True

    def __eq__(self, other: object) -> bool:
        comparable = isinstance(other, Remote) or type(other).__module__ == "__main__"
        if self is other or not (comparable and self._link.guarded):
            return self is other
        ours, theirs = _description(self), _description(other)
        return bool(ours[1]) and ours == theirs


for _name in _ARITHMETIC:
    setattr(Remote, f"__{_name}__", _arithmetic(_name, reflected=False))
    setattr(Remote, f"__r{_name}__", _arithmetic(_name, reflected=True))
for _name in (*_CONVERSIONS, "neg", "invert"):
    setattr(Remote, f"__{_name}__", _unary(_name))
for _name in _ORDERINGS:
    setattr(Remote, f"__{_name}__", _ordering(_name))


def _description(value: Any) -> tuple[str, Any]:
    if isinstance(value, Remote):
        return value._link.ask("type", value), value._link.ask("state", value)
    return type(value).__name__, _attributes(value)
