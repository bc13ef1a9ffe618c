"""`review`: the prompts to look at, with their evidence."""

import os
from typing import Any, Unpack

from passband._support.logging import printed_notes
from passband.policies.base import Policy
from passband.pools import SourceLike
from passband.recipe.keywords import ReviewKeywords
from passband.recipe.signatures import takes
from passband.reviewing.desk import Desk
from passband.reviewing.opinions import ask_model
from passband.reviewing.queue import Item
from passband.reviewing.settings import Reviewing
from passband.reviewing.top_ups import DEFAULT_TOP_UPS, top_up_first


@takes(Reviewing)
def review(
    folder: str | os.PathLike[str],
    *,
    add: SourceLike = None,
    policy: Policy | None = None,
    environment: Any = None,
    progress: bool = True,
    **settings: Unpack[ReviewKeywords],
) -> list[dict[str, Any]]:
    """A build's review queue, most suspect first: the rows that `passband review --list` prints.

    `add` takes rows with an `id`, such as a selection, and queues those prompts. For top-ups, give the `policy`
    object or the `environment` that the build had, if it had one.
    """
    asked = Reviewing.of(**settings)
    desk = Desk(
        folder, verifier=asked.verifier, second_verifier=asked.second_verifier, environment=environment,
        environment_options=asked.environment_options,
    )  # fmt: skip
    with printed_notes(progress), desk:
        if add is not None:
            desk.add(add)
        return list(map(desk.describe, listed(desk, asked, policy)))


def listed(desk: Desk, asked: Reviewing, policy: Policy | None = None) -> list[Item]:
    """The queue or the sample, once its head has been topped up and shown to the stronger model."""
    adviser = asked.adviser()
    drawn = desk.sample(asked.sampled, asked.sample, redraw=asked.redraw) if asked.sampled else None

    def chosen() -> list[Item]:
        items = desk.queue.ranked() if drawn is None else drawn
        return [item for item in items if asked.reviewed or not desk.reviews_of(item)][: asked.limit]

    top_up_first(desk, chosen, asked.top_up, asked.endpoint, policy)
    if adviser:
        ask_model(desk, chosen()[: asked.limit or DEFAULT_TOP_UPS], adviser)
    return chosen()
