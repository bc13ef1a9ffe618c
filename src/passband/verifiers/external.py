"""Verifiers that are not ours: named ones in workers that can be killed, and objects passed from Python."""

import hashlib
import inspect
import os
import secrets
import sys
import threading
from dataclasses import fields
from pathlib import Path
from typing import Any

from passband._support.child_process import Child
from passband.errors import PassbandError, VerifierFailed, require_extra
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict
from passband.verifiers.functions import as_call, verdict_of

_LOADING_SECONDS = 300


class Workers:
    """Runs `module:function` or math-verify. A worker that hangs or dies is replaced at the next call."""

    def __init__(self, name: str, settings: Verifying, most: int) -> None:
        if name == "math-verify":
            require_extra("math-verify", "The math-verify verifier", "math_verify")
        self.name, self.settings = name, settings
        self._folder = Path.cwd()
        self._turns = threading.BoundedSemaphore(most)
        self._owner = os.getpid()
        worker, self.code = self._start()
        self._idle = [worker]

    def _start(self) -> tuple[Child, str]:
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
        return worker, reply["code"]

    def _take(self) -> Child:
        if self._owner != os.getpid():
            # After a fork, the idle workers are still the parent's.
            self._owner, self._idle = os.getpid(), []
        try:
            return self._idle.pop()
        except IndexError:
            worker, code = self._start()
        if code != self.code:
            worker.close()
            raise PassbandError(f"The code of {self.name} has changed during this run. Start the run again.")
        return worker

    def check(self, response: str, prompt: Prompt) -> Verdict:
        row = {field.name: getattr(prompt, field.name) for field in fields(prompt)} | {
            "columns": dict(prompt.columns)
        }
        seconds = self.settings.verifier_timeout
        with self._turns:
            worker, reply = self._take(), None
            try:
                worker.send({"response": response, "prompt": row})
                if (reply := worker.receive(seconds)) is None:
                    cause = (
                        f"took over {seconds:g} s (see --verifier-timeout)"
                        if worker.timed_out
                        else f"died: {worker.last_words()}"
                    )
                    raise VerifierFailed(f"The verifier {self.name} {cause}")
            finally:
                worker.close() if reply is None else self._idle.append(worker)
        if "error" in reply:
            raise VerifierFailed(f"The verifier {self.name} failed: {reply['error']}")
        return Verdict(*reply["verdict"])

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


class InProcess:
    """A function or `Verifier` passed from Python. It keeps its state, and so runs in the caller's process."""

    def __init__(self, target: Any, settings: Verifying) -> None:
        self._call = as_call(target)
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
            return verdict_of(self._call(response, prompt), self._solved_at)
        except Exception as error:
            raise VerifierFailed(
                f"The verifier {self.name} failed: {type(error).__name__}: {error}"
            ) from error
