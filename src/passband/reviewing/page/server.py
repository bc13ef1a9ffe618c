"""The page's requests. It is plain forms and links; a small script adds the keys."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, PackageLoader, StrictUndefined
from yarl import URL

from passband.errors import PassbandError
from passband.estimating import label
from passband.pools.images import is_stored, urls_in
from passband.records.reviews import FINDINGS
from passband.reviewing import wording
from passband.reviewing.page.guard import add_headers, guard
from passband.reviewing.page.markup import first_words, formula, rich
from passband.reviewing.page.state import PageState
from passband.reviewing.queue import Item
from passband.triage.suspicion import majority
from passband.types import as_messages, text_of

_ASSETS = {"review.css": "text/css", "review.js": "text/javascript"}


@contextmanager
def serving(state: PageState, port: int = 0) -> Iterator[str]:
    """Serve on loopback for the length of the block, which is given the page's address."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise PassbandError(
            f"Cannot listen on port {port}: {error}. Choose another --port, or leave it out."
        ) from None
    token, loop = secrets.token_urlsafe(16), asyncio.new_event_loop()
    runner = web.AppRunner(_Page(state).application(token), access_log=None, shutdown_timeout=1)
    thread = threading.Thread(target=loop.run_forever, name="passband-page")
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _link(path: str = "./", **query: Any) -> str:
    return str(URL(path).with_query({name: value for name, value in query.items() if value is not None}))


class _Page:
    def __init__(self, state: PageState) -> None:
        self._state = state
        self._templates = Environment(
            loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined,
            trim_blocks=True, lstrip_blocks=True,
        )  # fmt: skip
        self._templates.filters.update(
            rich=rich,
            line=first_words,
            formula=formula,
            majority=majority,
            messages=as_messages,
            words=text_of,
            images=urls_in,
        )
        self._templates.tests["stored"] = is_stored
        self._templates.globals.update(
            link=_link, label=label, wording=wording, findings=FINDINGS, state=state
        )

    def application(self, token: str) -> web.Application:
        app = web.Application(middlewares=[guard(token), self._fresh])
        app.on_response_prepare.append(add_headers)
        pages: dict[str, Callable[..., Any]] = {
            "": self._show,
            "evidence": self._evidence,
            "rollouts": self._rollouts,
            "image": self._image,
        }
        actions: dict[str, Callable[..., Any]] = {
            "verdict": self._verdict,
            "undo": self._undo,
            "more": self._more,
        }
        app.add_routes(web.get(f"/{token}/{path}", handler) for path, handler in pages.items())
        app.add_routes(web.post(f"/{token}/{path}", handler) for path, handler in actions.items())
        app.add_routes(web.get(f"/{token}/{name}", _asset) for name in _ASSETS)
        return app

    @web.middleware
    async def _fresh(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            # The body is read first, so that no other request runs between the refresh and the handler.
            await request.post()
            self._state.refresh()
            return await handler(request)
        except PassbandError as error:
            return web.Response(status=409, text=f"{error}\n\nGo back, and reload the page.")

    async def _show(self, request: web.Request) -> web.Response:
        view, query = self._view(request.query), request.query
        item = self._state.find(query["id"]) if "id" in query else None
        item = item or self._state.next(view)
        return self._whole(view, item, undone="undone" in query)

    async def _evidence(self, request: web.Request) -> web.Response:
        return self._render("evidence.html", item=self._item(request.query))

    async def _image(self, request: web.Request) -> web.Response:
        if not is_stored(name := request.query.get("name", "")):
            raise web.HTTPNotFound(text="There is no such image.")
        body = self._state.desk.folder.images.read(name)
        return web.Response(body=body, content_type=f"image/{name.rpartition('.')[2]}")

    async def _rollouts(self, request: web.Request) -> web.Response:
        item, queue = self._item(request.query), self._state.desk.queue
        group = next((g for g in item.groups if request.query.get("sample", "") in map(str, g.samples)), None)
        if group is None:
            raise web.HTTPNotFound(text="There is no such rollout.")
        samples = sorted(group.samples)
        at = samples.index(int(request.query["sample"]))
        rollout = queue.rollout(item, samples[at])
        messages = [*rollout.episode.opening, *(rollout.messages or ())] if rollout.episode else []
        transcript = [(message["role"], text_of(message)) for message in messages]
        return self._render(
            "rollout.html", item=item, samples=samples, at=at, rollout=rollout, transcript=transcript
        )

    async def _verdict(self, request: web.Request) -> web.Response:
        form = {name: str(value) for name, value in (await request.post()).items()}
        view, item, desk = self._view(form), self._item(form), self._state.desk
        finding = next((finding for finding in FINDINGS if finding == form.get("verdict")), None)
        if finding is None:
            raise web.HTTPBadRequest(text=f"The verdict must be one of {', '.join(FINDINGS)}.")
        try:
            if form.get("shown") != self._state.shown(item):
                raise PassbandError(
                    "A build has changed this problem or its reference meanwhile. Look at it again."
                )
            gold = form.get("gold", "") if finding == "wrong_gold" else ""
            review = desk.verdict(item, finding, gold, form.get("note", ""), form.get("reviewer", ""))
            desk.save([review])
        except PassbandError as error:
            return self._whole(view, item, error=str(error), typed=form, status=422)
        desk.reviewer = review.reviewer
        following = self._state.next(view, after=item)
        raise web.HTTPSeeOther(_link(view=view, id=following and following.id))

    async def _undo(self, request: web.Request) -> web.Response:
        form, desk = await request.post(), self._state.desk
        review = next((r for r in desk.store.standing() if r.serial == form.get("serial")), None)
        if review:
            desk.undo(review)
        raise web.HTTPSeeOther(_link(view=self._view(form), id=review and review.id, undone=review and 1))

    async def _more(self, request: web.Request) -> web.Response:
        view = self._view(await request.post())
        self._state.extend(view)
        raise web.HTTPSeeOther(_link(view=view))

    def _view(self, values: Any) -> str:
        view = values.get("view")
        return str(view) if view in self._state.views else self._state.first_view

    def _item(self, values: Any) -> Item:
        item = self._state.find(values.get("id", ""))
        if item is None:
            raise web.HTTPNotFound(text="This build has no such prompt. Go back, and reload the page.")
        return item

    def _whole(
        self,
        view: str,
        item: Item | None,
        *,
        error: str = "",
        typed: Any = None,
        undone: bool = False,
        status: int = 200,
    ) -> web.Response:
        self._state.look_ahead(view, item)
        return self._render(
            "page.html", status, view=view, item=item, error=error, typed=typed or {}, undone=undone
        )

    def _render(self, name: str, status: int = 200, **values: Any) -> web.Response:
        text = self._templates.get_template(name).render(desk=self._state.desk, **values)
        return web.Response(status=status, text=text, content_type="text/html")


async def _asset(request: web.Request) -> web.Response:
    name = request.url.name
    return web.Response(
        text=(files(__package__) / "assets" / name).read_text("utf-8"), content_type=_ASSETS[name]
    )
