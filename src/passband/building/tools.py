"""Saying, before any rollout, which rows have tools that nothing will run."""

from collections.abc import Iterable

from passband._support.logging import log
from passband._support.wording import counted
from passband.pools.tools import NO_AGENT, agent_fields
from passband.types import Prompt


def tool_notes(prompts: Iterable[Prompt]) -> list[str]:
    """What a build without an environment does with these rows."""
    described: list[str] = []
    named: list[str] = []
    for prompt in prompts:
        if prompt.tools:
            described.append(prompt.id)
        elif _names_tools(prompt):
            named.append(prompt.id)
    fix = "To measure whole episodes, give --environment, or tools= in Python."
    notes = []
    if described:
        notes.append(
            f"Nothing can run the tools of {counted(len(described), 'row')}, such as {described[0]}. Each is "
            "measured as one turn with its tools sent, and is set aside as needs_tools if the policy calls one."
        )
    if named:
        notes.append(
            f"Nothing can run the tools of {counted(len(named), 'row')}, such as {named[0]}: an agent or a tool is "
            "named there, but not described. Each is measured as one turn without tools, so its pass rate in "
            "training may differ."
        )
    return [f"{note} {fix}" for note in notes]


def _names_tools(prompt: Prompt) -> bool:
    agent = agent_fields(prompt.columns)
    return (
        bool(agent.get("tools_kwargs") or prompt.columns.get("tools"))
        or agent.get("agent_name", NO_AGENT) != NO_AGENT
    )


def warn_of_tools(prompts: Iterable[Prompt]) -> None:
    for note in tool_notes(prompts):
        log.warning("%s", note)
