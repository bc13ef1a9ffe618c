"""A loopback server through which another program's chat requests become turns of an episode."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import orjson
from aiohttp import web

from passband.environments.conversation import Conversation, EpisodeOver

_LARGEST_REQUEST = 2**28
"""Bytes. A round number, above any context with its images."""


class Relay:
    """A request names its episode as its `model`. The name is a secret, so no other program can use the policy."""

    url: str

    def __init__(self) -> None:
        self._chats: dict[str, Conversation] = {}

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.router.add_post("/v1/chat/completions", self._complete)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
            yield
        finally:
            await runner.cleanup()

    @contextmanager
    def model_for(self, chat: Conversation) -> Iterator[str]:
        self._chats[name := f"policy-{secrets.token_hex(16)}"] = chat
        try:
            yield name
        finally:
            del self._chats[name]

    async def _complete(self, request: web.Request) -> web.Response:
        body = orjson.loads(await request.read())
        if (chat := self._chats.get(body.get("model"))) is None:
            return _refusal(
                404, "model_not_found", "Only the measured policy is served. Give this agent a client."
            )
        before = chat.tokens
        try:
            message = await chat(body["messages"], body.get("tools"))
        except EpisodeOver as error:
            return _refusal(
                400, "context_length_exceeded", f"The maximum context length is exceeded: {error}"
            )
        calls, tokens = message.get("tool_calls"), chat.tokens - before
        choice = {
            "index": 0,
            "finish_reason": "length" if chat.truncated else "tool_calls" if calls else "stop",
        }
        usage = {"prompt_tokens": 0, "completion_tokens": tokens, "total_tokens": tokens}
        reply: dict[str, Any] = {
            "id": secrets.token_hex(8),
            "created": 0,
            "model": body["model"],
            "usage": usage,
        }
        if not body.get("stream"):
            reply |= {"object": "chat.completion", "choices": [choice | {"message": message}]}
            return web.Response(body=orjson.dumps(reply), content_type="application/json")
        if calls:
            message["tool_calls"] = [{"index": at, **call} for at, call in enumerate(calls)]
        reply |= {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        events = b"data: " + orjson.dumps(reply) + b"\n\ndata: [DONE]\n\n"
        return web.Response(body=events, content_type="text/event-stream")


def _refusal(status: int, code: str, message: str) -> web.Response:
    error = {"message": message, "type": "invalid_request_error", "code": code}
    return web.json_response({"error": error}, status=status)
