"""What a server reveals about itself without generating."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from posixpath import normpath
from typing import Any

from passband.errors import PassbandError
from passband.policies import weights
from passband.policies.base import Identity
from passband.policies.server import special_tokens
from passband.policies.server.http import Client, Fault, printable

UNKNOWN_SERVER = "openai-compatible"
OLLAMA_UNSENT = ("top_k", "min_p", "repetition_penalty")
_ROUTES = ("nitro", "floor", "exacto", "fastest", "cheapest")
"""Suffixes with which OpenRouter and Hugging Face choose a provider. They list only the model's own name."""


class NotServed(PassbandError):
    def __init__(self, url: str, served: str, model: str) -> None:
        super().__init__(f"{url} serves {served}, not {model}. Correct --model or --endpoint.")
        self.how = f"{served} instead of {model}"


@dataclass
class ServerDescription:
    model: str
    server: str = UNKNOWN_SERVER
    request_name: str | None = None
    """What requests must call the model, if not that."""
    aliases: list[str] = field(default_factory=list)
    """Other names for the same weights."""
    sources: list[str] = field(default_factory=list)
    """The path or Hub name that was loaded; for an adapter, its base model's too."""
    version: str | None = None
    context: int | None = None
    slots: int | None = None
    chat_template: str | None = None
    revision: str | None = None
    weights_sha256: str | None = None
    end_of_turn: special_tokens.SpecialToken | None = None
    bos: str | None = None

    def identity(self) -> Identity:
        return Identity(
            server=self.server,
            model=self.model,
            server_version=self.version,
            weights_sha256=self.weights_sha256,
            loaded=self._loaded or None,
            revision=self.revision,
            chat_template=self.chat_template,
            # Ollama tells its context only while the model is loaded, and an identity must not come and go.
            context=None if self.server == "ollama" else self.context,
            unsent=OLLAMA_UNSENT if self.server == "ollama" else (),
            end_of_turn=self.end_of_turn.text if self.end_of_turn else None,
            bos=self.bos,
        )

    def difference(self, other: "ServerDescription", *, context_matters: bool) -> str | None:
        """What shows that `other` is another policy. Only their hashes show that two paths hold one checkpoint."""
        facts: dict[str, tuple[Any, Any]] = {
            "weights": (self.weights_sha256, other.weights_sha256),
            "revision": (self.revision, other.revision),
            "chat template": (self.chat_template, other.chat_template),
        }
        if not (self.weights_sha256 and other.weights_sha256):
            facts["checkpoint"] = (self._loaded, other._loaded)
        if context_matters:
            facts["context"] = (self.context, other.context)
        for name, (ours, theirs) in facts.items():
            if ours and theirs and ours != theirs:
                return f"{name}: {theirs!r:.180} instead of {ours!r:.180}"
        if self.identity().unsent != other.identity().unsent:
            return f"sampling: {other.server} instead of {self.server}"
        return None

    @property
    def _loaded(self) -> str:
        return " on ".join(map(normpath, self.sources))


async def describe(client: Client, model: str | None) -> ServerDescription:
    """Raises `Fault` if the server does not answer, and `NotServed` if it does not serve `model`."""
    cards = [card for card in _field(await _listing(client), list, "data") or [] if _field(card, str, "id")]
    card = _card_for(model, cards, client.url)
    root = _field(card, str, "root")
    found = ServerDescription(
        model=model or card["id"],
        aliases=[other["id"] for other in cards if other is card or (root and other.get("root") == root)],
        context=_field(card, int, "max_model_len") or _field(card, int, "context_length"),
    )
    if found.model.endswith(":free"):  # OpenRouter lists this variant, and may answer without its suffix.
        found.aliases.append(found.model.removesuffix(":free"))
    if root:
        bases = [other for other in cards if other["id"] == card.get("parent") and other is not card]
        found.sources = [root, *(_field(base, str, "root") or base["id"] for base in bases)]
        found.context = found.context or next((_field(b, int, "max_model_len") for b in bases), None)
    await _add_own_pages(found, client, card.get("owned_by"))
    if found.server == "sglang" and (base := _field(card, str, "parent")):
        # It lists an adapter by its bare name, but answers to that with the base model.
        found.request_name = f"{base}:{card['id']}"
        found.aliases = [found.request_name]
    return found


async def hash_weights(found: ServerDescription, client: Client) -> None:
    """Add the weights' hash, if this machine can read all that the server loaded."""
    readable = _readable(found, client)
    if readable and len(readable) == len(found.sources):
        found.weights_sha256 = await weights.checkpoint_sha256(readable)
        found.revision = weights.hub_revision(readable[0])


