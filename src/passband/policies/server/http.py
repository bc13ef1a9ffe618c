"""Talking to one server, and naming the ways in which that fails."""

import os
import random
import re
import time
import urllib.request
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal

import aiohttp
import orjson
from yarl import URL

from passband.errors import PassbandError
from passband.recipe.policy import Serving, is_loopback

Cause = Literal["unreachable", "dropped", "hung", "busy", "rejected", "failed"]

LONGEST_RETRY_AFTER = 120.0
"""Seconds of a `Retry-After` header that are honoured at most. A judgement."""


class Fault(Exception):
    """A request gave no rollout. `rejected` means that the server found fault with the request itself."""

    def __init__(self, cause: Cause, message: str, status: int = 0, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.cause, self.status, self.retry_after = cause, status, retry_after


class Client:
    """JSON over HTTP. It alone holds the API key, and removes it from whatever the server says."""

    def __init__(self, url: str, settings: Serving) -> None:
        self.url = url
        self.key_variable = settings.api_key_env
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not re.fullmatch(r"[ -~]*", self._key):
            raise PassbandError(f"{settings.api_key_env} holds characters that no API key has. Set it again.")
        # A stand-in key such as "EMPTY" is no secret, and may be an honest part of a completion.
        self._secret = self._key.encode() if len(self._key) >= 16 else None
        base = URL(url)
        self.on_this_machine = is_loopback(url)
        direct = self.on_this_machine or urllib.request.proxy_bypass(base.host or "")
        self._completions = base / ("chat/completions" if settings.api == "chat" else "completions")
        self._page_timeout = aiohttp.ClientTimeout(total=min(10.0, settings.request_timeout))
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # uvicorn hangs up after 5 s
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=None if direct else urllib.request.getproxies().get(base.scheme),
        )

    async def get(self, url: str) -> Any:
        return await self._exchange("GET", url, timeout=self._page_timeout)

    async def complete(self, body: dict[str, Any]) -> Any:
        return await self._exchange("POST", self._completions, data=orjson.dumps(body))

    async def close(self) -> None:
        await self._session.close()

    async def _exchange(self, method: str, url: str | URL, **options: Any) -> Any:
        try:
            async with self._session.request(method, url, allow_redirects=False, **options) as response:
                raw = await response.read()
        except aiohttp.ClientConnectorError as error:
            reason = (
                "connection refused" if isinstance(error.os_error, ConnectionRefusedError) else str(error)
            )
            raise Fault("unreachable", self._quote(reason)) from None
        except TimeoutError:
            raise Fault("hung", "no answer") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Fault("dropped", f"the connection broke ({type(error).__name__})") from None
        if self._secret:
            raw = raw.replace(self._secret, b"[key]")
        status = response.status
        if status != 200:
            cause: Cause = "busy" if status in (429, 503, 529) else "failed"
            if 300 <= status < 500 and status not in (408, 409, 429):
                cause = "rejected"
            message = f"HTTP {status}: {self._quote(_error_text(raw))}"
            raise Fault(cause, message, status, _retry_after(response.headers.get("Retry-After", "")))
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            raise Fault("failed", "the answer is not JSON", status) from None

    def _quote(self, text: str) -> str:
        if self._key:
            text = re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", "[key]", text)
        return printable(text)


def backoff(settings: Serving, failures: int, fault: Fault | None = None) -> float:
    """Seconds to wait. The default eight retries take about a third of the time allowed for an outage."""
    seconds = settings.outage_timeout * min(2 ** min(failures, 8) / 300, 0.1) * random.uniform(0.5, 1)
    return max(seconds, fault.retry_after if fault else 0.0)


def printable(text: str) -> str:
    """A server's words as one short line that cannot steer a terminal."""
    return "".join(filter(str.isprintable, " ".join(text[:2000].split())))[:400]


def _error_text(raw: bytes) -> str:
    try:
        said = orjson.loads(raw)
    except orjson.JSONDecodeError:
        return raw.decode(errors="replace")
    for key in ("error", "detail", "message"):
        if isinstance(said, dict) and key in said:
            said = said[key]
    if isinstance(said, list):  # FastAPI's list of mistakes, each of which may quote the whole request
        said = [(item.get("loc"), item.get("msg")) for item in said if isinstance(item, dict)]
    return str(said)


def _retry_after(header: str) -> float:
    if re.fullmatch(r"\d+(\.\d+)?", header):
        seconds = float(header)
    else:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else 0.0
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)
