"""The prompts of a build that deserve a look, each with its evidence."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from passband.building.corrections import SET_ASIDE
from passband.building.framing import PoolRecipes, as_trained, unframed
from passband.pools import Pool, screen
from passband.records.folder import Folder
from passband.records.ledger import StoredSample
from passband.records.reviews import Flag, Opinion, Reviews, text_key
from passband.records.rows import prompt_of, total_reward
from passband.triage.evidence import AnswerGroup, grouped
from passband.triage.suspicion import RARE_PASS_RATE, Suspicion, Triage
from passband.types import BUCKETS, Bucket, Prompt, Rollout
from passband.verifiers import Judge

Row = Mapping[str, Any]


@dataclass(slots=True)
class Item:
    """A queued prompt. Its text is in `Queue.prompt`."""

    id: str
    bucket: Bucket
    judge: int | None
    """The key of its verdicts in the ledger."""
    removal: Suspicion | None = None
    """Why the build removed it without a rollout, if it did."""
    domain: str = ""
    entry: int | None = None
    """Its number in the ledger, if it is there."""
    counted: int = 0
    """The rollouts of its placement that were imported as bare counts. They are not among its attempts."""
    groups: list[AnswerGroup] = field(default_factory=list)
    opinion: Opinion | None = None
    suspicion: Suspicion = Suspicion("none", "")  # noqa: RUF009

    @property
    def rollouts(self) -> int:
        return sum(map(len, self.groups))

    @property
    def successes(self) -> int:
        return sum(len(group) for group in self.groups if group.outcome == "solved")

    @property
    def mean_reward(self) -> float | None:
        """None unless an attempt earned partial credit."""
        graded = any(group.partial for group in self.groups)
        return sum(len(group) * group.reward for group in self.groups) / self.rollouts if graded else None


class Queue:
    """Triage of a whole build. `judge` is the build's verifier, or None where that may not run."""

    def __init__(
        self, folder: Folder, store: Reviews, judge: Judge | None, second: Judge | None = None
    ) -> None:
        self.folder, self._store, self._judge = folder, store, judge
        self.items: dict[str, Item] = {}
        self._texts: dict[str, tuple[Pool, int]] = {}
        record = folder.provenance
        self._names = judge or Judge(record.recipe)
        self.recipes = PoolRecipes(record.recipe, record.sources)
        self._judges = {review.id: review.judge for review in store.standing()}
        self._judges.update(zip(folder.decisions.ids, folder.decisions.judges.tolist(), strict=True))
        self._flags = {id: flag.source for flag in store.of(Flag) for id in flag.ids}
        self._opinions = {opinion.id: opinion for opinion in store.of(Opinion)}
        self._triage = Triage(record.counts.tokens / max(1, int(folder.decisions.used.sum())), second)
        self._keep(self._suspects({*self._flags, *store.by_id()}))
        self._ranked = set(self.items)

    def ranked(self) -> list[Item]:
        """Most suspect first."""
        return sorted(
            map(self.items.__getitem__, self._ranked), key=lambda item: (item.suspicion.rank, item.id)
        )

    def prompt(self, item: Item) -> Prompt:
        pool, position = self._texts[item.id]
        return pool[position]

    def question(self, prompt: Prompt) -> str:
        """The problem without what the recipe puts around it."""
        return unframed(prompt.prompt, self.recipes[prompt.source])

    def verifier(self, prompt: Prompt) -> str:
        return self._names.name_for(prompt)

    def rollout(self, item: Item, sample: int) -> Rollout:
        return self.folder.ledger.rollouts(item.entry or 0, sample, sample + 1)[sample]

    def samples(self, item: Item, prompt: Prompt) -> list[StoredSample]:
        """With the build's verdicts. A rollout that it did not judge, such as a top-up, is judged now, if free."""
        ledger = self.folder.ledger
        item.entry = item.entry or ledger.find(self.folder.provenance.key_of(prompt))
        samples = ledger.samples(item.entry, item.judge or 0, 0, 2**31) if item.entry else []
        for at, sample in enumerate(samples):
            if sample.outcome is None and self._judge and not self._judge.is_paid(prompt):
                verdict = self._judge.judge(prompt, self.rollout(item, sample.sample))
                samples[at] = sample._replace(
                    outcome=verdict.outcome,
                    answer=verdict.answer,
                    reward=verdict.reward,
                    reason=verdict.reason,
                )
        return samples

    def fetch(self, ids: Collection[str]) -> list[Item]:
        """Those of these prompts that the build has, suspect or not."""
        if wanted := {id for id in ids if id not in self.items}:
            self._keep(self._item(bucket, row) for bucket, row in self._rows() if row["id"] in wanted)
        return [self.items[id] for id in ids if id in self.items]

    def flag(self, ids: Collection[str], source: str) -> list[Item]:
        items = self.fetch(ids)
        if new := [item.id for item in items if item.id not in self._flags]:
            self._store.add([Flag(ids=new, source=source)])
            self._flags.update(dict.fromkeys(new, source))
        self._ranked.update(item.id for item in items)
        self.reassess(items)
        return items

    def advise(self, item: Item, opinion: Opinion) -> None:
        self._store.add([opinion])
        self._opinions[item.id] = opinion
        self.reassess([item])

    def reassess(self, items: Iterable[Item]) -> None:
        """Look again, as after a top-up."""
        for item in items:
            self._assess(item, self.prompt(item))

    def close(self) -> None:
        for pool in {id(pool): pool for pool, _ in self._texts.values()}.values():
            pool.close()

    def _rows(self) -> Iterator[tuple[Bucket, Row]]:
        for bucket in BUCKETS:
            for row in self.folder.rows(bucket):
                if bucket != "removed" or row["reason"] in SET_ASIDE or _mendable(row):
                    yield bucket, row

    def _suspects(self, named: Collection[str]) -> Iterator[tuple[Item, Prompt]]:
        for bucket, row in self._rows():
            failures = row.get("rollouts", 0) - total_reward(row)
            always = bucket == "removed" or row["id"] in named
            # A prompt that was given up on has too few rollouts for its failures alone to be suspect.
            rare = failures > 0 and total_reward(row) <= RARE_PASS_RATE * row["rollouts"]
            always = always or (rare and row["reason"] != "given_up")
            # No kind of suspicion rests on less than a quarter of the rollouts.
            if always or (failures > 1 and 4 * failures >= row["rollouts"]):
                item, prompt = self._item(bucket, row)
                if always or item.suspicion.suspect != "none":
                    yield item, prompt

    def _keep(self, found: Iterable[tuple[Item, Prompt]]) -> None:
        items = []

        def prompts() -> Iterator[Prompt]:
            for item, prompt in found:
                items.append(item)
                yield prompt

        pool = Pool.of(prompts())
        for position, item in enumerate(items):
            self.items[item.id], self._texts[item.id] = item, (pool, position)

    def _item(self, bucket: Bucket, row: Row) -> tuple[Item, Prompt]:
        prompt = prompt_of(row)
        if bucket == "removed":
            prompt = as_trained(prompt, self.recipes[prompt.source])
        item = Item(
            prompt.id,
            bucket,
            self._judges.get(prompt.id),
            _mendable(row),
            prompt.domain,
            counted=row.get("counted", 0),
        )
        self._assess(item, prompt)
        return item, prompt

    def _assess(self, item: Item, prompt: Prompt) -> None:
        verifier, opinion = self.verifier(prompt), self._opinions.get(item.id)
        item.opinion = opinion if opinion and opinion.text == text_key(prompt.prompt) else None
        item.groups = grouped(
            self.samples(item, prompt), answers=verifier != "code", reasons=verifier != "judge"
        )
        if verifier not in ("code", "environment"):
            self._triage.read_again(prompt, item.groups, lambda sample: self.rollout(item, sample))
        found = self._triage.suspicion(prompt, self.question(prompt), item.groups, item.opinion, verifier)
        if found.suspect == "none" and item.id in self._flags:
            found = found._replace(
                suspect="flagged", why=f"It was put in the queue from {self._flags[item.id]}."
            )
        if item.counted:
            note = f"It was placed on imported counts of {item.counted} rollouts, which have no text to show."
            found = found._replace(why=f"{found.why} {note}".lstrip())
        item.suspicion = item.removal or found


def _mendable(row: Row) -> Suspicion | None:
    """A removed row that another gold would bring back. Proofs and rows with no gold, often thousands, are left out."""
    if row["reason"] == "conflicting_gold":
        copy = row.get("match") or {}
        other = f"the reference “{copy['gold']}”" if copy.get("gold") else "another reference"
        why = f"The pool holds this problem again, as {copy.get('id')}, with {other}."
        return Suspicion("conflicting_gold", why, 0.0, copy.get("gold"))
    if row["reason"] == "unverifiable" and not screen(prompt_of(row)):
        return Suspicion("unverifiable", f"The problem was set aside untried: {row.get('detail')}.")
    return None
