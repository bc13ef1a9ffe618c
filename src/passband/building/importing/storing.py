"""Putting one file's rollouts in the ledger."""

import hashlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Callable

from passband.building.importing.bias import selection_in
from passband.building.importing.claims import PRIOR
from passband.building.importing.copies import RepeatedRollouts, Texts
from passband.building.importing.spool import PromptRollouts, Spool
from passband.errors import PassbandError, VerifierFailed, VerifierUnavailable
from passband.measurement.prompts import KeyedPrompts
from passband.records.imports import NO_SEED, StoredImport, add_imports, imports_of
from passband.records.keys import judge_key
from passband.records.ledger import Ledger
from passband.records.reuse import unfinished
from passband.types import Prompt, Rollout, Verdict
from passband.verifiers import Judge
from passband.verifiers.fingerprints import fingerprint, is_ours, settings_key

MOST_ROLLOUTS = 65_536
"""Of one prompt in one file, as for `--rollouts`."""
_PROBED_PROMPTS, _PROBED_ROLLOUTS = 1000, 8000
"""The most that are judged to see whether a file is a sample. Enough to show that 1% of its prompts are gone."""
_LEAST_AGREEMENT = 0.7
"""With our verdicts, for a file's own labels to be about correctness. A judgement."""
_CHARACTERS_AT_ONCE = 2**22


def counted_for(judge: Judge) -> Callable[[Prompt], int]:
    """What bare counts are bound to: a prompt's gold, its verifier and their settings, but not passband's release."""
    settings = settings_key(judge.describe()["settings"])

    def key(prompt: Prompt) -> int:
        name = judge.name_for(prompt)
        ours = is_ours(name) and name not in ("judge", "environment")
        return judge_key(fingerprint(name, "", "", settings, prompt) if ours else judge.fingerprint(prompt))

    return key


