"""Instruction-following rules, in their published spellings, as a gold for the `constraints` verifier."""

from typing import Any

from passband.pools.values import listed, spelling


def gold_from_rules(ids: Any, arguments: Any) -> str | None:
    """From the rules' names and one object of arguments for each. None if there are no names."""
    ids, arguments = listed(ids), listed(arguments)
    if not ids:
        return None
    ids = ids if isinstance(ids, list) else [ids]
    if not isinstance(arguments, list):
        arguments = [arguments] if arguments else [None] * len(ids)
    return spelling({"instruction_id_list": ids, "kwargs": list(map(_given, arguments))})


def rules_in(gold: str) -> str | None:
    """The rules that a gold holds itself, as in open-instruct's files. None if it holds something else."""
    if "instruction_id" not in gold and "func_name" not in gold:
        return None
    value = listed(gold)
    if isinstance(value, list) and len(value) == 1:
        value = listed(value[0])
    if not isinstance(value, dict):
        return None
    if "func_name" in value:
        return gold_from_rules([value.pop("func_name")], [value])
    return gold_from_rules(value.get("instruction_id_list", value.get("instruction_id")), value.get("kwargs"))


def _given(arguments: Any) -> Any:
    """A table gives every rule every argument, as null, and turns a column of counts with nulls into floats."""
    arguments = listed(arguments) or {}
    if not isinstance(arguments, dict):
        return arguments
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in arguments.items()
        if value is not None
    }
