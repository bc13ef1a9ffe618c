"""Settings for the policy and its sampling."""

from ipaddress import ip_address
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from passband.recipe.base import Label, Location, Settings, Several


class Sampling(Settings):
    """How completions are drawn. These should equal the trainer's."""

    temperature: float = Field(1.0, gt=0)
    """Sampling temperature."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Sample among the likeliest tokens that make up this much probability; 1 is off."""
    top_k: int = Field(0, ge=0)
    """Sample among the K likeliest tokens; 0 or -1 is off."""
    min_p: float = Field(0.0, ge=0, le=1)
    """Drop tokens below this share of the likeliest one's probability; 0 is off."""
    repetition_penalty: float = Field(1.0, gt=0)
    """The penalty on tokens that have already appeared; 1 is off."""
    max_tokens: int | None = Field(None, gt=0)
    """The most tokens in a completion. Default: what the context allows."""
    stop: Several[str] = ()
    """Texts that end a completion."""
    api: Literal["chat", "completions"] = "chat"
    """`completions` sends plain text with no chat template, for base models."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Options of the chat template, such as `enable_thinking`."""

    @field_validator("temperature", mode="before")
    @classmethod
    def _not_greedy(cls, value: Any) -> Any:
        if value in (0, "0", "0.0"):
            raise ValueError(
                "0 samples greedily, so every pass rate would be 0 or 1. Use the trainer's temperature"
            )
        return value

    @field_validator("top_k", mode="before")
    @classmethod
    def _off_as_in_vllm(cls, value: Any) -> Any:
        return 0 if value in (-1, "-1") else value

    @field_validator("stop")
    @classmethod
    def _stops_have_text(cls, stops: tuple[str, ...]) -> tuple[str, ...]:
        if "" in stops:
            raise ValueError("an empty text would end every completion at once")
        return stops

    def token_limit(self, own: int | None) -> int | None:
        """The limit of a prompt whose pool has `own`, where 0 is no limit and None leaves it to these settings."""
        return self.max_tokens if own is None else own or None

    def limited_to(self, own: int | None) -> Self:
        return self if own is None else self.model_copy(update={"max_tokens": self.token_limit(own)})


class Serving(Sampling):
    """Which policy is measured, and where it runs."""

    model: Location | None = None
    """The model's name on the server. Without a server, a Hub name or a folder."""
    endpoint: Several[str] = ()
    """One or more OpenAI-compatible servers, such as http://localhost:8000/v1. Default: run the model in this
    process."""
    checkpoint: Label | None = None
    """A name for the weights, such as a commit or a step. It is needed if this machine cannot read them."""
    concurrency: int | None = Field(None, gt=0)
    """The most completions in flight per endpoint. Default: found automatically."""
    api_key_env: str = "OPENAI_API_KEY"
    """The environment variable that holds the server's key."""
    retries: int = Field(8, ge=0)
    """How many times a failed request is sent again."""
    request_timeout: float = Field(30.0, gt=0)
    """Seconds to wait for an answer, beyond what the longest completion takes at the server's pace."""
    outage_timeout: float = Field(30.0, gt=0)
    """Seconds to wait for a server that is down."""

    @field_validator("endpoint")
    @classmethod
    def _base_urls(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(base_url, urls)))

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        return variable_name(name)


def variable_name(name: str) -> str:
    if not name.isidentifier() or name != name.upper():
        raise ValueError("give a variable's name in capitals, such as OPENAI_API_KEY, not the key")
    return name


def base_url(url: str, home_of_key: str = "OPENAI_API_KEY") -> str:
    # No message quotes the URL: it may hold a secret.
    parts = urlsplit(url.strip())
    if "@" in url or parts.query or parts.fragment:
        raise ValueError(
            "the URL is written to the provenance, so it cannot hold a user, a password or a query. "
            f"Put the key in {home_of_key}"
        )
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL such as http://localhost:8000/v1")
    path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"


def is_loopback(url: str) -> bool:
    """Whether an endpoint's address is this machine's own."""
    host = urlsplit(url).hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
