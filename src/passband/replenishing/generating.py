"""Drawing rows from reasoning-gym, in a process of its own: some generators never return at their higher levels."""

import hashlib
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from difflib import get_close_matches
from typing import Any

from passband._support.child_process import Child
from passband.errors import PassbandError, require_extra
from passband.pools.ids import hashed_id
from passband.pools.values import Row
from passband.replenishing.rows import EXTRA

# When a generator is given up on. All four are judgements.
PROMPT_SECONDS = 20.0
_LOADING_SECONDS = 300
_MOST_REPEATS = 200
_MOST_FAULTS = 12


class GeneratorUnusable(Exception):
    """A generator gives no more sound, distinct prompts at some settings."""


class TooSlow(GeneratorUnusable):
    """Harder settings will be no quicker."""


class Generators(AbstractContextManager["Generators"]):
    """The same `salt` gives the same rows. `request` is put after each question. Use it in a `with` block."""

    def __init__(self, salt: str, request: str) -> None:
        require_extra(EXTRA, "Drawing prompts from a generator", "reasoning_gym")
        self._salt, self._request = salt, request
        self._child: Child | None = None

    def __exit__(self, *error: object) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def ladder(self, name: str) -> list[dict[str, int]]:
        reply = self._ask({"generator": name})
        if "known" in reply:
            near = get_close_matches(name, reply["known"], n=3)
            hint = f"Did you mean {' or '.join(near)}?" if near else f"It has: {', '.join(reply['known'])}."
            raise PassbandError(f"reasoning-gym has no generator {name!r}. {hint}")
        if "unsound" in reply:
            raise PassbandError(f"The generator {name} cannot be used: {reply['unsound']}. Choose another.")
        return list(reply["ladder"])

    def rows(self, name: str, levels: dict[str, int]) -> Iterator[Row]:
        """Distinct rows, until it raises `GeneratorUnusable`."""
        seed = int.from_bytes(hashlib.sha256(f"{self._salt} {name} {levels}".encode()).digest()[:4]) >> 1
        seen: set[str] = set()
        repeats = faults = 0
        for index in itertools.count():
            reply = self._ask({"generator": name, "levels": levels, "seed": seed, "index": index})
            if "unsound" in reply:
                if (faults := faults + 1) >= _MOST_FAULTS:
                    raise GeneratorUnusable(reply["unsound"])
                continue
            row = reply["row"]
            row["prompt"] = f"{row['prompt']}\n\n{self._request}".strip()
            if (id := hashed_id(row["prompt"])) not in seen:
                seen.add(id)
                repeats = faults = 0
                yield {"id": id, **row}
            elif (repeats := repeats + 1) >= _MOST_REPEATS:
                raise GeneratorUnusable(f"it has only about {len(seen):,} different prompts")

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        child = self._child or self._start()
        child.send(request)
        reply: dict[str, Any] | None = child.receive(PROMPT_SECONDS)
        if reply is None:
            cause = (
                f"takes over {PROMPT_SECONDS:g} s for a prompt"
                if child.timed_out
                else f"dies ({child.last_words()})"
            )
            self.__exit__()
            raise TooSlow(f"it {cause}")
        return reply

    def _start(self) -> Child:
        # Some generators walk sets of strings, whose order depends on the hash seed.
        command = [sys.executable, "-P", "-m", "passband.replenishing.generator_process"]
        self._child = child = Child(command, env=os.environ | {"PYTHONHASHSEED": "0"})
        if child.receive(_LOADING_SECONDS) is None:
            raise PassbandError(f"reasoning-gym cannot be loaded: {child.last_words()}")
        return child
