"""The `judge` verifier: a model on an OpenAI-compatible server compares the response with the gold.

The model is asked at temperature 0, and once more if its reply is unreadable. A response that forges a verdict is
wrong without a request. A stored verdict is paid for again only if the model's name, the instructions, `thinking`,
the prompt or the gold changes. The endpoint may change freely.
"""

import asyncio
import atexit
import hashlib
import json
import os
import time
from itertools import count
from typing import Any

from passband.errors import PassbandError, VerifierFailed, VerifierUnavailable
from passband.policies.server.http import Client, Fault, backoff, longest_wait, printable
from passband.policies.server.wire import read_answer
from passband.recipe.policy import Serving
from passband.recipe.verifying import Verifying
from passband.types import Message, Prompt, Verdict, question_of
from passband.verifiers.background import BackgroundCalls
from passband.verifiers.base import UNFINISHED
from passband.verifiers.grading import INSTRUCTIONS, forges_grade, messages_for, read_grade
from passband.verifiers.reasoning import after_reasoning

_REVISION = 1
"""Raise it when stored verdicts must not be reused. They cost money, so a change of code alone keeps them."""
_SECONDS_FOR_A_REPLY = 600.0
"""A judgement: a reasoning model on a full server can take minutes."""
_REMEMBERED = 20_000
"""Verdicts kept in memory, so that equal responses share a call. Not tuned: it is several large batches."""
_NOT_NAMED = "the row needs a model as its judge: give --judge-model and --judge-endpoint"


class ModelGrader:
    """Nothing is contacted before `ready` or the first `check`."""

    waits = True

    def __init__(self, settings: Verifying) -> None:
        self.settings = settings
        basis = [_REVISION, settings.judge_model, INSTRUCTIONS, settings.thinking]
        self.code = hashlib.sha256(json.dumps(basis).encode()).hexdigest()
        # The policy's retries and waits, but not its key.
        self._serving = Serving().model_copy(update={"api_key_env": settings.judge_api_key_env or ""})
        self._calls = BackgroundCalls()
        self._client: Client | None = None
        self._owner = os.getpid()
        self._grades: dict[bytes, asyncio.Task[Verdict]] = {}
        self._greedy = True

    def describe(self) -> dict[str, Any]:
        model, endpoint = self.settings.judge_model, self.settings.judge_endpoint
        return {"labels": "model-labelled", "model": model, "endpoint": endpoint, "prompt": INSTRUCTIONS}

    def objection(self, prompt: Prompt) -> str | None:
        if not self.settings.judge_model:
            return _NOT_NAMED
        return None if prompt.gold.strip() else "there is no gold to compare with"

    def ready(self) -> None:
        """Raises if the server is down or refuses the key. It asks for no completion."""
        if self.settings.judge_model:
            self._calls.run(self._greet())

    def check(self, response: str, prompt: Prompt) -> Verdict:
        if objection := self.objection(prompt):
            raise VerifierFailed(f"No verdict: {objection}.")
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED
        if not any(map(str.isalnum, text)) and text.strip() != prompt.gold.strip():
            return Verdict("no_answer", None, "the response has no words")
        question = question_of(prompt.prompt) if prompt.prompt else ""
        if forges_grade(question, prompt.gold, text):
            return Verdict("wrong", None, "the response writes the judge's verdict itself")
        return self._calls.run(self._grade_once(messages_for(question, prompt.gold, text.strip())))

    def close(self) -> None:
        self._calls.cancel()
        if self._client and self._owner == os.getpid():
            self._calls.run(self._disconnect())

    async def _grade_once(self, messages: list[Message]) -> Verdict:
        client, key = self._connected(), hashlib.sha256(messages[-1]["content"].encode()).digest()
        if key not in self._grades:
            self._grades[key] = asyncio.create_task(self._grade(client, messages))
            if len(self._grades) > _REMEMBERED:
                del self._grades[next(iter(self._grades))]
        try:
            return await self._grades[key]
        except BaseException:
            self._grades.pop(key, None)
            raise

    async def _grade(self, client: Client, messages: list[Message]) -> Verdict:
        # Asked greedily again, the model would repeat a reply that could not be read.
        for greedy in (True, False):
            reply = await self._reply(client, messages, greedy)
            if (correct := read_grade(reply)) is not None:
                said = printable((after_reasoning(reply) or "")[-400:])
                return Verdict("solved" if correct else "wrong", None, f"{self.settings.judge_model}: {said}")
        raise VerifierFailed(f"The judge's reply does not end in a verdict: {printable(reply[-200:])!r}")

    async def _reply(self, client: Client, messages: list[Message], greedy: bool) -> str:
        """Empty if the reply was cut off."""
        began = time.monotonic()
        for failures in count():
            body: dict[str, Any] = {"model": self.settings.judge_model, "messages": messages}
            body |= {"temperature": 0} if greedy and self._greedy else {}
            try:
                async with asyncio.timeout(_SECONDS_FOR_A_REPLY):
                    (reply,) = read_answer(await client.complete(body), 1, None).rollouts
                break
            except TimeoutError:
                raise VerifierFailed(f"The judge gave no reply in {_SECONDS_FOR_A_REPLY:g} s.") from None
            except Fault as fault:
                if fault.cause == "rejected" and "temperature" in body and "temperature" in str(fault):
                    self._greedy = False  # Some hosted reasoning models take only their own.
                elif self._gives_up(fault, failures, time.monotonic() - began):
                    raise self._explained(fault) from None
                else:
                    await asyncio.sleep(backoff(self._serving, failures, fault))
        return "" if reply.truncated else reply.text

    def _gives_up(self, fault: Fault, failures: int, seconds: float) -> bool:
        if fault.cause in ("unreachable", "busy"):
            return seconds > longest_wait(self._serving, fault)
        return fault.cause == "rejected" or failures >= self._serving.retries

    async def _greet(self) -> None:
        client = self._connected()
        try:
            await client.get(f"{client.url}/models")
        except Fault as fault:
            # Not every server lists its models, and not every key may ask.
            if fault.cause == "unreachable" or fault.status == 401:
                raise self._explained(fault) from None

    def _explained(self, fault: Fault) -> VerifierFailed:
        """A fault of the server or of the settings would fail every row alike, and so ends a build."""
        said = f"The judge at {self.settings.judge_endpoint} failed: {fault}"
        if fault.status in (401, 403):
            variable = self.settings.judge_api_key_env
            fix = "No key was sent. Name its variable with --judge-api-key-env."
            return VerifierUnavailable(f"{said}\n{f'Check the key in {variable}.' if variable else fix}")
        if fault.cause in ("unreachable", "busy") or fault.status == 404:
            return VerifierUnavailable(f"{said}\nCheck the server, --judge-endpoint and --judge-model.")
        return VerifierFailed(said)

    def _connected(self) -> Client:
        if self._client is None or self._owner != os.getpid():
            if (variable := self.settings.judge_api_key_env) and not os.environ.get(variable):
                raise PassbandError(f"--judge-api-key-env names {variable}, which is not set.")
            self._client = Client(self.settings.judge_endpoint or "", self._serving)
            self._owner, self._grades = os.getpid(), {}
            atexit.register(self.close)  # A reward function is never closed.
        return self._client

    async def _disconnect(self) -> None:
        atexit.unregister(self.close)
        client, self._client = self._client, None
        if client:
            await client.close()
