"""Calling a user's function in the style that its parameters show, and reading what it returns."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from passband.errors import PassbandError, VerifierFailed
from passband.types import Message, Prompt, Verdict, as_messages
from passband.verifiers.base import Verifier, scored


class Call(NamedTuple):
    """A user's verifier, in one style."""

    run: Callable[[str, Prompt], Any]
    waits: bool
    """Whether it is `async`, so that many calls can wait at once."""


_GOLD_NAMES = ("gold", "answer", "solution", "ground_truth", "target", "label", "reference")


def as_call(target: Any) -> Call:
    """`target` is a `Verifier`, its class, or a function in TRL's, verl's, OpenRLHF's or the plain style."""
    if isinstance(target, type):
        target = target()
    if isinstance(target, Verifier):
        return Call(target.check, _is_async(target.check))
    if not callable(target):
        raise PassbandError(
            f"A verifier must be a function, or an object with a `check` method, not {target!r}."
        )
    parameters = inspect.signature(target).parameters

    def call(response: str, prompt: Prompt) -> Any:
        positional: tuple[Any, ...] = ()
        offered: dict[str, Any]
        if "completions" in parameters:
            # An export holds messages, and so TRL passes messages.
            offered = trl_batch(
                prompt, as_messages(prompt.prompt), [{"role": "assistant", "content": response}]
            )
        elif "solution_str" in parameters:
            extra = prompt.columns.get("extra_info")
            offered = {
                "data_source": prompt.columns.get("data_source", prompt.source),
                "solution_str": response,
            }
            offered |= {
                "ground_truth": prompt.gold,
                "extra_info": {
                    **_columns(prompt),
                    "id": prompt.id,
                    **(extra if isinstance(extra, dict) else {}),
                },
            }
        elif "queries" in parameters:
            offered = {"queries": [prompt.text + response], "prompts": [prompt.text], "labels": [prompt.gold]}
        else:
            positional = (response, prompt.gold)[: len(parameters)]
            offered = {**_columns(prompt), "id": prompt.id, "prompt": prompt.prompt}
            offered = {name: value for name, value in offered.items() if name not in list(parameters)[:2]}
        return target(*positional, **accepted(parameters, offered))

    return Call(call, _is_async(target))


def trl_batch(row: Prompt, prompt: list[Message], completion: list[Message]) -> dict[str, Any]:
    """What TRL offers a reward function for a batch of one completion."""
    columns = {**dict.fromkeys(_GOLD_NAMES, row.gold), **_columns(row), "id": row.id, "gold": row.gold}
    return {
        name: [value] for name, value in (columns | {"prompts": prompt, "completions": completion}).items()
    }


def _columns(prompt: Prompt) -> Mapping[str, Any]:
    return {**prompt.columns, "tools": prompt.tools} if prompt.tools else prompt.columns


def accepted(parameters: Mapping[str, inspect.Parameter], offered: dict[str, Any]) -> dict[str, Any]:
    """The keywords that a function takes. What only a trainer has is None."""
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    unknown = dict.fromkeys({"completion_ids", "trainer_state"} & parameters.keys())
    return unknown | {name: value for name, value in offered.items() if takes_any or name in parameters}


def _is_async(function: Any) -> bool:
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(map(inspect.iscoroutinefunction, forms))


def verdict_of(result: Any, solved_at: float | None) -> Verdict:
    """Takes a verdict, a truth value, a score, a batch of one score, or a mapping such as verl's."""
    if isinstance(result, Verdict):
        # Any other score is on the verifier's own scale, and its outcome already says what it means.
        if result.outcome != "wrong" or result.score is None or not 0 < result.score < 1:
            return result
        return scored(result.score, solved_at, result.reason)._replace(answer=result.answer)
    value = result
    if isinstance(value, Mapping):
        # Where verl's functions give `acc` as well, `score` is the shaped reward, and `acc` is a yes or a no.
        solved_at = 1 if solved_at is None and "acc" in value else solved_at
        value = next(
            (value[key] for key in ("acc", "score", "scores", "rewards", "reward") if key in value), None
        )
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if isinstance(value, bool):
        return Verdict("solved" if value else "wrong", None, f"the verifier returned {value}")
    if not isinstance(value, int | float) or math.isnan(value):
        raise VerifierFailed(
            f"The verifier returned {result!r:.200}, which is neither a score nor True or False."
        )
    return scored(value, solved_at)
