"""One reviewer's work on a build: the queue, the random samples and the verdicts."""

import getpass
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from typing import Any, Self

from passband._support.logging import log
from passband._support.wording import one_line
from passband.building.framing import framing_of
from passband.errors import PassbandError
from passband.estimating import BUCKET_NAMES, counted, draws_of, findings_of
from passband.pools import SourceLike, read_rows
from passband.recipe import Verifying
from passband.recipe.api_keys import judge_key_variable
from passband.records.folder import Folder
from passband.records.reviews import Draw, Finding, Review, Reviews, Undo, text_key
from passband.reviewing.checking import check_correction
from passband.reviewing.queue import Item, Queue
from passband.reviewing.sampling import frame_of, sample_order
from passband.reviewing.wording import said
from passband.types import Bucket, Prompt
from passband.verifiers import Judge

DEFAULT_SAMPLE_SIZE = 50
"""A judgement: it gives a share to within about 14 points, at 95% confidence."""

LONGEST_ENTRY = 32_000
"""Characters in a note or a name, and those that a correction may add: about what a spreadsheet's cell holds."""

_DRAWN_AHEAD = 1000


class Desk:
    """Gives verdicts on a build's prompts from Python. Use it in a `with` block.

    The builder's own verifier is code, so it runs only if `verifier` names it. `second_verifier` looks again at
    rejected rollouts. Likewise, episodes are topped up only if `environment` gives the build's. A taskset needs
    its `environment_options` too.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, reviewer: str | None = None, verifier: str | None = None,
        second_verifier: str | None = None, environment: Any = None,
        environment_options: Mapping[str, Any] | None = None,
    ) -> None:  # fmt: skip
        self.reviewer = reviewer or _user()
        self.is_named = bool(reviewer)
        """False where the name is only the login, which people may share."""
        self._path, self._allowed, self._second = path, verifier, second_verifier
        self.environment, self.environment_options = environment, environment_options
        self._open = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = stack.enter_context(Folder(self._path))
            self.store = Reviews(self.folder.path)
            self.judge = self._own_judge()
            second = Judge(Verifying.of(verifier=self._second)) if self._second else None
            for judge in filter(None, (self.judge, second)):
                stack.enter_context(judge)
            self.queue = Queue(self.folder, self.store, self.judge, second)
            stack.callback(self.queue.close)
            self._open = stack.pop_all()
        self._applied = {fix.id: fix for fix in self.folder.provenance.corrections}
        self.refresh()
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def reopen(self) -> None:
        """Take in a build that has finished meanwhile."""
        self._open.close()
        self.__enter__()

    def refresh(self) -> None:
        """Take in other reviewers' verdicts."""
        self.store.refresh()
        self.reviews = self.store.by_id()

    def reviews_of(self, item: Item) -> list[Review]:
        """The verdicts that hold for a prompt, newest first. The newest is the one that a build applies."""
        return [review for review in self.reviews.get(item.id, ()) if self._holds(review, item)]

    def is_about(self, review: Review, item: Item) -> bool:
        """Whether the prompt still has the text and the source's gold that were reviewed."""
        prompt = self.queue.prompt(item)
        return review.gold == self.source_gold(item) and (
            review.framing != self._framing(prompt) or review.text == text_key(prompt.prompt)
        )

    def source_gold(self, item: Item) -> str:
        """The gold before any correction."""
        return self._applied[item.id].gold if item.id in self._applied else self.queue.prompt(item).gold

    def describe(self, item: Item) -> dict[str, Any]:
        """A queued prompt with its evidence, as JSON values."""
        prompt, found, opinion = self.queue.prompt(item), item.suspicion, item.opinion
        reviews = self.reviews_of(item)
        optional = {
            "mean_reward": item.mean_reward,
            "suggested_gold": found.suggested_gold,
            "opinion": opinion and opinion.model_dump(include={"model", "answers", "label"}),
            "review": reviews
            and reviews[0].model_dump(include={"verdict", "corrected_gold", "note", "reviewer", "at"}),
        }
        return {
            "id": item.id,
            "suspect": found.suspect,
            "why": found.why,
            "doubt": round(found.doubt, 4),
            "bucket": item.bucket,
            "domain": item.domain,
            "successes": item.successes,
            "rollouts": item.rollouts,
            "answers": [
                {"answer": g.answer, "outcome": g.outcome, "reward": g.reward, "count": len(g)}
                | ({"reason": g.reason} if g.reason else {})
                for g in item.groups
            ],
            "gold": prompt.gold,
            **{name: value for name, value in optional.items() if value},
            "prompt": self.queue.question(prompt),
        }

    def add(self, source: SourceLike) -> int:
        """Queue the prompts that rows with an `id` name. Returns how many there are."""
        name = os.path.basename(source) if isinstance(source, str | os.PathLike) else "a list"  # noqa: PTH119
        ids = []
        for number, row in enumerate(read_rows(source), 1):
            if row.get("id") in (None, ""):
                raise PassbandError(f'{name}, row {number}, has no `id`. Give rows such as {{"id": "a1"}}.')
            ids.append(str(row["id"]))
        found = {item.id for item in self.queue.flag(dict.fromkeys(ids), name)}
        if unknown := [id for id in ids if id not in found]:
            problem = f"{len(unknown):,} ids of {name}, such as {unknown[0]!r}, name no prompt of this build."
            if not found:
                raise PassbandError(f"{problem} Review the build that the training run used.")
            log.warning(problem)
        return len(found)

    def verdict(
        self, item: Item, finding: Finding, corrected_gold: str = "", note: str = "", reviewer: str = ""
    ) -> Review:
        """Check a verdict on a prompt of `queue`, and return it for `save`."""
        prompt, applied = self.queue.prompt(item), self._applied.get(item.id)
        corrected_gold, note, reviewer = (
            text.replace("\r\n", "\n").strip() for text in (corrected_gold, note, reviewer)
        )
        if max(len(corrected_gold) - len(prompt.gold), len(note), len(reviewer)) > LONGEST_ENTRY:
            raise PassbandError(f"An entry is longer than {LONGEST_ENTRY:,} characters. Shorten it.")
        if corrected_gold:
            if finding != "wrong_gold":
                raise PassbandError(
                    "A correction goes only with “wrong reference”. Change the verdict, or clear it."
                )
            # A correction that a build has applied may be given again, as to add a note.
            if not applied or corrected_gold != applied.corrected_gold:
                self._check(item, corrected_gold)
        elif finding != "wrong_gold" and applied and applied.corrected_gold:
            # The reviewer was shown the corrected gold, so it stays.
            corrected_gold = applied.corrected_gold
        return Review(
            id=item.id, verdict=finding, gold=self.source_gold(item),
            corrected_gold=corrected_gold or None, note=note, reviewer=reviewer or self.reviewer,
            text=text_key(prompt.prompt), framing=self._framing(prompt), judge=item.judge,
            conflict=item.suspicion.suspect == "conflicting_gold" or any(r.conflict for r in self.reviews_of(item)),
        )  # fmt: skip

    def save(self, reviews: Iterable[Review], *, seen: Collection[str] | None = None) -> None:
        """Save all these verdicts or none. Each that overrules another reviewer is named in a warning.

        `seen` has the serials of the verdicts that the reviewer was shown. Then no other may be overruled.
        """
        reviews, overruled = list(reviews), []

        def check() -> None:
            self.refresh()
            items = {
                item.id: item for item in self.queue.fetch([r.id for r in reviews if r.id in self.reviews])
            }
            for review in reviews:
                for held in self.reviews_of(items[review.id])[:1] if review.id in items else ():
                    if held.agrees_with(review):
                        continue
                    theirs = (
                        f"{one_line(held.reviewer, 40)}'s verdict, “{said(held, items[review.id].bucket)}”"
                    )
                    if seen is not None and held.serial not in seen:
                        raise PassbandError(
                            f"This problem got {theirs}, while you had it open. To replace it, give yours again."
                        )
                    if seen is None and not (self.is_named and held.reviewer == review.reviewer):
                        overruled.append(f"{one_line(review.id, 60)}: the new verdict replaces {theirs}.")

        self.store.add(reviews, check)
        self.refresh()
        for line in overruled:
            log.warning(line)

    def last(self) -> Review | None:
        """This reviewer's newest standing verdict."""
        return next((r for r in reversed(self.store.standing()) if r.reviewer == self.reviewer), None)

    def undo(self, review: Review, reviewer: str = "") -> None:
        """Withdraw a verdict. An earlier one on the same prompt then holds again."""
        self.store.add([Undo(undoes=review.serial, reviewer=reviewer or self.reviewer)])
        self.refresh()

    def sample(
        self, bucket: Bucket = "never_solved", size: int | None = None, *, redraw: bool = False
    ) -> list[Item]:
        """A bucket's random sample, in the order to review it. A larger `size` continues the same sample."""
        draw = draws_of(self.store, self.folder).get(bucket)
        if draw is None or redraw or self._outdated(draw):
            draw = self._draw(bucket, size or DEFAULT_SAMPLE_SIZE)
            if draw.ids:
                self.store.add([draw])
        elif size and (size := min(size, sum(draw.population.values()))) != draw.size:
            if size > len(draw.ids):
                raise PassbandError(
                    f"This sample can grow to {len(draw.ids):,}. For a larger one, add --redraw."
                )
            draw = Draw(**draw.model_dump(exclude={"serial", "at", "size"}), size=size)
            self.store.add([draw])
        return self.queue.fetch(draw.ids[: draw.size])

    def _outdated(self, draw: Draw) -> bool:
        """Once a sample gives an estimate it outlives rebuilds, which take its findings out of the bucket."""
        if draw.built == self.folder.provenance.finished.value:
            return False
        same = draw.frame == frame_of(row["id"] for row in self.folder.rows(draw.bucket))
        return not same and not counted(findings_of(draw, self.reviews), draw.size)

    def _draw(self, bucket: Bucket, size: int) -> Draw:
        if bucket not in BUCKET_NAMES:
            raise PassbandError(f"A sample is drawn from {' or '.join(BUCKET_NAMES)}, not from {bucket}.")
        items, record = self.queue.items, self.folder.provenance
        ids = (row["id"] for row in self.folder.rows(bucket))
        strata = {id: items[id].suspicion.suspect if id in items else "none" for id in ids}
        # The frame is in the salt because a new sample must not begin with the survivors of the last one.
        frame = frame_of(strata)
        order = sample_order(strata, f"{record.recipe.seed}:{frame}", max(size, _DRAWN_AHEAD))
        reviewed = self.queue.fetch([id for id in order if id in self.reviews])
        return Draw(
            bucket=bucket, policy=record.policy.key, built=record.finished.value, frame=frame, seed=record.recipe.seed,
            size=min(size, len(order)), population=Counter(strata.values()), ids=order,
            strata=[strata[id] for id in order],
            corrected={id: gold for id in order if id in self._applied and (gold := self._applied[id].corrected_gold)},
            lapsed=[r.serial for item in reviewed for r in self.reviews[item.id] if not self._holds(r, item)],
        )  # fmt: skip

    def _framing(self, prompt: Prompt) -> dict[str, Any]:
        return framing_of(self.queue.recipes[prompt.source])

    def _holds(self, review: Review, item: Item) -> bool:
        applied, record = self._applied.get(item.id), self.folder.provenance
        if not self.is_about(review, item):
            return False
        # The build saw the source's own text, and the verifier. If it passed over a fix, that fix has lapsed.
        is_fix = review.verdict != "hard" and review.corrected_gold != review.gold
        applies = applied is not None and (
            review.verdict != "verifier_failure" or applied.corrected_gold is None
        )
        return applies or not is_fix or record.started.value is None or review.at > record.started.value

    def _check(self, item: Item, gold: str) -> None:
        prompt = self.queue.prompt(item)
        if gold == prompt.gold.replace("\r\n", "\n").strip():
            raise PassbandError(
                "That is the present reference. Give the right answer, or leave the correction empty."
            )
        if self.judge is None:
            raise PassbandError(f"A correction must be checked before it is saved. {self.no_judge}")
        check_correction(gold, prompt, self.judge, [group.answer for group in item.groups if group.answer])

    def _own_judge(self) -> Judge | None:
        record = self.folder.provenance
        own, passed = record.own_verifiers, record.verifier_object
        self.no_judge = f"The verifier is the builder's own code. To run it, pass --verifier {','.join(own)}"
        if set(own) - set((self._allowed or "").split(",")):
            return None
        changes: dict[str, str | None] = {"verifier": passed} if passed else {}
        if "judge" not in (self._allowed or "").split(","):
            changes["judge_api_key_env"] = judge_key_variable(record.recipe)
        return Judge(record.recipe.model_copy(update=changes))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unnamed"
