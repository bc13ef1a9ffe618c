"""The people at the page. Each browser is one, whatever address or login it shares with others."""

import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import count

from passband.records.reviews import Review


@dataclass
class Reviewer:
    key: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    """The browser's cookie."""
    name: str = ""
    is_named: bool = False
    """Whether a person chose the name. A login may be shared, so it does not show whose a verdict is."""
    namesake: str = ""
    """The default name, if someone else already had it."""
    left: str = ""
    """The visit that they last left."""
    saved: set[str] = field(default_factory=set)
    """The serials of the verdicts that were given in this browser."""

    def offer_name(self, default: str, *, is_named: bool, taken: Collection[str]) -> None:
        names = (f"{default} ({number})" if number > 1 else default for number in count(1))
        self.name = next(name for name in names if name not in taken)
        self.is_named, self.namesake = (is_named, "") if self.name == default else (False, default)

    def rename(self, name: str) -> None:
        if (name := name.strip()) and name != self.name:
            self.name, self.is_named, self.namesake = name, True, ""

    def newest(self, reviews: Iterable[Review]) -> Review | None:
        """The first of these that is surely theirs, so that the undo key may take it back unseen."""
        theirs = (r for r in reviews if r.serial in self.saved or (self.is_named and r.reviewer == self.name))
        return next(theirs, None)

    def may_withdraw(self, review: Review) -> bool:
        return review.serial in self.saved or review.reviewer == self.name
