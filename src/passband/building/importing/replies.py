"""A model's reply as a rollout, from each shape in which replies are saved."""

import re
from collections.abc import Sequence
from typing import Any

from passband.policies.server.http import Fault
from passband.policies.server.wire import read_answer
from passband.pools.values import BadRow, spelling
from passband.text.messages import flattened
from passband.types import Message, Rollout

_CUT_OFF: dict[str, bool | None] = {
    **dict.fromkeys(("", "stop", "eos", "eos_token", "stop_sequence", "end_turn", "tool_calls"), False),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), True),
    **dict.fromkeys(("abort", "aborted", "error", "cancelled", "timeout", "content_filter"), None),
}
_NUMBER = re.compile(r"\d+(\.0*|(\.\d+)?e[-+]?\d+)?", re.IGNORECASE)
"""Not `1.200`, which may be a thousand and two hundred."""


class SeveralTurns:
    """Stands for a rollout of several turns, which no verifier of single replies can judge."""


def cut_off(finish_reason: Any) -> bool | None:
    """Whether a completion that ended so was truncated. None if it failed."""
    if finish_reason is None:
        return False
    if isinstance(finish_reason, dict):  # SGLang's own API
        finish_reason = finish_reason.get("type")
    if (word := spelling(finish_reason).strip().lower()) not in _CUT_OFF:
        raise BadRow(f"the finish reason {word!r:.40} is not known. Write `stop`, `length` or `error`.")
    return _CUT_OFF[word]


def whole(value: Any) -> int:
    """A count. A missing one is 0."""
    if value is None or (type(value) is int and 0 <= value < 10**9):
        return value or 0
    if (text := spelling(value).strip()) in ("", "NaN", "nan"):
        return 0
    if not (_NUMBER.fullmatch(text) and float(text).is_integer() and float(text) < 10**9):
        raise BadRow(f"{text!r:.40} stands where a count should. Write a whole number.")
    return int(float(text))


def from_answer(body: Any) -> list[Rollout | SeveralTurns | None]:
    """Every choice of a server's answer."""
    if "choices" not in body:
        if "output" in body:
            return [from_responses_api(body)]
        raise BadRow(f"the response has no `choices`, `output` or `text`, but {', '.join(body):.200}.")
    choices = [choice for choice in body["choices"] if cut_off(choice.get("finish_reason")) is not None]
    failed: list[Rollout | SeveralTurns | None] = [None] * (len(body["choices"]) - len(choices))
    usage = None if failed else body.get("usage")
    endings = ("length" if cut_off(choice.get("finish_reason")) else "stop" for choice in choices)
    choices = [c | {"index": 0, "finish_reason": end} for c, end in zip(choices, endings, strict=True)]
    try:
        rollouts = read_answer({"choices": choices, "usage": usage}, len(choices), None).rollouts
    except Fault:
        return failed + [None] * len(choices) or [None]
    # Several choices share one count of tokens, so none of them is known to have passed a limit.
    exact = usage and len(choices) == 1
    return [*(rollout if exact else rollout._replace(tokens=0) for rollout in rollouts), *failed]


def from_messages(messages: Sequence[Message], tokens: int, truncated: bool) -> Rollout | SeveralTurns | None:
    """`messages` are those that came after the prompt. They may begin by repeating it."""
    start = next((at for at, m in enumerate(messages) if m.get("role", "assistant") == "assistant"), None)
    if start is None:
        return None
    if len(messages) > start + 1:
        return SeveralTurns()
    message = messages[start] | {"content": flattened(messages[start].get("content"))}
    choice = {"message": message, "finish_reason": "length" if truncated else "stop"}
    try:
        return read_answer({"choices": [choice]}, 1, None).rollouts[0]._replace(tokens=tokens)
    except Fault:
        raise BadRow("the assistant's message is not in OpenAI's form.") from None


def from_responses_api(response: dict[str, Any]) -> Rollout | SeveralTurns | None:
    """An answer of OpenAI's Responses API, which is how NeMo Gym saves a rollout."""
    cut = cut_off((response.get("incomplete_details") or {}).get("reason"))
    if (
        not response
        or response.get("error")
        or response.get("status") in ("failed", "cancelled")
        or cut is None
    ):
        return None
    thoughts, texts, calls = [], [], []
    for item in response["output"]:
        kind = item.get("type", "message")
        if kind == "reasoning":
            thoughts.append(flattened(item.get("content") or item.get("summary")))
        elif kind == "function_call":
            calls.append(item)
        elif kind == "message" and item.get("role", "assistant") == "assistant":
            texts.append(flattened(item.get("content")))
        else:
            return SeveralTurns()
    message = {"content": "".join(texts), "reasoning": "".join(thoughts), "tool_calls": calls}
    tokens = whole((response.get("usage") or {}).get("output_tokens"))
    return from_messages([message], tokens, cut or response.get("status") == "incomplete")
