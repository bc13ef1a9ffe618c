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

Cause = Literal["unreachable", "dropped", "hung", "busy", "rejected", "failed", "unsound"]

LONGEST_RETRY_AFTER = 120.0
"""Seconds of a `Retry-After` header that are honoured at most. A judgement."""
OUTAGES_PER_RATE_LIMIT = 5
"""A rate limit is waited for this many times longer than an outage: by default, over two of its one-minute windows."""

# Hosted services and gateways differ in the status that they give these, so their words decide.
_RATE_LIMIT = re.compile(
    r"rate[ _-]?limit|per[ _-]?min|\b[rt]pm\b|(retry|try again) in [\d.]+ ?m?s|please wait", re.IGNORECASE
)
_NO_QUOTA = re.compile(
    r"insufficient[ _](quota|credits|balance|funds)|(exceeded|exhausted)\b.{0,30}\b(quota|credits)"
    r"|quota\b.{0,20}\b(exceeded|exhausted)|credit balance|billing[ _]hard[ _]limit",
    re.IGNORECASE,
)
_DAILY_LIMIT = re.compile(r"per[ _-]?(day|month)", re.IGNORECASE)
_OVERLOAD = re.compile(
    r"\bqueue|overloaded|timed out|try again later"
    r"|Context size has been exceeded",  # llama-server's slots share one full cache.
    re.IGNORECASE,
)


class Fault(Exception):
    """A request gave no rollout. `rejected` means that the server found fault with the request itself.

    `unsound` means that it answers, but not as the policy did.
    """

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
        self._chats, self._completions = base / "chat/completions", base / "completions"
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

    async def post(self, url: str, body: dict[str, Any]) -> Any:
        return await self._exchange("POST", url, data=orjson.dumps(body), timeout=self._page_timeout)

    async def complete(self, body: dict[str, Any]) -> Any:
        url = self._chats if "messages" in body else self._completions
        return await self._exchange("POST", url, data=orjson.dumps(body))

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
        status, wait = response.status, response.headers.get("Retry-After", "")
        if status != 200:
            raise self._fault(status, raw, wait)
        try:
            answer = orjson.loads(raw)
        except orjson.JSONDecodeError:
            raise Fault("failed", "the answer is not JSON", status) from None
        if said := _error_within(answer):
            code = str(said.get("code")) if isinstance(said, dict) else ""
            status = int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else status
            raise self._fault(status, orjson.dumps({"error": said}), wait)
        return answer

    def _fault(self, status: int, raw: bytes, wait: str) -> Exception:
        text = _error_text(raw)
        message, everything = f"HTTP {status}: {self._quote(text)}", raw[:4000].decode(errors="replace")
        spent = _NO_QUOTA.search(everything) and not _RATE_LIMIT.search(everything)
        if status == 402 or spent or (status == 429 and _DAILY_LIMIT.search(text)):
            return PassbandError(
                f"The account's quota at {self.url} is used up ({message}). Add credit or wait until it is "
                "renewed, then run the same command to resume."
            )
        if status in (200, 400, 403) and _RATE_LIMIT.search(text):
            status = 429
        cause: Cause = "rejected" if 300 <= status < 500 and status not in (408, 409) else "failed"
        if status in (429, 503, 529) or (status in (200, 400, 500) and _OVERLOAD.search(text)):
            cause = "busy"
        return Fault(cause, message, status, _retry_after(wait))

    def _quote(self, text: str) -> str:
        if self._key:
            text = re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", "[key]", text)
        return printable(text)


def backoff(settings: Serving, failures: int, fault: Fault | None = None) -> float:
    """Seconds to wait. The default eight retries take about a third of the time allowed for an outage."""
    seconds = settings.outage_timeout * min(2 ** min(failures, 8) / 300, 0.1) * random.uniform(0.5, 1)
    return max(seconds, fault.retry_after if fault else 0.0)


def longest_wait(settings: Serving, fault: Fault) -> float:
    """Seconds for which a server that keeps failing in this way is waited for."""
    return settings.outage_timeout * (OUTAGES_PER_RATE_LIMIT if fault.status == 429 else 1)


def rate_limited(url: str, fault: Fault) -> str:
    return (
        f"{url} keeps refusing requests as over its rate limit ({fault}). Lower --concurrency or --max-tokens, "
        "or have the limit raised, then run the same command to resume."
    )


def printable(text: str) -> str:
    """A server's words as one short line that cannot steer a terminal."""
    return "".join(filter(str.isprintable, " ".join(text[:2000].split())))[:400]


def _error_within(answer: Any) -> Any:
    """A gateway that has already sent its 200 reports a failure in the body, or in a choice."""
    match answer:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]}:
            return error
    return None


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
