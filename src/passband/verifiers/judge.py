"""The one object that decides whether a rollout is solved, for a build, a review and a trainer."""

import json
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Self, TypeVar, Unpack

from passband.errors import PassbandError, VerifierFailed
from passband.recipe.keywords import VerifyKeywords
from passband.recipe.signatures import takes
from passband.recipe.verifying import BUILT_IN, Verifying
from passband.text.messages import flattened
from passband.types import Content, Prompt, Removal, Rollout, Verdict
from passband.verifiers.base import UNFINISHED, Verifier, in_range
from passband.verifiers.choice.verifier import ChoiceVerifier
from passband.verifiers.countdown import CountdownVerifier
from passband.verifiers.environment import EnvironmentVerifier, earned
from passband.verifiers.exact import ExactVerifier
from passband.verifiers.fingerprints import code_hash, fingerprint, is_ours, settings_key
from passband.verifiers.golds import as_gold
from passband.verifiers.knights import KnightsVerifier
from passband.verifiers.math.verifier import MathVerifier
from passband.verifiers.none import NoVerifier
from passband.verifiers.reasoning import after_reasoning
from passband.verifiers.routing import verifier_for

T = TypeVar("T")

_IN_PROCESS = {"math": MathVerifier, "choice": ChoiceVerifier, "exact": ExactVerifier, "none": NoVerifier}
_IN_PROCESS |= {
    "countdown": CountdownVerifier,
    "knights": KnightsVerifier,
    "environment": EnvironmentVerifier,
}
_RUNNER = ("external", "worker")
"""The modules that run a verifier that is not ours."""
_TRUNCATED = Verdict("truncated", None, "the response was cut off at the token limit")


