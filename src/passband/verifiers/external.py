"""Verifiers that are not ours: named ones in workers that can be killed, and objects passed from Python."""

import hashlib
import inspect
import itertools
import os
import secrets
import select
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from passband._support.child_process import Child
from passband._support.frames import write
from passband.errors import PassbandError, VerifierFailed, require_extra
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict
from passband.verifiers.background import BackgroundCalls
from passband.verifiers.functions import as_call, verdict_of

_LOADING_SECONDS = 300
_GRACE_SECONDS = 2
"""How long past its timeout an `async` verifier may be silent before its event loop counts as stuck. A judgement."""


class Workers:
    """Runs `module:function` or math-verify. A worker that hangs or dies is replaced at the next call.

    A plain function gets a worker for each call, up to `most`. All calls of an `async` one share a worker.
    """

    def __init__(self, name: str, settings: Verifying, most: int) -> None:
        if name == "math-verify":
            require_extra("math-verify", "The math-verify verifier", "math_verify")
        self.name, self.settings = name, settings
        self._folder = Path.cwd()
        self._turns = threading.BoundedSemaphore(most)
        self._owner = os.getpid()
        worker, self.code, self.waits = self._start()
        self._idle = [worker]
        self._shared: _SharedWorker | None = None
        self._sharing = threading.Lock()

    def _start(self) -> tuple[Child, str, bool]:
        worker = Child([sys.executable, "-P", "-m", "passband.verifiers.worker"], cwd=self._folder)
        setup = {
            "name": self.name,
            "path": [str(self._folder), *sys.path],
            "solved_at": self.settings.solved_at,
        }
        worker.send(setup | {"seconds": self.settings.verifier_timeout})
        reply = worker.receive(_LOADING_SECONDS) or {"error": worker.last_words()}
        if "error" in reply:
            worker.close()
            raise PassbandError(
                f"The verifier {self.name} cannot be loaded: {reply['error']}\n"
                "Name it as module:function, with the module in this folder or installed, or as file.py:function."
            )
        return worker, reply["code"], reply["waits"]

    def _take(self) -> Child:
        if self._owner != os.getpid():
            # After a fork, the idle workers are still the parent's.
            self._owner, self._idle = os.getpid(), []
        try:
            return self._idle.pop()
        except IndexError:
            worker, code, _ = self._start()
        if code != self.code:
            worker.close()
            raise PassbandError(f"The code of {self.name} has changed during this run. Start the run again.")
        return worker

    def check(self, response: str, prompt: Prompt) -> Verdict:
        row = {field.name: getattr(prompt, field.name) for field in fields(prompt)} | {
            "columns": dict(prompt.columns)
        }
        ask = self._ask_shared if self.waits else self._ask_alone
        reply = ask({"response": response, "prompt": row})
        if "late" in reply:
            seconds = self.settings.verifier_timeout
            raise VerifierFailed(f"The verifier {self.name} took over {seconds:g} s (see --verifier-timeout)")
        if "died" in reply:
            raise VerifierFailed(f"The verifier {self.name} died: {reply['died']}")
        if "error" in reply:
            raise VerifierFailed(f"The verifier {self.name} failed: {reply['error']}")
        return Verdict(*reply["verdict"])

    def _ask_alone(self, request: dict[str, Any]) -> dict[str, Any]:
        with self._turns:
            worker, reply = self._take(), None
            try:
                worker.send(request)
                reply = worker.receive(self.settings.verifier_timeout)
                return reply or _why_silent(worker)
            finally:
                worker.close() if reply is None else self._idle.append(worker)

    def _ask_shared(self, request: dict[str, Any]) -> dict[str, Any]:
        with self._sharing:
            if self._shared is None or self._shared.ending or self._owner != os.getpid():
                self._shared = _SharedWorker(self._take(), self.settings.verifier_timeout + _GRACE_SECONDS)
            shared = self._shared
        return shared.ask(request)

    def objection(self, prompt: Prompt) -> str | None:
        # What a user's function wants to see in a response is unknown, so its golds cannot be tried on it.
        if self.name != "math-verify":
            return None
        gold = prompt.gold if "\\$" in prompt.gold else prompt.gold.replace("$", "")
        try:
            verdict = self.check(f"\\boxed{{{gold}}}", prompt)
        except VerifierFailed as failure:
            return str(failure)
        return None if verdict else "the gold fails its own verifier, math-verify"

    def close(self) -> None:
        while self._idle and self._owner == os.getpid():
            self._idle.pop().close()
        if self._shared and self._owner == os.getpid():
            self._shared.close()


def _why_silent(worker: Child) -> dict[str, Any]:
    return {"late": True} if worker.timed_out else {"died": worker.last_words()}


class _SharedWorker:
    """A worker that has many requests at once. A thread hands out its replies, and ends it if it falls silent."""

    def __init__(self, worker: Child, patience: float) -> None:
        self.ending: dict[str, Any] | None = None
        """Once the worker is gone, the reply that every request gets."""
        self._worker, self._patience = worker, patience
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._numbers = itertools.count()
        self._writing = threading.Lock()
        self._heard = time.monotonic()
        os.set_blocking(worker.input.fileno(), True)
        self._reader = threading.Thread(target=self._hand_out, daemon=True)
        self._reader.start()

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        reply: Future[dict[str, Any]] = Future()
        with self._writing, suppress(BrokenPipeError):
            if self.ending:
                return self.ending
            if not self._waiting:
                self._heard = time.monotonic()
            self._waiting[number := next(self._numbers)] = reply
            write(self._worker.input.fileno(), request | {"number": number})
        return reply.result()

    def close(self) -> None:
        self._worker.process.kill()
        self._reader.join()

    def _hand_out(self) -> None:
        worker, poll = self._worker, select.poll()
        poll.register(worker.output, select.POLLIN)
        while not self.ending:
            if not poll.poll(500):
                if self._waiting and time.monotonic() - self._heard > self._patience:
                    self.ending = {"late": True}
                elif worker.process.poll() is not None:  # A process that it started may hold the pipe open.
                    self.ending = _why_silent(worker)
            elif reply := worker.receive(self._patience):
                self._heard = time.monotonic()
                self._waiting.pop(reply["number"]).set_result(reply)
            else:
                self.ending = _why_silent(worker)
        worker.process.kill()  # This frees a caller that is stuck in writing.
        with self._writing:
            worker.close()
            for waiting in self._waiting.values():
                waiting.set_result(self.ending)


class InProcess:
    """A function or `Verifier` passed from Python. It keeps its state, and so runs in the caller's process."""

    def __init__(self, target: Any, settings: Verifying) -> None:
        self._call, self.waits = as_call(target)
        self._calls = BackgroundCalls()
        self.close = self._calls.cancel
        self._solved_at = settings.solved_at
        self.objection = getattr(target, "objection", lambda _: None)
        definition = target if inspect.isroutine(target) or isinstance(target, type) else type(target)
        self.name = f"{definition.__module__}:{definition.__qualname__}"
        # An object's state cannot be hashed, so its verdicts are reused only under a `version` that it declares.
        declared = getattr(target, "version", None)
        self.code = (
            hashlib.sha256(f"{self.name} {declared}".encode()).hexdigest()
            if declared
            else f"unversioned {secrets.token_hex(8)}"
        )

    def check(self, response: str, prompt: Prompt) -> Verdict:
        try:
            result = self._call(response, prompt)
            result = self._calls.run(result) if inspect.isawaitable(result) else result
            return verdict_of(result, self._solved_at)
        except Exception as error:
            raise VerifierFailed(
                f"The verifier {self.name} failed: {type(error).__name__}: {error}"
            ) from error
