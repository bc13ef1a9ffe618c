"""Prompts kept in a temporary file, so that memory does not grow with their text."""

import io
import os
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, Self, overload

import orjson

from passband.pools.images import Images
from passband.pools.values import encoded, plain
from passband.types import Origin, Prompt

_BLOCK_BYTES = 2**18
_READ_AHEAD = 2**13


def _line(p: Prompt) -> bytes:
    row = p.id, p.prompt, p.gold, p.source, p.subject, p.verifier, plain(p.columns), p.tools
    return encoded((*row, p.domain, p.max_tokens))


class _Prompts(Sequence[Prompt]):
    def _at(self, position: int) -> Prompt:
        raise NotImplementedError

    def _lines(self, positions: Iterable[int]) -> Iterator[bytes]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Prompt]:
        return starmap(Prompt, map(orjson.loads, self._lines(range(len(self)))))

    @overload
    def __getitem__(self, index: int) -> Prompt: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Prompt]: ...
    def __getitem__(self, index: int | slice) -> Prompt | Sequence[Prompt]:
        chosen = range(len(self))[index]
        return self.view(chosen) if isinstance(chosen, range) else self._at(chosen)

    def view(self, positions: Sequence[int] | Any) -> "PoolView":
        """The prompts at these positions (a sequence or an array), read when they are asked for."""
        return PoolView(self, positions)


class PoolView(_Prompts):
    """Some of a pool's prompts."""

    def __init__(self, whole: _Prompts, positions: Sequence[int]) -> None:
        self._whole, self._positions = whole, positions

    def __len__(self) -> int:
        return len(self._positions)

    def _at(self, position: int) -> Prompt:
        return self._whole[self._positions[position]]

    def _lines(self, positions: Iterable[int]) -> Iterator[bytes]:
        return self._whole._lines(map(self._positions.__getitem__, positions))


class Pool(_Prompts):
    """A sequence of prompts on disk. Any number of threads may read it."""

    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        """Each line is a JSON array of `Prompt`'s fields."""
        self.origins: list[Origin] = []
        self.images = Images()
        """Where `read_pools` put the images that the prompts name."""
        raw = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._file = io.BufferedWriter(raw, _BLOCK_BYTES)
        # Closing the buffer would flush it, and so fail a second time on a full disk.
        self.close = weakref.finalize(self, raw.close)
        self._offsets = array("q", [0])
        write, mark, end = self._file.write, self._offsets.append, 0
        for line in lines:
            end += write(line)
            mark(end)
        self._file.flush()

    @classmethod
    def of(cls, prompts: Iterable[Prompt]) -> Self:
        if isinstance(prompts, _Prompts):
            return cls(prompts._lines(range(len(prompts))))
        return cls(map(_line, prompts))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def _at(self, position: int) -> Prompt:
        start, stop = self._offsets[position], self._offsets[position + 1]
        return Prompt(*orjson.loads(os.pread(self._file.fileno(), stop - start, start)))

    def _lines(self, positions: Iterable[int]) -> Iterator[bytes]:
        offsets, block, first, end = self._offsets, b"", 0, 0
        for position in positions:
            start, stop = offsets[position], offsets[position + 1]
            if start < first or stop > end:
                block = os.pread(self._file.fileno(), max(stop - start, _READ_AHEAD), start)
                first, end = start, start + len(block)
            yield block[start - first : stop - first]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
