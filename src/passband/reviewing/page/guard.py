"""Keeping other sites, and other users of the machine, out of the page."""

import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

# Any port, since a tunnel may forward another one. The name is what stops DNS rebinding.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; form-action 'self'; "
        "img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guard(token: str) -> Middleware:
    """The token is the first part of every path. A cookie would go to every other port of this machine too."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        origin = request.headers.get("Origin", f"http://{host}")
        foreign = (
            request.method != "GET" and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
        )
        if not _LOOPBACK.fullmatch(host) or origin != f"http://{host}" or foreign:
            raise web.HTTPForbidden(text="This page answers only its own requests, on this machine.")
        if not secrets.compare_digest(
            request.raw_path.split("/")[1].encode(errors="replace"), token.encode()
        ):
            raise web.HTTPForbidden(
                text="Open the whole address that `passband review` printed. It is new each time."
            )
        return await handler(request)

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
