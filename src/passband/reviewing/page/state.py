"""What the page shows: the lists to work through, kept current as builds and other reviewers come and go."""

from collections.abc import Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any, Self

from passband.estimating import SampleEstimate, draws_of, estimate, findings_of
from passband.records import provenance
from passband.records.reviews import text_key
from passband.reviewing.desk import DEFAULT_SAMPLE_SIZE, Desk
from passband.reviewing.page.background_top_ups import BackgroundTopUps
from passband.reviewing.queue import Item
from passband.reviewing.top_ups import TopUps, is_short
from passband.types import Bucket

QUEUE = "queue"
_SAMPLED: dict[str, Bucket] = {"never_solved": "never_solved", "prompts": "prompts"}
_TOPPED_UP_AHEAD = 8
_PROMPTS_LISTED = 14


class PageState:
    """Use it in a `with` block, inside the desk's. Without `top_up`, no rollout is drawn."""

    def __init__(
        self, desk: Desk, *, view: str | None = None, top_up: bool = True, endpoint: Sequence[str] = ()
    ) -> None:
        self.desk, self.first_view = desk, view or QUEUE
        self._top_up, self._endpoint = top_up, endpoint
        self._topped: SimpleQueue[list[str]] = SimpleQueue()
        self._open = ExitStack()

    def __enter__(self) -> Self:
        self._load()
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.close()

    def refresh(self) -> None:
        if self._stamp() != self._built:
            self._open.close()
            self.desk.reopen()
            self._load()
        self.desk.refresh()
        while not self._topped.empty():
            ids = self._topped.get()
            self.desk.queue.reassess(self.desk.queue.fetch(ids))
            self.top_ups.busy.difference_update(ids)

    def find(self, id: str) -> Item | None:
        return next(iter(self.desk.queue.fetch([id])), None)

    def shown(self, item: Item) -> str:
        """Changes with what a verdict would be about."""
        prompt = self.desk.queue.prompt(item)
        return text_key(f"{prompt.text}\0{prompt.gold}")

    def next(self, view: str, after: Item | None = None) -> Item | None:
        """The next prompt without a verdict, going round to those that were skipped."""
        items, start = self.views[view], self._places[view].get(after.id, -1) + 1 if after else 0
        rotated = (items[(start + step) % len(items)] for step in range(len(items)))
        return next((item for item in rotated if not self.desk.reviews_of(item)), None)

    def beside(self, view: str, item: Item, step: int) -> Item | None:
        at = self._places[view].get(item.id, -1) + step
        return self.views[view][at] if 0 <= at < len(self.views[view]) else None

    def window(self, view: str, item: Item | None) -> list[tuple[int, Item]]:
        """The part of a list around this prompt, numbered from 1."""
        items, at = self.views[view], self._places[view].get(item.id, 0) if item else 0
        start = max(0, min(at - _PROMPTS_LISTED // 3, len(items) - _PROMPTS_LISTED))
        return list(enumerate(items[start : start + _PROMPTS_LISTED], start + 1))

    def done(self, view: str) -> int:
        reviewed = (self.desk.queue.items[id] for id in self.desk.reviews if id in self._places[view])
        return sum(bool(self.desk.reviews_of(item)) for item in reviewed)

    def estimate(self, view: str) -> SampleEstimate | None:
        draw = draws_of(self.desk.store, self.desk.folder).get(_SAMPLED[view]) if view in _SAMPLED else None
        return estimate(draw, findings_of(draw, self.desk.reviews)) if draw else None

    def extend(self, view: str) -> None:
        if found := self.estimate(view):
            self._set(view, self.desk.sample(found.bucket, found.drawn + DEFAULT_SAMPLE_SIZE))

    def look_ahead(self, view: str, item: Item | None) -> None:
        """Have this prompt topped up, and the next few in time for their turn."""
        if item is not None:
            at = self._places[view].get(item.id, -1) + 1
            for items in [item], self.views[view][at : at + _TOPPED_UP_AHEAD]:
                short = [item for item in items if is_short(item) and not self.desk.reviews_of(item)]
                self.top_ups.want(list(map(self.desk.queue.prompt, short)))

    def _load(self) -> None:
        self._built = self._stamp()
        self.views: dict[str, list[Item]] = {}
        self._places: dict[str, dict[str, int]] = {}
        self._set(QUEUE, self.desk.queue.ranked())
        for view, bucket in _SAMPLED.items():
            if items := self.desk.sample(bucket):
                self._set(view, items)
        if self.first_view not in self.views:
            self.first_view = QUEUE
        self.top_ups = BackgroundTopUps(
            TopUps(self.desk, endpoint=self._endpoint) if self._top_up else None, self._topped.put
        )
        self._open.callback(self.top_ups.close)

    def _set(self, view: str, items: list[Item]) -> None:
        self.views[view], self._places[view] = items, {item.id: at for at, item in enumerate(items)}

    def _stamp(self) -> tuple[int, int]:
        status = (self.desk.folder.path / provenance.FILE).stat()
        return status.st_ino, status.st_mtime_ns
