"""A row's tools, in OpenAI's form."""

from collections.abc import Mapping
from typing import Any

from passband.pools.values import Row, listed, plain
from passband.types import Tool

TOOL_KEYS = frozenset(("tools", "Tools", "functions", "responses_create_params"))
"""A row without any of these has no tools."""

NO_AGENT = "single_turn_agent"
"""verl's name for one turn without tools."""

_AGENT = frozenset(
    ("agent_name", "tools_kwargs", "need_tools_kwargs", "tool_selection", "interaction_kwargs")
)
_SCHEMAS = ("parameters", "input_schema", "inputSchema")


def take_tools(columns: Row) -> list[Tool] | None:
    """The row's tools. A column that holds just them is taken out; one that holds something else stays."""
    for key in ("tools", "Tools", "functions"):
        if tools := _tools_in(columns.get(key)):
            del columns[key]
            return tools
    if "tools" in columns and not listed(columns["tools"]):
        del columns["tools"]
    request = listed(columns.get("responses_create_params"))
    return _tools_in(request.get("tools")) if isinstance(request, dict) else None


def _tools_in(value: Any) -> list[Tool] | None:
    value = listed(value)
    items = [listed(item) for item in value] if isinstance(value, list) else [value]
    tools = [_tool(without_nulls(plain(item))) if isinstance(item, dict) else None for item in items]
    return [tool for tool in tools if tool] if tools and all(tools) else None


def _tool(item: dict[str, Any]) -> Tool | None:
    function = listed(item.get("function")) or {key: value for key, value in item.items() if key != "type"}
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        return None
    if not (item.keys() & {"function", "description", *_SCHEMAS} or item.get("type") == "function"):
        return None
    renamed = (
        ("parameters", plain(listed(v))) if key in _SCHEMAS else (key, v) for key, v in function.items()
    )
    return {"type": "function", "function": dict(renamed)}


def without_nulls(value: Any) -> Any:
    """Parquet gives every object the keys of all the others in its column, as nulls. A schema's own null stays."""
    if isinstance(value, dict):
        kept = (item for item in value.items() if item[1] is not None or item[0] in ("default", "const"))
        return {key: without_nulls(item) for key, item in kept}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def agent_fields(columns: Mapping[str, Any]) -> dict[str, Any]:
    """What verl's agent loops read from a row: `agent_name`, and the rest from its `extra_info`."""
    extra = columns.get("extra_info")
    extra = (
        plain(listed(extra)) if isinstance(extra, str) and ("tool" in extra or "_kwargs" in extra) else extra
    )
    inner = extra if isinstance(extra, dict) else {}
    if _AGENT.isdisjoint(columns) and _AGENT.isdisjoint(inner):
        return {}
    found = ((name, columns.get(name, inner.get(name))) for name in sorted(_AGENT))
    return {name: plain(listed(value)) for name, value in found if value is not None}
