"""Whether a server shows the model images and tools, found with probes before a prompt with either is measured."""

import asyncio
import base64
import struct
import zlib

from passband._support.logging import log
from passband.errors import NeedsImage, NeedsTools, PromptTooLong, PromptUnsupported
from passband.policies.server.endpoint import Endpoint
from passband.policies.server.http import Fault
from passband.policies.server.preflight import OPEN_ENDED, insist
from passband.text.messages import has_images, image_part, without_images
from passband.types import Chat, PolicyInput, as_messages, content_of, with_tools

_SIDE = 64
"""Pixels. Common image processors refuse a side below 28 or 32."""
_QUESTION = "Which image or tool came with this message? Describe it."
_COMPARED_TOKENS = 128
"""A judgement: enough for a reply to get past its opening words."""
_PARAMETERS = {"type": "object", "properties": {"boat": {"type": "string"}}}
_TOOL = {
    "type": "function",
    "function": {"name": "name_of", "description": "Name", "parameters": _PARAMETERS},
}


class Abilities:
    """Asks each endpoint once about each need."""

    def __init__(self) -> None:
        self._lacks: dict[tuple[Endpoint, type[PromptUnsupported]], str | None] = {}
        self._asking = asyncio.Lock()

    def known(self, endpoint: Endpoint, need: type[PromptUnsupported]) -> bool:
        """Whether the endpoint has been asked. Raises `need` if it cannot meet it."""
        if why := self._lacks.get((endpoint, need)):
            raise need(why)
        return (endpoint, need) in self._lacks

    async def ask(self, endpoint: Endpoint, need: type[PromptUnsupported], prompt: PolicyInput) -> None:
        """Raises `Fault` if the server's trouble says nothing about the need."""
        async with self._asking:
            if (endpoint, need) not in self._lacks:
                self._lacks[endpoint, need] = why = await _lack(endpoint, prompt, images=need is NeedsImage)
                if why:
                    log.warning("Prompts are set aside as %s: %s.", need.reason, why)


def needs_of(prompt: PolicyInput) -> list[type[PromptUnsupported]]:
    needs: list[type[PromptUnsupported]] = [NeedsTools] if isinstance(prompt, Chat) else []
    return [*needs, NeedsImage] if has_images(content_of(prompt)) else needs


async def _lack(endpoint: Endpoint, real: PolicyInput, *, images: bool) -> str | None:
    """A server that cannot take something refuses it, or leaves it out, and then the prompt gets no longer."""
    what, parts = (
        "images" if images else "tools",
        [image_part(_grey_square()), {"type": "text", "text": _QUESTION}],
    )
    probe: PolicyInput = (
        [{"role": "user", "content": parts}] if images else Chat(as_messages(_QUESTION), [_TOOL])
    )
    try:
        answer = await insist(endpoint, probe, 1, 1)
    except PromptTooLong:
        return None
    except Fault as fault:
        if fault.cause != "rejected" and fault.status != 500:
            raise
        await insist(endpoint, OPEN_ENDED, 1, 1)  # A server that fails this too is down.
        return f"the server refuses {what} ({fault})"
    bare = (await insist(endpoint, _QUESTION, 1, 1)).prompt_tokens
    if not 0 < answer.prompt_tokens <= bare:
        return None
    # These three answer without an image that the model cannot see. Others may merely not count its tokens.
    drops_images = (
        endpoint.description.server in ("ollama", "sglang") or "generation_config" in endpoint.dialect.fields
    )
    if images and drops_images:
        return "the server leaves images out of the prompt"
    if (await insist(endpoint, _QUESTION * 2, 1, 1)).prompt_tokens <= bare:  # It counts no text either.
        return None
    content, tools = content_of(real), real.tools if isinstance(real, Chat) else None
    without = with_tools(without_images(content), tools) if images else content
    if await _tells_apart(endpoint, probe, _QUESTION) or await _tells_apart(endpoint, real, without):
        return None
    if not await _tells_apart(endpoint, _QUESTION, OPEN_ENDED):  # Then equal replies show nothing.
        return None
    advice = "" if images else ". Serve the model with a chat template that shows tools"
    return f"the server counts no tokens for {what}, and gives the same replies without them{advice}"


async def _tells_apart(endpoint: Endpoint, whole: PolicyInput, stripped: PolicyInput) -> bool:
    """Whether the model calls a tool, or its greedy replies to the two differ. Rounding may also make them."""
    limit = min(_COMPARED_TOKENS, endpoint.settings.max_tokens or _COMPARED_TOKENS)
    greedy = {"temperature": 0} | ({"seed": 0} if endpoint.dialect.seeded else {})
    try:
        one, other = [(await insist(endpoint, p, 1, limit, **greedy)).rollouts[0] for p in (whole, stripped)]
    except (Fault, PromptTooLong) as error:
        if isinstance(error, Fault) and error.cause != "rejected":
            raise
        return True
    return bool(one.messages) or one.text != other.text


def _grey_square() -> str:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + b"\x80" * 3 * _SIDE) * _SIDE)
    png = b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
