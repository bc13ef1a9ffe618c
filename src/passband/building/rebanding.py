"""`--from`: an earlier build as a prior, and what has moved since."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from passband._support.files import sha256_of
from passband._support.logging import log
from passband.building.measuring import Placed
from passband.building.recipes import builds_among
from passband.environments.base import state_of
from passband.errors import PassbandError
from passband.measurement import REASONS
from passband.measurement.connection import Connection, last_identity
from passband.recipe import Framing, Recipe, Sampling
from passband.records import provenance
from passband.records.decisions import PASSED_OVER
from passband.records.folder import ARCHIVE, Folder, file_of, home_of
from passband.records.keys import prompt_key
from passband.records.provenance import Measurement, Movement
from passband.records.publishing import archive_name
from passband.records.rows import prompt_of, total_reward
from passband.text.messages import context_of
from passband.types import BUCKETS, USABLE, Prompt, question_of

_LISTED_REGRESSIONS = 100
_NAMES_A_STEP = re.compile(r"(step|checkpoint|ckpt|epoch|iter)[a-z]*[-_=]?\d", re.IGNORECASE)
"""A path that trainers write once. Others, such as `latest`, are overwritten, and so show nothing."""


def earlier_build(recipe: Recipe, policy: Connection) -> Folder | None:
    """The build to re-band: what has moved is told against it, and its reviews are inherited."""
    if not (builds := builds_among(recipe.from_, recipe.out)):
        return None
    record = Folder(builds[-1]).provenance
    if builds[-1] == recipe.out and recipe.out in record.recipe.from_ and record.policy.key == policy.key:
        # This re-banding in place has already finished. Its prior is the build that it replaced.
        return Folder(record.chain[-1].location)
    folder = intact_build(builds[-1])
    _require_a_change(folder, recipe, policy)
    return folder


def intact_build(path: str) -> Folder:
    folder = Folder(path)
    for bucket in BUCKETS:
        if not folder.intact(bucket):
            raise PassbandError(
                f"--from {folder.path}: {file_of(bucket)} is not the file that its provenance describes. "
                "Run that build again to rewrite it."
            )
    return folder


def _require_a_change(earlier: Folder, recipe: Recipe, policy: Connection) -> None:
    """Measuring the same policy again would report noise as movement, under the name of a new checkpoint.

    The same policy, under its old name, may still be a prior for a build that differs in something else.
    """
    then, now = earlier.provenance, policy.identity
    before = last_identity(home_of(earlier.path), then.recipe)
    if then.policy.checkpoint.status == "observed":
        seen = then.policy.checkpoint.value == f"sha256:{now.weights_sha256}" and "their hash"
    elif now.revision:
        seen = then.policy.revision.value == now.revision and "their revision"
    else:
        same_path = before and before.loaded == now.loaded and _NAMES_A_STEP.search(now.loaded or "")
        seen = bool(same_path) and f"the server's path, {now.loaded}"
    changed = {change.partition(":")[0] for change in recipe.changes_from(then.recipe)}
    other_policy = (
        changed & {*Sampling.model_fields, *Framing.model_fields}
        or _own_settings(recipe) != _own_settings(then.recipe)
        or (recipe.api == "chat" and now.chat_template != then.policy.chat_template.value)
        or policy.environment != then.environment
        or (not recipe.max_tokens and now.context != then.policy.context.value)
    )
    renamed = "model" in changed or recipe.checkpoint not in (None, then.recipe.checkpoint)
    other_build = changed - {"from_", "from", "checkpoint", "name", "out"}
    if seen and not other_policy and (renamed or not other_build):
        raise PassbandError(
            f"--from {earlier.path} measured these very weights (by {seen}), with the same sampling and prompts. "
            "Give the new checkpoint to --model, or restart the server with it. To build again on the old one, "
            f"use --config {earlier.path}."
        )


def _own_settings(recipe: Recipe) -> list[dict[str, Any]]:
    names = {*Framing.model_fields, "max_tokens"}
    return list(filter(None, (pool.model_dump(include=names, exclude_none=True) for pool in recipe.pools)))


def aligned(earlier: Folder | None, prompts: Sequence[Prompt]) -> NDArray[np.float64]:
    """The earlier total reward, rollouts, bucket and p_hat of each prompt: by id and gold, else by question."""
    if earlier is None:
        return np.empty((4, 0))
    environment = earlier.provenance.environment

    def asked(task: Prompt) -> bytes:
        state = state_of(task) if environment and environment.stateful else ""
        return _digest(question_of(task.prompt) + context_of(task.prompt, task.tools) + state)

    by_question, by_id = {}, {}
    for position, prompt in enumerate(prompts):
        by_question[asked(prompt)] = position
        by_id[_digest(f"{prompt.id}\n{prompt.gold}")] = position
    table = np.tile(np.array([[0.0], [0.0], [-1.0], [np.nan]]), len(prompts))
    for index, bucket in enumerate(USABLE):
        for row in earlier.rows(bucket):
            same_id = by_id.get(_digest(f"{row['id']}\n{row['gold']}"))
            at = by_question.get(asked(prompt_of(row))) if same_id is None else same_id
            if at is not None:
                table[:, at] = (
                    total_reward(row),
                    row.get("rollouts", 0),
                    index,
                    row.get("p_hat", np.nan),
                )
    if len(prompts) and not table[1].any():
        log.warning("--from %s measured none of these prompts, so it saves nothing.", earlier.path)
    return table


def chain_of(earlier: Folder | None, out: Path) -> list[Measurement]:
    if earlier is None:
        return []
    record, digest = earlier.provenance, sha256_of(earlier.path / provenance.FILE)
    # Re-banding in place moves the earlier build to the history.
    moved = out / ARCHIVE / archive_name(record.finished.value, digest)
    link = Measurement.model_validate(
        {
            "name": record.name.value,
            "location": str(moved if earlier.path == out else earlier.path),
            "provenance_sha256": digest,
            "model": record.policy.model.value,
            "checkpoint": record.policy.checkpoint.value,
            "sampling": record.policy.sampling.value,
            "band": record.band.value,
            "finished": record.finished.value,
            "buckets": record.counts.buckets,
            "rollouts": record.counts.rollouts,
        }
    )
    return [*record.chain, link]


def movement_of(placed: Placed) -> Movement | None:
    earlier, now = placed.decisions.earlier, placed.placements
    if not earlier.size:
        return None
    was = np.array([*BUCKETS, "new"])[earlier[2].astype(int)]
    was = np.where((was == "reserve") & (earlier[1] == 0), "not_measured", was)
    reasons = np.array(REASONS)[now.reasons]
    became = np.where(np.isin(reasons, PASSED_OVER), reasons, np.array(BUCKETS)[now.bucket])
    moves: dict[str, dict[str, int]] = defaultdict(dict)
    for (before, after), count in sorted(Counter(zip(was.tolist(), became.tolist(), strict=True)).items()):
        moves[before][after] = count
    worst = sorted(np.flatnonzero(now.regressed).tolist(), key=lambda at: now.p_hat[at])
    return Movement(
        moves=moves,
        rechecked=int(((was == "always_solved") & ~np.isin(reasons, ("not_measured", "given_up"))).sum()),
        regressed=len(worst),
        regressions=[
            {
                "id": placed.decisions.ids[at],
                "earlier_rollouts": int(earlier[1, at]),
                "successes": int(now.successes[at]),
                "rollouts": int(now.rollouts[at]),
            }
            for at in worst[:_LISTED_REGRESSIONS]
        ],
    )


def _digest(text: str) -> bytes:
    return prompt_key("", text)
