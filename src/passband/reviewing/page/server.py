"""The page's requests. It is plain forms and links; a small script adds the keys."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from aiohttp.typedefs import Handler

from passband.errors import PassbandError
from passband.pools.images import is_stored
from passband.records.reviews import FINDINGS, Review
from passband.reviewing.page.guard import add_headers, guard
from passband.reviewing.page.reviewers import Reviewer
from passband.reviewing.page.state import PageState
from passband.reviewing.page.templates import LONGEST_SHOWN, link, templates
from passband.reviewing.page.transcripts import turns_of
from passband.reviewing.queue import Item
from passband.types import as_messages

_ASSETS = {"review.css": "text/css", "markup.css": "text/css", "review.js": "text/javascript"}
_LARGEST_FORM = 16 * LONGEST_SHOWN
"""Bytes. A form spends up to 12 on a character."""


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
    runner = web.AppRunner(_Handlers(state).application(token), access_log=None, shutdown_timeout=1)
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


class _Handlers:
    def __init__(self, state: PageState) -> None:
        self._state, self._templates = state, templates()

    def application(self, token: str) -> web.Application:
        app = web.Application(middlewares=[guard(token), self._fresh], client_max_size=_LARGEST_FORM)
        app.on_response_prepare.append(add_headers)
        pages: dict[str, Callable[..., Any]] = {
            "": self._show,
            "step": self._step,
            "rollouts": self._rollouts,
            "image": self._image,
        }
        actions: dict[str, Callable[..., Any]] = {
            "verdict": self._verdict,
            "undo": self._undo,
            "more": self._more,
            "pulse": self._pulse,
            "leave": self._leave,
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
        query = request.query
        item = self._state.find(query["id"]) if "id" in query else None
        given = self._state.desk.store.of(Review) if item and "undone" in query else []
        undone = next((review for review in given if review.serial == query["undone"]), None)
        typed = {"note": undone.note} if undone else {}
        if undone and undone.verdict == "wrong_gold":
            typed["gold"] = undone.corrected_gold or ""
        return self._whole(
            request, self._reviewer(request), self._view(query), item, typed, undone=bool(undone)
        )

    async def _step(self, request: web.Request) -> web.Response:
        """Which prompts the others have open may have changed since the link was drawn."""
        view, item, state = self._view(request.query), self._item(request.query), self._state
        step = -1 if "back" in request.query else 1
        taken = state.visit(self._reviewer(request), view, item).taken
        target = state.beside(view, item, step, taken) or state.beside(view, item, step) or item
        raise web.HTTPSeeOther(link(view=view, id=target.id))

    async def _pulse(self, request: web.Request) -> web.Response:
        form, state = await _form(request), self._state
        view, item = self._view(form), state.find(form.get("id", ""))
        visit = state.visit(self._reviewer(request), view, item, key=form.get("visit") or "unknown")
        state.look_ahead(view, item)
        reviews = state.desk.reviews_of(item) if item else []
        arrived = [review for review in reviews if review.serial not in form.get("seen", "").split()]
        return self._render("pulse.html", item=item, company=visit.company, arrived=arrived)

    async def _leave(self, request: web.Request) -> web.Response:
        self._state.leave(self._reviewer(request), (await _form(request)).get("visit", ""))
        return web.Response(status=204)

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
        prompt = queue.prompt(item)
        return self._render(
            "rollout.html", item=item, group=group, samples=samples, at=at, rollout=rollout,
            stored=next(each for each in queue.samples(item, prompt) if each.sample == samples[at]),
            turns=turns_of(rollout, thinking=bool(queue.folder.provenance.recipe.thinking)),
            own_opening=rollout.episode and rollout.episode.opening != as_messages(prompt.prompt),
        )  # fmt: skip

    async def _verdict(self, request: web.Request) -> web.Response:
        form, reviewer = await _form(request), self._reviewer(request)
        view, item, desk = self._view(form), self._item(form), self._state.desk
        finding = next((finding for finding in FINDINGS if finding == form.get("verdict")), None)
        if finding is None:
            raise web.HTTPBadRequest(text=f"The verdict must be one of {', '.join(FINDINGS)}.")
        reviewer.rename(form.get("reviewer", ""))
        try:
            if form.get("shown") != self._state.shown(item):
                raise PassbandError(
                    "A build has changed this problem or its reference meanwhile. Look at it again."
                )
            gold = form.get("gold", "") if finding == "wrong_gold" else ""
            review = desk.verdict(item, finding, gold, form.get("note", ""), reviewer.name)
            desk.save([review], seen=form.get("seen", "").split())
        except PassbandError as error:
            return self._whole(request, reviewer, view, item, form, error=str(error))
        reviewer.saved.add(review.serial)
        following = self._state.visit(reviewer, view, None, after=item).item
        raise web.HTTPSeeOther(link(view=view, id=following and following.id))

    async def _undo(self, request: web.Request) -> web.Response:
        form, desk, reviewer = await _form(request), self._state.desk, self._reviewer(request)
        review = next((r for r in desk.store.standing() if r.serial == form.get("serial")), None)
        if review and not reviewer.may_withdraw(review):
            raise PassbandError(f"That verdict is {review.reviewer}'s. To overrule it, give your own.")
        if review:
            desk.undo(review, reviewer.name)
        raise web.HTTPSeeOther(
            link(view=self._view(form), id=review and review.id, undone=review and review.serial)
        )

    async def _more(self, request: web.Request) -> web.Response:
        view = self._view(await request.post())
        self._state.extend(view)
        raise web.HTTPSeeOther(link(view=view))

    def _reviewer(self, request: web.Request) -> Reviewer:
        reviewer = self._state.reviewer(request.cookies.get("reviewer"))
        reviewer.rename(unquote(request.cookies.get("name", "")))
        return reviewer

    def _view(self, values: Any) -> str:
        view = values.get("view")
        return str(view) if view in self._state.views else self._state.first_view

    def _item(self, values: Any) -> Item:
        item = self._state.find(values.get("id", ""))
        if item is None:
            raise web.HTTPNotFound(text="This build has no such prompt. Go back, and reload the page.")
        return item

    def _whole(
        self, request: web.Request, reviewer: Reviewer, view: str, item: Item | None, typed: dict[str, str], *,
        error: str = "", undone: bool = False,
    ) -> web.Response:  # fmt: skip
        """`typed` is what goes back into the form: that of a verdict which was refused, or undone."""
        visit = self._state.visit(reviewer, view, item)
        self._state.look_ahead(view, visit.item)
        response = self._render(
            "page.html", 422 if error else 200, view=view, visit=visit, item=visit.item, reviewer=reviewer,
            company=visit.company, arrived=[], error=error, typed=typed, undone=undone,
        )  # fmt: skip
        # It only tells browsers apart. The path holds the token, which keeps it from this machine's other ports.
        home = request.path.rpartition("/")[0]
        response.set_cookie("reviewer", reviewer.key, path=home, httponly=True, samesite="Lax")
        return response

    def _render(self, name: str, status: int = 200, **values: Any) -> web.Response:
        text = self._templates.get_template(name).render(state=self._state, desk=self._state.desk, **values)
        return web.Response(status=status, text=text, content_type="text/html")


async def _form(request: web.Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.post()).items()}


async def _asset(request: web.Request) -> web.Response:
    name = request.url.name
    return web.Response(
        text=(files(__package__) / "assets" / name).read_text("utf-8"), content_type=_ASSETS[name]
    )
