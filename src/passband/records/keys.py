"""What rollouts and verdicts belong to. Changing any of these would orphan every stored ledger."""

import hashlib
from collections.abc import Sequence

import orjson

from passband.environments.base import EnvironmentFacts
from passband.recipe import Sampling, Serving
from passband.types import Content, Prompt, Tool, as_messages, as_text

_LEFT_OUT: dict[str, object] = {
    "temperature": 1.0, "top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0, "max_tokens": None,
    "stop": (), "api": "chat", "chat_template_kwargs": {},
}  # fmt: skip
"""The first release's defaults, which no key holds, whatever the defaults become. A later setting is left out at
its own default, so that must be what passband did before it had the setting."""


def policy_key(
    settings: Serving,
    weights: str | None,
    revision: str | None,
    chat_template: str | None,
    context: int | None,
    redrawn: bool = False,
) -> str:
    """Changes with the weights, the chat template and the sampling; not with an endpoint's address.

    `redrawn` sets a policy's rollouts apart from those that 0.1.0 drew wrongly for it, in the same ledger.
    """
    later = settings.model_dump(
        include=Sampling.model_fields.keys() - _LEFT_OUT.keys(), exclude_defaults=True
    )
    first = settings.model_dump(include=set(_LEFT_OUT))
    facts: dict[str, object] = {
        "weights": weights or [settings.model, revision],
        "checkpoint": settings.checkpoint,
        "chat_template": chat_template if settings.api == "chat" else None,
        "sampling": later | {name: value for name, value in first.items() if value != _LEFT_OUT[name]},
        "context": None if settings.max_tokens else context,
    }
    if redrawn:
        facts["redrawn"] = True
    return hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)).hexdigest()


def prompt_key(policy_key: str, content: Content, tools: Sequence[Tool] | None = None) -> bytes:
    """What a rollout belongs to: the policy with its sampling settings, the messages and the tools.

    A message names each of its images by the hash of its bytes.
    """
    if len(content) == 1 and content == as_messages(as_text(content)):
        content = as_text(content)  # The policy sees no difference between a string and one user message.
    encoded = orjson.dumps(
        [policy_key, content, tools] if tools else [policy_key, content], option=orjson.OPT_SORT_KEYS
    )
    return hashlib.sha256(encoded).digest()[:16]


def task_key(policy_key: str, task: Prompt, environment: EnvironmentFacts | None) -> bytes:
    """An episode also belongs to its environment's version, and to the state that the task gives it."""
    if environment:
        policy_key = f"{policy_key} {environment.key_of(task)}"
    return prompt_key(policy_key, task.prompt, task.tools)


def judge_key(fingerprint: str) -> int:
    """What a verdict belongs to, beside its rollout: the verifier, its settings and the gold."""
    return int.from_bytes(hashlib.sha256(fingerprint.encode()).digest()[:8], signed=True)
