"""What rollouts and verdicts belong to. Changing any of these would orphan every stored ledger."""

import hashlib

import orjson

from passband.recipe import Sampling, Serving
from passband.types import Content, as_messages, as_text


def policy_key(
    settings: Serving,
    weights: str | None,
    revision: str | None,
    chat_template: str | None,
    context: int | None,
) -> str:
    """Changes with the weights, the chat template and the sampling; not with an endpoint's address."""
    facts = {
        "weights": weights or [settings.model, revision],
        "checkpoint": settings.checkpoint,
        "chat_template": chat_template if settings.api == "chat" else None,
        # Defaults are left out, so that a setting added by a later release changes no key.
        "sampling": settings.model_dump(include=set(Sampling.model_fields), exclude_defaults=True),
        "context": None if settings.max_tokens else context,
    }
    return hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)).hexdigest()


def prompt_key(policy_key: str, content: Content) -> bytes:
    """What a rollout belongs to: the policy with its sampling settings, and the messages."""
    if len(content) == 1 and content == as_messages(as_text(content)):
        content = as_text(content)  # The policy sees no difference between a string and one user message.
    encoded = orjson.dumps([policy_key, content], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(encoded).digest()[:16]


def judge_key(fingerprint: str) -> int:
    """What a verdict belongs to, beside its rollout: the verifier, its settings and the gold."""
    return int.from_bytes(hashlib.sha256(fingerprint.encode()).digest()[:8], signed=True)
