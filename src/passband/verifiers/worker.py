"""The process that runs a user's verifier, or math-verify: `python -m passband.verifiers.worker`."""

import asyncio
import inspect
import sys
from importlib.metadata import version
from typing import Any

from passband._support.child_process import Parent
from passband._support.user_code import imported
from passband.types import Prompt, Verdict
from passband.verifiers.background import BackgroundCalls
from passband.verifiers.base import UNFINISHED
from passband.verifiers.dependencies import digest
from passband.verifiers.functions import Call, as_call, verdict_of
from passband.verifiers.reasoning import after_reasoning

_MATH_VERIFY = ("math-verify", "latex2sympy2_extended", "sympy")


def math_verify(response: str, gold: str) -> Verdict:
    """math-verify at its defaults, on what follows the reasoning."""
    from math_verify import parse, verify

    if (text := after_reasoning(response)) is None:
        return UNFINISHED
    answer = parse(text)
    if not answer:
        return Verdict("no_answer", None, "math-verify finds no answer")
    if verify(parse(gold if "$" in gold.replace("\\$", "") else f"${gold}$"), answer):
        return Verdict("solved", str(answer[-1]), "math-verify accepts the answer")
    return Verdict("wrong", str(answer[-1]), "math-verify rejects the answer")


def _load(name: str) -> tuple[Any, str]:
    """The verifier, and what names its version."""
    if name == "math-verify":
        math_verify("1", "1")
        return math_verify, ", ".join(f"{each} {version(each)}" for each in _MATH_VERIFY)
    before = set(sys.modules)
    module, target = imported(name)
    return target, digest(module, set(sys.modules) - before)


def main(parent: Parent) -> None:
    setup = parent.receive()
    sys.path[:0] = setup["path"]
    try:
        target, code = _load(setup["name"])
        call = as_call(target)
    except Exception as error:
        parent.send({"error": f"{type(error).__name__}: {error}"})
        return

    calls = BackgroundCalls()

    def answer(request: dict[str, Any]) -> dict[str, Verdict]:
        result = call.run(request["response"], Prompt(**request["prompt"]))
        result = calls.run(result) if inspect.isawaitable(result) else result
        return {"verdict": verdict_of(result, setup["solved_at"])}

    parent.send({"code": code, "waits": call.waits})
    if not call.waits:
        parent.serve(answer, lambda cause: {"error": cause}, int(setup["seconds"]) + 60)
    while True:
        calls.start(_answer_in_time(parent, call, parent.receive(), setup))


async def _answer_in_time(parent: Parent, call: Call, request: dict[str, Any], setup: dict[str, Any]) -> None:
    """Replies leave in any order, each with its request's number."""
    reply: dict[str, Any]
    limit = asyncio.timeout(setup["seconds"])
    try:
        async with limit:
            result = call.run(request["response"], Prompt(**request["prompt"]))
            result = await result if inspect.isawaitable(result) else result
        reply = {"verdict": verdict_of(result, setup["solved_at"])}
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        reply = {"late": True} if limit.expired() else {"error": f"{type(error).__name__}: {error}"}
    parent.send(reply | {"number": request["number"]})


if __name__ == "__main__":
    with Parent() as parent:
        main(parent)
