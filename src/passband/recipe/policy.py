"""Settings for the policy and its sampling."""

from typing import Any, Literal

from pydantic import Field

from passband.recipe.base import Settings


class Sampling(Settings):
    """How completions are drawn. These should equal the trainer's."""

    temperature: float = Field(1.0, gt=0)
    """Sampling temperature."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Nucleus sampling; 1 is off."""
    top_k: int = Field(0, ge=0)
    """Sample among the K likeliest tokens; 0 is off."""
    min_p: float = Field(0.0, ge=0, le=1)
    """Drop tokens below this share of the likeliest one's probability; 0 is off."""
    repetition_penalty: float = Field(1.0, gt=0)
    """1 is off."""
    max_tokens: int | None = Field(None, gt=0)
    """Most tokens in a completion. Default: what the context allows."""
    stop: tuple[str, ...] = ()
    """Text that ends a completion. Repeat for several."""
    api: Literal["chat", "completions"] = "chat"
    """`completions` sends plain text with no chat template, for base models."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Options of the chat template, such as `enable_thinking`."""


class Serving(Sampling):
    """Which policy is measured, and where it runs."""

    model: str | None = None
    """The served model's name; in-process, a Hub name or a folder."""
    endpoint: tuple[str, ...] = ()
    """An OpenAI-compatible server, such as http://localhost:8000/v1. Repeat for several. Default: in-process."""
    checkpoint: str | None = None
    """What identifies the weights, where this machine cannot read them."""
    concurrency: int | None = Field(None, gt=0)
    """Most completions in flight per endpoint. Default: found automatically."""
