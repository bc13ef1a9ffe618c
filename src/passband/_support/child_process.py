"""A process that exchanges JSON messages with us and can always be ended, and that process's own end."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from passband._support.frames import HEADER, Broken, framed, read, write

MAX_MESSAGE = 256 << 20


class Child(AbstractContextManager["Child"]):
    """Every wait has a deadline, which needs no signal and so works in any thread."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self.errors, bufsize=0, start_new_session=True, **options
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        os.set_blocking(self.input.fileno(), False)
        self.unsent = memoryview(b"")
        self.timed_out = False
        self._deadline = 0.0

    def send(self, *messages: Any) -> None:
        """The messages are written while `receive` waits."""
        self.unsent = memoryview(b"".join([self.unsent, *map(framed, messages)]))

    def receive(self, seconds: float, again: Callable[[], bool] = lambda: False) -> Any:
        """The next message; None if the process has ended, or if the time ran out, which sets `timed_out`.

        Whenever the time runs out, `again` may grant as much once more.
        """
        self._deadline = time.monotonic() + seconds
        header = self._read(HEADER, seconds, again)
        if header is None or (size := int.from_bytes(header)) > MAX_MESSAGE:
            return None
        body = self._read(size, seconds, again)
        return None if body is None else json.loads(body)

    def _read(self, size: int, seconds: float, again: Callable[[], bool]) -> bytes | None:
        data = bytearray()
        while len(data) < size:
            poll = select.poll()
            poll.register(self.output, select.POLLIN)
            if self.unsent:
                poll.register(self.input, select.POLLOUT)
            ready = dict(poll.poll(max(0, self._deadline - time.monotonic()) * 1000))
            if not ready and again():
                self._deadline = time.monotonic() + seconds
            elif not ready:
                self.timed_out = True
                return None
            if self.input.fileno() in ready:
                try:
                    self.unsent = self.unsent[self.input.write(self.unsent) or 0 :]
                except BrokenPipeError:
                    self.unsent = memoryview(b"")
            if self.output.fileno() in ready:
                if not (chunk := self.output.read(min(size - len(data), 1 << 20))):
                    return None
                data += chunk
        return bytes(data)

    def last_words(self) -> str:
        """The last line that the process wrote to its standard error."""
        size = os.fstat(self.errors.fileno()).st_size
        end = os.pread(self.errors.fileno(), 500, max(0, size - 500)).decode(errors="replace")
        return end.strip().rpartition("\n")[2] or "it gave no reason"

    def close(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        for file in (self.input, self.output, self.errors):
            file.close()

    def __exit__(self, *_: object) -> None:
        self.close()


class Parent(AbstractContextManager["Parent"]):
    """A `Child`'s view of the process that started it. The `with` block ends quietly when that process has gone."""

    def __init__(self) -> None:
        # The code that a child runs may print or read, so the messages move off the standard streams.
        self._source, self._sink = os.dup(0), os.dup(1)
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)

    def send(self, message: Any) -> None:
        write(self._sink, message)

    def receive(self) -> Any:
        return read(self._source, 1 << 30)

    def serve(self, answer: Callable[[Any], Any], failure: Callable[[str], Any], seconds: int) -> None:
        """Reply to each request with its `answer`, or with the `failure` made from the exception's text."""
        while True:
            request = self.receive()
            # If the parent is killed while an answer hangs, nobody else would end this process.
            signal.alarm(seconds)
            try:
                reply = answer(request)
            except Exception as error:
                reply = failure(f"{type(error).__name__}: {error}")
            signal.alarm(0)
            self.send(reply)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        return kind is Broken
