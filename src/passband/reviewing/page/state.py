"""What the page shows: the lists to work through, kept current as builds and other reviewers come and go."""

import secrets
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

from passband.estimating import SampleEstimate, draws_of, estimate, findings_of
from passband.records import provenance
from passband.records.reviews import Review, text_key
from passband.reviewing.desk import DEFAULT_SAMPLE_SIZE, Desk
from passband.reviewing.page.background_top_ups import BackgroundTopUps
from passband.reviewing.page.claims import Claim, claims_in
from passband.reviewing.page.reviewers import Reviewer
from passband.reviewing.queue import Item
from passband.reviewing.top_ups import TopUps, is_short
from passband.types import Bucket

QUEUE = "queue"
_SAMPLED: dict[str, Bucket] = {"never_solved": "never_solved", "prompts": "prompts"}
_TOPPED_UP_AHEAD = 8
_PROMPTS_LISTED = 14


class Visit(NamedTuple):
    """One loading of the page."""

    key: str
    item: Item | None
    company: list[str]
    """The other reviewers who have this prompt open."""
    taken: set[str]
    """The prompts that other reviewers have open."""


class PageState:
    """Use it in a `with` block, inside the desk's. Without `top_up`, no rollout is drawn."""

    def __init__(
        self, desk: Desk, *, view: str | None = None, top_up: bool = True, endpoint: Sequence[str] = ()
    ) -> None:
        self.desk, self.first_view = desk, view or QUEUE
        self._top_up, self._endpoint = top_up, endpoint
        self._topped: SimpleQueue[list[str]] = SimpleQueue()
        self._open = ExitStack()
        self._reviewers: dict[str, Reviewer] = {}

    def __enter__(self) -> Self:
        self._load()
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.close()
        with claims_in(self.desk.store.path.parent) as claims:
            for key in self._reviewers:
                claims.pop(key, None)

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

    def reviewer(self, key: str | None) -> Reviewer:
        """The one whose browser has this key, or else a new one."""
        if key not in self._reviewers:
            key = (new := Reviewer()).key
            self._reviewers[key] = new
        return self._reviewers[key]

    def visit(
        self, reviewer: Reviewer, view: str, item: Item | None, *, after: Item | None = None, key: str = ""
    ) -> Visit:
        """Claim this prompt, or else the next that needs a verdict and that nobody has open.

        `key` renews an earlier visit, which stays on its prompt.
        """
        with claims_in(self.desk.store.path.parent) as claims:
            others = [claim for held_by, claim in claims.items() if held_by != reviewer.key]
            taken = {claim.id for claim in others if claim.id is not None}
            if not reviewer.name:
                names = {claim.name for claim in others} | {
                    r.name for r in self._reviewers.values() if r.saved
                }
                reviewer.offer_name(self.desk.reviewer, is_named=self.desk.is_named, taken=names)
            if item is None and not key:
                self.desk.refresh()  # A prompt that was given up a moment ago has its verdict by now.
                item = self._next(view, after, taken)
            # A renewal may arrive after its page was left.
            held = claims.get(reviewer.key)
            if not key or (held.visit == key if held else key != reviewer.left):
                key = key or secrets.token_urlsafe(8)
                claims[reviewer.key] = Claim(item.id if item else None, reviewer.name, key)
        return Visit(key, item, [claim.name for claim in others if item and claim.id == item.id], taken)

    def leave(self, reviewer: Reviewer, visit: str) -> None:
        reviewer.left = visit
        with claims_in(self.desk.store.path.parent) as claims:
            if reviewer.key in claims and claims[reviewer.key].visit == visit:
                del claims[reviewer.key]

    def last(self, reviewer: Reviewer) -> Review | None:
        """The verdict that their undo key takes back."""
        return reviewer.newest(reversed(self.desk.store.standing()))

    def beside(self, view: str, item: Item, step: int, taken: Collection[str] = ()) -> Item | None:
        """The nearest prompt before or after this one that is not `taken`."""
        items, at = self.views[view], self._places[view].get(item.id, -1) + step
        while 0 <= at < len(items) and items[at].id in taken:
            at += step
        return items[at] if 0 <= at < len(items) else None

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

    def _next(self, view: str, after: Item | None, taken: Collection[str]) -> Item | None:
        """It goes round to the prompts that were skipped."""
        items, start = self.views[view], self._places[view].get(after.id, -1) + 1 if after else 0
        rotated = (items[(start + step) % len(items)] for step in range(len(items)))
        return next(
            (item for item in rotated if item.id not in taken and not self.desk.reviews_of(item)), None
        )

    def _load(self) -> None:
        self._built = self._stamp()
        self.views: dict[str, list[Item]] = {}
        self._places: dict[str, dict[str, int]] = {}
        self._set(QUEUE, ranked := self.desk.queue.ranked())
        by_domain: dict[str, list[Item]] = {}
        for item in ranked:
            by_domain.setdefault(item.domain, []).append(item)
        self.domains = {f"domain:{name}": name for name in sorted(by_domain) if len(by_domain) > 1}
        """By view, each domain's part of the queue, where there are several."""
        for view, name in self.domains.items():
            self._set(view, by_domain[name])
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