async def find_special_tokens(found: ServerDescription, client: Client, api: str) -> None:
    """llama-server and Ollama end a turn by themselves, and other servers cannot be told a token."""

    async def post(path: str, body: dict[str, Any]) -> Any:
        return await _page(found, client, path, body | {"model": found.model})

    if api == "chat" and found.server in ("vllm", "sglang"):
        found.end_of_turn = await special_tokens.end_of_turn(post, _readable(found, client))
    if api == "completions" and found.server in ("vllm", "sglang", "llama-server"):
        found.bos = await special_tokens.prompt_prefix(post)


def _readable(found: ServerDescription, client: Client) -> list[Path]:
    paths = (weights.find_served(source, on_this_machine=client.on_this_machine) for source in found.sources)
    return [path for path in paths if path]


def same_name(one: str, other: str) -> bool:
    """Ollama and `transformers serve` add their default tag to a name."""
    return len({name.removesuffix(":latest").removesuffix("@main") for name in (one, other)}) == 1


def key_refused(client: Client, fault: Fault) -> PassbandError:
    return PassbandError(
        f"{client.url} refused access ({fault}). Put its API key in the environment variable "
        f"{client.key_variable}, or name another variable with --api-key-env."
    )


async def _listing(client: Client) -> Any:
    try:
        return await client.get(f"{client.url}/models")
    except Fault as fault:
        if fault.status == 401:
            raise key_refused(client, fault) from None
        if fault.cause == "rejected" or fault.status == 501:
            return None  # No list of models. The preflight checks the name in the answers.
        raise


def _card_for(model: str | None, cards: list[dict[str, Any]], url: str) -> dict[str, Any]:
    if model and not cards:
        return {}
    if not model and len(cards) == 1:
        return cards[0]
    for card in cards:
        if model and (same_name(card["id"], model) or model in (_field(card, list, "aliases") or [])):
            return card
    name, _, suffix = (model or "").rpartition(":")
    for card in cards:
        is_adapter = card.get("owned_by") == "sglang" and (card.get("parent"), card["id"]) == (name, suffix)
        if is_adapter or (card["id"] == name and suffix in _ROUTES):
            return card
    served = printable(", ".join(card["id"] for card in cards)) or "models that it does not list"
    if not model:
        raise PassbandError(f"{url} serves {served}. Name the policy with --model.")
    raise NotServed(url, served, model)


async def _page(
    found: ServerDescription, client: Client, path: str, body: dict[str, Any] | None = None
) -> Any:
    url = client.url.removesuffix("/v1") + path
    try:
        return await (client.post(url, body) if body else client.get(url))
    except Fault as fault:
        # An unknown server may do anything with these paths. A known one must not lose facts by chance.
        if found.server != UNKNOWN_SERVER and fault.cause in ("unreachable", "dropped", "hung", "busy"):
            raise
        return None


async def _add_own_pages(found: ServerDescription, client: Client, owner: Any) -> None:
    page = partial(_page, found, client)
    named = {"vllm": "vllm", "llamacpp": "llama-server", "sglang": "sglang"}
    found.server = named.get(str(owner), UNKNOWN_SERVER)
    if found.server in ("llama-server", UNKNOWN_SERVER):
        properties = await page("/props")
        if _field(properties, dict, "default_generation_settings") is not None:
            found.server, found.version = "llama-server", _field(properties, str, "build_info")
            found.context = _field(properties, int, "default_generation_settings", "n_ctx")
            found.slots = _field(properties, int, "total_slots")
            found.chat_template = _field(properties, str, "chat_template")
            found.sources = [path] if (path := _field(properties, str, "model_path")) else []
    if found.server == "sglang":
        loaded = await page("/model_info") or await page("/get_model_info")
        base = [path] if (path := _field(loaded, str, "model_path")) else []
        found.sources = found.sources[:1] + base if len(found.sources) > 1 else base
        found.version = _field(await page("/server_info") or await page("/get_server_info"), str, "version")
    if found.server == UNKNOWN_SERVER and (version := _field(await page("/api/version"), str, "version")):

        def entry(listing: Any) -> Any:
            models = _field(listing, list, "models") or []
            return next((m for m in models if same_name(_field(m, str, "name") or "", found.model)), None)

        found.server, found.version = "ollama", version
        tags = await page("/api/tags")
        if _field(tags, list, "models") is None:  # Gateways have an /api/version too.
            found.server = UNKNOWN_SERVER
        else:
            found.revision = _field(entry(tags), str, "digest")
            found.context = _field(entry(await page("/api/ps")), int, "context_length")
    if found.server in ("vllm", UNKNOWN_SERVER):
        found.version = _field(await page("/version"), str, "version")


def _field(page: Any, kind: type, *path: str) -> Any:
    """The value at `path`, if it is there and of that kind."""
    for key in path:
        page = page.get(key) if isinstance(page, dict) else None
    return page if isinstance(page, kind) else None