class Judge:
    """Gives each row its verifier. It is thread-safe, and as a context manager it ends its workers.

    `verifier`, a function or a `Verifier`, judges every row in place of the settings' choice.
    """

    def __init__(
        self, settings: Verifying | None = None, verifier: Verifier | Callable[..., Any] | None = None
    ) -> None:
        self.settings = (settings or Verifying()).for_judging()
        self.workers = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
        """How many calls that keep a core busy can usefully run at once."""
        self._threads: dict[tuple[int, bool], ThreadPoolExecutor] = {}
        self._verifiers: dict[str, Any] = {}
        self._codes: dict[str, str] = {}
        self._lock = threading.Lock()
        self._passed = verifier
        self._for_all = self.settings.verifier
        self._in_process = {*_IN_PROCESS, "constraints"}
        if verifier is not None:
            from passband.verifiers.external import InProcess

            own = InProcess(verifier, self.settings)
            self._for_all, self._verifiers[own.name] = own.name, own
            if not own.waits:
                self._in_process.add(own.name)
        self._settings = self.settings.model_dump(mode="json", include=set(Verifying.model_fields))
        self._settings_key = settings_key(self._settings)

    def name_for(self, prompt: Prompt) -> str:
        """The recipe's verifier, else the row's own, else the one that fits its gold."""
        return self._for_all or verifier_for(prompt, has_judge=bool(self.settings.judge_model))

    def screen(self, prompt: Prompt) -> Removal | None:
        """Why the row cannot be verified, if it cannot. Raises if its verifier cannot run at all."""
        verifier = self._verifier(self.name_for(prompt))
        objection = verifier.objection(prompt) if hasattr(verifier, "objection") else None
        return Removal("unverifiable", objection) if objection else None

    def judge(self, prompt: Prompt, rollout: Rollout) -> Verdict:
        """Raises `VerifierFailed` if the verifier crashes or hangs, which is not a wrong answer."""
        if rollout.reward is not None:
            return earned(rollout.reward, rollout, self.settings)
        if rollout.truncated:
            return _TRUNCATED
        name = self.name_for(prompt)
        verifier = self._verifiers.get(name) or self._verifier(name)
        if (
            self.settings.thinking
            and not is_ours(name)
            and after_reasoning(rollout.text, required=True) is None
        ):
            return UNFINISHED
        try:
            verdict: Verdict = verifier.check(rollout.text, prompt)
        except PassbandError:
            raise
        except Exception as error:
            raise VerifierFailed(f"The verifier {name} failed: {type(error).__name__}: {error}") from error
        return in_range(verdict, f"The verifier {name}") if verdict.partial else verdict

    def blocks(self, prompt: Prompt) -> bool:
        """Whether judging this row waits on another process or on a network."""
        return self.name_for(prompt) not in self._in_process

    def waits(self, prompt: Prompt) -> bool:
        """Whether judging this row needs no core while it blocks: the judge's model, or an `async` verifier."""
        return self.blocks(prompt) and getattr(self._verifier(self.name_for(prompt)), "waits", False)

    def grades_calls(self, prompt: Prompt) -> bool:
        """Whether a tool call is this row's answer: its gold names one of its tools, and the verifier is a user's."""
        names = {tool["function"]["name"] for tool in prompt.tools or ()}
        return not is_ours(self.name_for(prompt)) and not names.isdisjoint(
            re.findall(r"[\w.-]+", prompt.gold)
        )

    def is_paid(self, prompt: Prompt) -> bool:
        """Whether this row's verdicts cost a model's time, so that they are never made just to be compared."""
        return self.name_for(prompt) == "judge"

    @property
    def capacity(self) -> int:
        """How many blocking calls can run at once, with the verifiers met so far."""
        waiting = any(getattr(verifier, "waits", False) for verifier in list(self._verifiers.values()))
        return self.workers + waiting * self.settings.verifier_concurrency

    def submit(self, prompt: Prompt, work: Callable[..., T], *arguments: Any) -> Future[T]:
        """Run `work`, which judges this row, in a thread. Rows that wait do not queue behind rows that compute."""
        waits = self.waits(prompt)
        with self._lock:
            if (key := (os.getpid(), waits)) not in self._threads:  # A fork copies no threads.
                most = self.settings.verifier_concurrency if waits else self.workers
                self._threads[key] = ThreadPoolExecutor(most, "passband-verify")
            return self._threads[key].submit(work, *arguments)

    def ready(self) -> None:
        """Raises if the judge's model is needed and cannot be reached."""
        if "judge" in self._verifiers:
            self._verifiers["judge"].ready()

    def fingerprint(self, prompt: Prompt) -> str:
        """Changes whenever the verdict on a given response could."""
        name = self.name_for(prompt)
        runner = "" if is_ours(name) else code_hash(*_RUNNER)
        return fingerprint(name, self._code(name), runner, self._settings_key, prompt)

    def describe(self) -> dict[str, Any]:
        """For provenance: each verifier used so far with a hash of its code, or its version, and the settings."""
        code = {name: self._code(name) for name in sorted(self._codes.keys() | self._verifiers.keys())}
        runner = {} if all(map(is_ours, code)) else {"runner": code_hash(*_RUNNER)}
        graded = "judge" in code and self.settings.judge_model
        model = {"judge": self._verifier("judge").describe()} if graded else {}
        return {"names": list(code), "code": code, **runner, **model, "settings": self._settings}

    def _code(self, name: str) -> str:
        if name not in self._codes:
            by_source = is_ours(name) and name != "judge"
            self._codes[name] = code_hash(name) if by_source else self._verifier(name).code
        return self._codes[name]

    def _verifier(self, name: str) -> Any:
        with self._lock:
            if name not in self._verifiers:
                self._verifiers[name] = self._make(name)
            return self._verifiers[name]

    def _make(self, name: str) -> Any:
        if name in _IN_PROCESS:
            return _IN_PROCESS[name](self.settings)
        if name == "code":
            from passband.verifiers.code.verifier import CodeVerifier

            return CodeVerifier(self.settings)
        if name == "constraints":
            from passband.verifiers.constraints.verifier import ConstraintsVerifier

            return ConstraintsVerifier(self.settings)
        if name == "judge":
            from passband.verifiers.grader import ModelGrader

            return ModelGrader(self.settings)
        # A pool is data. If its rows could name any function, reading one would run a stranger's choice of code.
        if name not in (*BUILT_IN, self.settings.verifier, *self.settings.row_verifiers):
            raise PassbandError(
                f"A row asks for the verifier {name!r}. Rows may name only {', '.join(BUILT_IN)}, or a function that "
                "you allow with --row-verifiers MODULE:FUNCTION. Or set one verifier for all rows with --verifier."
            )
        from passband.verifiers.external import Workers

        return Workers(name, self.settings, self.workers)

    def close(self) -> None:
        threads, self._threads = self._threads, {}
        for (process, waits), pool in threads.items():
            if process == os.getpid():
                pool.shutdown(
                    wait=not waits, cancel_futures=True
                )  # Closing a verifier ends its waiting calls.
        for verifier in self._verifiers.values():
            if hasattr(verifier, "close"):
                verifier.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process starts workers of its own."""
        return Judge, (self.settings, self._passed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@lru_cache(maxsize=16)
def shared_judge(settings: str = "{}") -> Judge:
    """The judge for these settings, as JSON. It is kept, so that its workers serve later calls."""
    return Judge(Verifying.of(**json.loads(settings)))


def as_response(completion: Any) -> str:
    """The text of a completion, which may be chat messages. Only the assistant's last message counts."""
    if isinstance(completion, str):
        return completion
    if not isinstance(completion, list | dict):
        return as_gold(completion)
    messages = completion if isinstance(completion, list) else [completion]
    if not all(isinstance(message, dict) for message in messages):
        raise PassbandError("A response must be text, or chat messages with `role` and `content`.")
    last: dict[str, Any] = next(
        (m for m in reversed(messages) if m.get("role", "assistant") == "assistant"), {}
    )
    content = flattened(last.get("content"))
    reasoning = last.get("reasoning_content") or last.get("reasoning") or last.get("thinking")
    return f"<think>{reasoning}</think>{content}" if reasoning else content


@takes(Verifying)
def verify(
    response: Content,
    gold: Any,
    *,
    prompt: Content | None = None,
    truncated: bool = False,
    verifier: str | Verifier | Callable[..., Any] | None = None,
    **settings: Unpack[VerifyKeywords],
) -> Verdict:
    """Judge whether `response` gives `gold` as its final answer. The `Verdict` is truthy if so.

    `prompt` lets the verifier see a question's options, and recognise a response that only repeats it. `truncated`
    says that the response was cut off.
    """
    if verifier is None or isinstance(verifier, str):
        judge = (
            shared_judge(json.dumps({**settings, "verifier": verifier})) if settings or verifier else _DEFAULT
        )
    else:
        judge = Judge(Verifying.of(**settings), verifier)
    return judge.judge(Prompt("", prompt or "", as_gold(gold)), Rollout(as_response(response), 0, truncated))


_DEFAULT = Judge()
