"""Tools for a checkpoint in this process: its chat template shows them, and TRL's parser reads the calls."""

from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from passband.errors import require_extra
from passband.text.tool_calls import tool_call, with_calls
from passband.types import Rollout, Tool, as_messages

_NAME = "a_tool_to_look_for"
_PARAMETERS = {"type": "object", "properties": {}, "required": []}
_TOOL = {"type": "function", "function": {"name": _NAME, "description": "", "parameters": _PARAMETERS}}


def prepare_for_tools(tokenizer: Any) -> str | None:
    """Give the tokenizer its response parser. Returns why it cannot work with tools, if it cannot."""
    try:
        shown = tokenizer.apply_chat_template(as_messages("question"), tools=[_TOOL], tokenize=False)
    except TemplateError:
        shown = ""
    if _NAME not in shown:
        return "the model's chat template does not show tools"
    require_extra("trl", "Reading tool calls without --endpoint", "trl")
    from trl.chat_template_utils import add_response_schema

    if not (getattr(tokenizer, "response_template", None) or getattr(tokenizer, "response_schema", None)):
        try:
            add_response_schema(tokenizer)
        except ValueError:
            return "TRL cannot parse this model's tool calls. Serve the model, and give --endpoint"
    return None


def with_reply(
    tokenizer: Any, prompt: Sequence[int], tools: Sequence[Tool], rollout: Rollout, drawn: list[int]
) -> Rollout:
    """The rollout with its message. As in TRL, a malformed call is text."""
    from trl.chat_template_utils import parse_response

    parsed = parse_response(tokenizer, drawn, prefix=list(prompt), tools=list(tools))
    if rollout.truncated or not parsed.get("tool_calls"):
        return rollout
    calls = [tool_call(call, f"call_{len(prompt)}_{at}") for at, call in enumerate(parsed["tool_calls"])]
    reasoning = parsed.get("reasoning_content") or parsed.get("thinking")
    text = f"<think>{reasoning}</think>" * bool(reasoning) + parsed["content"]
    message = {**parsed, "role": "assistant", "tool_calls": calls}
    return rollout._replace(text=with_calls(text, calls), messages=[message])
