"""Measuring the prompts that are left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from passband._support.arrays import Floats
from passband.building.importing import imported_by_prompt
from passband.measurement import EarlierMeasurements, Imported, Placements, Schedule, make_schedule
from passband.measurement.connection import Connection
from passband.measurement.counted import CountsFirst
from passband.measurement.limits import reuse_other_limits
from passband.measurement.loop import Loop, Spent
from passband.measurement.offline.requests import Requests
from passband.measurement.offline.shards import remove_shards
from passband.measurement.progress import progress
from passband.measurement.prompts import KeyedPrompts
from passband.measurement.redrawing import until_sound
from passband.measurement.truncation import TruncationWatches
from passband.pools import Pool
from passband.recipe import Measuring, Recipe
from passband.records.decisions import Decisions, by_position
from passband.records.folder import Folder
from passband.records.imports import imported_files
from passband.records.keys import judge_key
from passband.records.ledger import Ledger
from passband.records.provenance import Provenance
from passband.types import Prompt, Removal
from passband.verifiers import Judge
from passband.verifiers.fingerprints import RecordedVerifiers, is_ours


@dataclass(frozen=True)
class Placed:
    prompts: Pool
    placements: Placements
    dropped: dict[int, Removal]
    """Prompts that turned out not to be measurable."""
    decisions: Decisions


def schedule_of(
    recipe: Recipe, given: Decisions, prompts: Sequence[Prompt] = (), hints: Sequence[Floats] = ()
) -> Schedule:
    """Without `prompts`, it can say only how many rollouts it might ask of one."""
    earlier = None
    if given.earlier.size:
        rollouts, bucket = given.earlier[1:3].astype(np.int32)
        earlier = EarlierMeasurements(given.earlier[0], rollouts, bucket, given.earlier[3])
    if hints:
        unknown = np.zeros(len(given.ids), np.int32)
        earlier = (earlier or EarlierMeasurements(unknown, unknown, unknown - 1))._replace(others=hints)
    imported, floors = None, given.floors
    if given.imported.size:
        # To a schedule, a prompt's bare counts are its first samples.
        stop, stored, tokens, _, bare = given.imported
        imported, floors = Imported(bare + stop, bare + stored, tokens), np.where(floors, floors + bare, 0)
    return make_schedule(
        prompts,
        recipe,
        ids=given.ids,
        earlier=earlier,
        floors=by_position(floors),
        settled=by_position(given.settled),
        imported=imported,
        mix=recipe.mix,
    )


def measure(
    keyed: KeyedPrompts, recipe: Recipe, policy: Connection, judge: Judge, ledger: Ledger, *,
    earlier: NDArray[np.float64], hints: Sequence[Floats], previous: Folder | None, show: bool,
) -> tuple[Placed, Spent]:  # fmt: skip
    reuse_other_limits(keyed, recipe, policy, ledger)
    zeros = np.zeros(len(keyed), np.int32)
    top_ups = ledger.top_ups()
    floors = np.array([top_ups.get(key, 0) for key in keyed.keys.tolist()], np.int32) if top_ups else zeros
    imported = imported_by_prompt(keyed, judge, ledger)
    settled = _settled(keyed, recipe, policy.key, judge, previous, ledger, imported)
    given = Decisions(keyed.ids, keyed.keys, keyed.judges, zeros, zeros, floors, settled, earlier)
    files = [file.sha256.value or "" for file in imported_files(ledger, policy.key)]
    given = replace(given, imported=imported, files=files)

    def attempt(spent: Spent) -> tuple[Schedule, Loop, CountsFirst | None]:
        schedule = schedule_of(recipe, given, keyed.prompts, hints)
        watch = TruncationWatches(keyed.prompts, recipe)
        counts = CountsFirst(schedule, *imported[3:]) if imported[4].any() else None
        requests = Requests(counts or schedule, keyed, recipe, policy, ledger) if recipe.offline else None
        asks, defer = (requests.asks, requests.defer) if requests else (counts or schedule, None)
        loop = Loop(
            keyed, asks, policy, judge, ledger, seed=recipe.seed, watch=watch, spent=spent, defer=defer
        )
        with progress(schedule, show) as tick:
            policy.run(loop.run(tick))
        if requests:
            requests.write(out)
        return schedule, loop, counts

    out = Path(recipe.out or "")
    schedule, loop, counts = until_sound(attempt)
    remove_shards(out)
    placements, dropped = schedule.result(), zeros.copy()
    dropped[list(loop.dropped)] = 1
    decisions = replace(given, used=placements.rollouts.astype(np.int32), dropped=dropped)
    if counts:
        decisions = replace(
            decisions, used=decisions.used - counts.used[1].astype(np.int32), counted=counts.used
        )
    return Placed(keyed.prompts, placements, loop.dropped, decisions), loop.spent


def _settled(
    keyed: KeyedPrompts,
    recipe: Recipe,
    policy_key: str,
    judge: Judge,
    previous: Folder | None,
    ledger: Ledger,
    imported: NDArray[np.int64],
) -> NDArray[np.int32]:
    """When only the pool, a gold or the imports changed, what the folder's last build measured stands."""
    nothing = np.zeros(len(keyed), np.int32)
    if previous is None or recipe.rollouts or recipe.sample or previous.provenance.policy.key != policy_key:
        return nothing
    if recipe.mix:  # More rows in one domain raise the others' quotas, so what they gave up on may be needed.
        return nothing
    # --confirm only adds rollouts at the end, and --offline is as accurate, so neither unsettles anything.
    settings = {*Measuring.model_fields, "from_", "mix"} - {"confirm", "offline"}
    same = recipe.model_dump(include=settings) == previous.provenance.recipe.model_dump(include=settings)
    if not same or ledger.decisions(previous.provenance.decisions_sha256) is None:
        return nothing
    last = Decisions.load(ledger, previous.provenance.decisions_sha256)
    judges = _as_judged_then(keyed, last, previous.provenance, judge)
    same_prompts = np.array_equal(last.keys, keyed.keys) and last.judges.tolist() == judges
    same_planner = recipe.offline == previous.provenance.recipe.offline
    if same_prompts and same_planner and np.array_equal(last.imported, imported):
        return last.settled
    used = dict(
        zip(zip(last.keys.tolist(), last.judges.tolist(), strict=True), last.rollouts.tolist(), strict=True)
    )
    pairs = zip(keyed.keys.tolist(), judges, strict=True)
    return np.array([used.get(pair, 0) for pair in pairs], np.int32)


def _as_judged_then(keyed: KeyedPrompts, last: Decisions, record: Provenance, judge: Judge) -> list[int]:
    """The prompts' judge keys under the last build's release, so that upgrading passband unsettles nothing."""
    keys: list[int] = keyed.judges.tolist()
    then, now = record.verifier.value or {}, judge.describe()
    # 0.1.0 stored its default `solved_at` of 1, which has no bearing on verifiers that give no scores.
    scores = any(name == "constraints" or not is_ours(name) for name in then["code"])
    same_settings = all(
        now["settings"].get(name) == value or (name == "solved_at" and not scores)
        for name, value in then["settings"].items()
    )
    same_own_code = all(is_ours(name) or now["code"].get(name) == code for name, code in then["code"].items())
    if same_settings and same_own_code and then != now:
        known, recorded = set(last.judges.tolist()), RecordedVerifiers(then)
        for at, prompt in enumerate(keyed.prompts):
            keys[at] = next(
                (k for k in map(judge_key, recorded.fingerprints(prompt)) if k in known), keys[at]
            )
    return keys