class Storer:
    def __init__(self, spool: Spool, keyed: KeyedPrompts, judge: Judge, ledger: Ledger) -> None:
        self._spool, self._keyed, self._judge, self._ledger = spool, keyed, judge, ledger
        self._verdicts: dict[tuple[int, bytes], Verdict] = {}
        self.added = self.counted = 0

    def require_a_sample(self, name: str) -> None:
        """The verdicts that this takes are stored with their rollouts. The loop judges the others."""
        ours, theirs, judged = [], [], 0
        probed = heapq.nsmallest(_PROBED_PROMPTS, self._spool.positions(), key=self._keyed.key)
        for group in map(self._spool.group, probed):
            try:
                solved = self._solved(group)
            except VerifierUnavailable:
                raise
            except VerifierFailed:
                continue
            size = len(group.rollouts) + group.counts[1]
            ours.append((solved + group.counts[0], size))
            if group.successes is not None:
                theirs.append((group.successes + group.counts[0], size))
            if (judged := judged + len(group.rollouts)) >= _PROBED_ROLLOUTS:
                break
        if len(theirs) == len(ours):
            differing = sum(abs(a - b) for (a, _), (b, _) in zip(ours, theirs, strict=True))
            ours = theirs if differing <= (1 - _LEAST_AGREEMENT) * judged else ours
        if sign := selection_in(ours):
            raise PassbandError(
                f"{name} is not a sample of the policy: {sign}. Pass rates from it would be too high. "
                f"Import the generations as they were before filtering, right and wrong in one file. {PRIOR}"
            )

    def _solved(self, group: PromptRollouts) -> int:
        if not group.rollouts:
            return 0
        judge, prompt = self._judge, self._keyed.prompts[group.position]
        if judge.blocks(prompt):
            calls = [judge.submit(prompt, judge.judge, prompt, rollout) for rollout in group.rollouts]
            verdicts = [call.result() for call in calls]
        else:
            verdicts = [judge.judge(prompt, rollout) for rollout in group.rollouts]
        for rollout, verdict in zip(group.rollouts, verdicts, strict=True):
            self._verdicts[group.position, _digest(rollout)] = verdict
        return sum(map(bool, verdicts))

    def store(self, run: Callable[[], int]) -> None:
        """Each prompt's new rollouts follow those that it has, in a random order that the file's does not affect."""
        keyed, ledger, bound_to = self._keyed, self._ledger, counted_for(self._judge)
        copies, count_copies = self._copies()
        notes, waiting = [], 0
        for group in map(self._spool.group, self._spool.positions()):
            key = keyed.key(at := group.position)
            if len(group.rollouts) + group.counts[1] > MOST_ROLLOUTS:
                raise PassbandError(
                    f"{keyed.ids[at]} has over {MOST_ROLLOUTS:,} rollouts, which is the limit."
                )
            entry = ledger.enter(key)
            held, held_counts, start = ({}, {}, 0) if entry else self._held(at)
            entry = entry or ledger.find(key) or 0
            by_digest = [(_digest(rollout), rollout) for rollout in group.rollouts]
            new = copies.new(Counter(digest for digest, _ in by_digest), held)
            if order := _shuffled(new, key):
                rollouts = list(map(dict(by_digest).__getitem__, order))
                ledger.add_rollouts(entry, start, rollouts, run(), NO_SEED)
                for sample, digest in enumerate(order, start):
                    if (verdict := self._verdicts.get((at, digest))) is not None:
                        ledger.add_verdict(entry, keyed.judge(at), sample, verdict)
                tokens = sum(rollout.tokens for rollout in rollouts)
                notes.append(StoredImport(entry, run(), start + len(order), len(order), tokens))
                self.added += len(order)
                waiting += sum(len(rollout.text) for rollout in rollouts)
            if group.counts[1] and (counts := count_copies.new(_as_outcomes(*group.counts), held_counts)):
                judged = bound_to(keyed.prompts[at])
                notes.append(StoredImport(entry, run(), None, counts.total(), 0, counts[b"solved"], judged))
                self.counted += counts.total()
            if waiting > _CHARACTERS_AT_ONCE or len(notes) > 1000:
                add_imports(ledger, notes)
                notes, waiting = [], 0
        add_imports(ledger, notes)

    def _copies(self) -> tuple[RepeatedRollouts, RepeatedRollouts]:
        """For the rollouts, and for the bare counts."""
        copies, count_copies = RepeatedRollouts(), RepeatedRollouts()
        for at in self._spool.positions():
            if self._ledger.find(self._keyed.key(at)):
                group, (held, held_counts, _) = self._spool.group(at), self._held(at)
                copies.compare(Counter(map(_digest, group.rollouts)), held)
                count_copies.compare(_as_outcomes(*group.counts), held_counts)
        return copies, count_copies

    def _held(self, position: int) -> tuple[dict[int, Texts], dict[int, Texts], int]:
        """By source, a prompt's stored rollouts and its counts; and its next sample. Source 0 is this build."""
        key = self._keyed.key(position)
        texts: dict[int, Texts] = defaultdict(Counter)
        counts, sources = {}, {}
        for note in imports_of(self._ledger, key):
            if note.successes is not None:
                counts[note.run] = _as_outcomes(note.successes, note.rollouts)
            if note.stop is not None:
                sources.update(dict.fromkeys(range(note.stop - note.rollouts, note.stop), note.run))
        stored = self._ledger.rollouts(self._ledger.find(key) or 0)
        for sample, rollout in stored.items():
            texts[sources.get(sample, 0)][_digest(rollout)] += 1
        return (
            texts,
            counts,
            max([*stored, *unfinished(self._ledger, self._ledger.find(key) or 0)], default=-1) + 1,
        )


def _digest(rollout: Rollout) -> bytes:
    return hashlib.sha256(rollout.text.encode(errors="replace")).digest()[:12] + bytes([rollout.truncated])


def _as_outcomes(successes: int, rollouts: int) -> Texts:
    return +Counter({b"solved": successes, b"failed": rollouts - successes})


def _shuffled(texts: Texts, key: bytes) -> list[bytes]:
    ranked = (
        (hashlib.sha256(b"%b%b%d" % (key, digest, copy)).digest(), digest)
        for digest, count in texts.items()
        for copy in range(count)
    )
    return [digest for _, digest in sorted(ranked)]
