"""Ranking the prompts of a training run or a build."""

import os
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from passband._support.logging import log as logger
from passband._support.wording import percent
from passband.curriculum.evidence import Id
from passband.curriculum.solved import Unjudged
from passband.errors import PassbandError
from passband.history.joining import join
from passband.history.reading import History, LogLike, read_as
from passband.pools import SourceLike, read_rows
from passband.recipe.keywords import SelectKeywords
from passband.recipe.signatures import takes
from passband.records.rows import total_reward
from passband.records.selection import RANKING, is_selection, source_of
from passband.selecting import scores
from passband.selecting.selection import Selection, write_set
from passband.selecting.settings import Criterion, Selecting
from passband.selecting.sources import SelectableRows, is_build

_FILLED_WARNING_SHARE = 0.25
"""When more of LIMR's epochs than this are filled in, the note about it is a warning. Set by hand."""


@takes(Selecting)
def select(
    log: LogLike | History,
    by: Criterion,
    *,
    like: "Selection | str | os.PathLike[str] | None" = None,
    pool: SourceLike = None,
    out: str | os.PathLike[str] | None = None,
    **settings: Unpack[SelectKeywords],
) -> Selection:
    """Rank the prompts of a training log. The result has the chosen `ids` and their `scores`, best first.

    `hardest` and `random` also rank a build. `keep=100` or `keep="10%"` says how many to keep, and `like` keeps as
    many as an earlier selection has. Give the `pool` or build that the run trained on to get its ids, and only its
    prompts. With `out`, the result is also written as a prompt set.
    """
    if like is not None:
        if settings.get("keep") is not None:
            raise PassbandError("--like and --keep both say how many prompts to keep. Leave one of them out.")
        settings["keep"] = _size_of(like)
    asked = Selecting.of(by=by, **settings)
    if is_build(log):
        if pool is not None:
            raise PassbandError(f"{log} is a build, which has its own prompts. Leave out --pool.")
        selection = _from_build(SelectableRows(log), asked)
    else:
        solved = Unjudged(solved_by=asked.solved_by, solved_at=asked.solved_at) if by == "random" else asked
        history = log if isinstance(log, History) else read_as(log, solved)
        if pool is None and out is not None:
            pool = (history.record.get("source") or {}).get("location")
        if isinstance(pool, str | os.PathLike) and is_selection(pool):
            pool = source_of(Path(pool))
        selection = _from_log(history, None if pool is None else SelectableRows(pool), asked)
    if (wanted := asked.size(selection.prompts)) and len(selection) < wanted and asked.min_score is None:
        logger.warning(f"Only {len(selection):,} prompts have a score, fewer than the {wanted:,} to keep.")
    if out is not None:
        write_set(selection, Path(out).expanduser())
    return selection


def _size_of(like: Selection | str | os.PathLike[str]) -> int:
    if isinstance(like, Selection):
        size = len(like)
    else:
        size = sum(1 for _ in read_rows(Path(like, RANKING) if Path(like).is_dir() else like))
    if not size:
        raise PassbandError(
            f"{like} holds no prompts, so a control of its size would be empty. Name another."
        )
    return size


def _from_log(history: History, pool: SelectableRows | None, asked: Selecting) -> Selection:
    if history.leaves_out and history.format != "trace":
        logger.info(history.leaves_out)
    if not history.has_ids and pool is None:
        logger.info(
            "The log has no ids, so these are hashes of the prompts. --pool gives a pool's or a build's own."
        )
    method: dict[str, Any] = {}
    positions: list[int | None] = [None] * len(history.ids)
    if pool is not None:
        history, positions, method["joined_by"] = join(history, pool)
    if asked.by in ("variance", "limr") and len(history.ids) == len(history.step):
        raise PassbandError(
            f"The log has one group for each prompt, and {asked.by} compares a prompt's visits. "
            "Use --by hardest, or the log of a longer run."
        )
    if asked.by == "limr":
        epochs = scores.find_epochs(history, asked.epoch_steps, asked.epochs)
        method |= {
            "epochs": epochs.total,
            "epoch_rule": epochs.rule,
            "epochs_filled": round(epochs.filled, 4),
        }
        _tell_of(epochs)
        score = scores.limr(history, epochs)
    elif asked.by == "random":
        score = scores.random(history.ids, asked.seed)
    else:
        plain = {"variance": scores.variance, "hardest": scores.hardest, "never-solved": scores.never_solved}
        score = plain[asked.by](history)
    found = np.array([pool is None or at is not None for at in positions])
    chosen = scores.best(
        np.where(found, score, np.nan), asked.size(int(found.sum())), asked.min_score
    ).tolist()
    ids, places = [history.ids[at] for at in chosen], [positions[at] for at in chosen]
    return Selection(ids, score[chosen].tolist(), int(found.sum()), asked, history, pool, places, method)


def _tell_of(epochs: scores.Epochs) -> None:
    logger.info(f"Epochs scored: {epochs.total:,} ({epochs.rule}).")
    if epochs.guessed:
        logger.warning(
            "These epochs are a guess, so the scores only approximate LIMR's. The prompts differ in their number of "
            "visits, and after a missed one a prompt is compared with the others' earlier epochs. Mark missed visits "
            "with null in a trace, or give a log with steps and --epoch-steps."
        )
    if epochs.filled:
        (logger.warning if epochs.filled > _FILLED_WARNING_SHARE else logger.info)(
            f"{percent(epochs.filled)} of the prompts' epochs are missing, and take a neighbour's pass rate."
        )


def _from_build(build: SelectableRows, asked: Selecting) -> Selection:
    if asked.by in ("variance", "limr"):
        raise PassbandError(
            f"{build.name} is a build, which measures one checkpoint, and {asked.by} needs a training log. "
            "Name the log, or use --by hardest."
        )
    measured = [
        (at, total_reward(row), row["rollouts"], row["p_hat"])
        for at, row in enumerate(build.rows())
        if row.get("rollouts")
    ]
    if not measured:
        raise PassbandError(f"{build.name} has no measured prompts. Run the build to its end first.")
    places, earned, rollouts, p_hat = np.array(measured).T
    positions = places.astype(int).tolist()
    if asked.by == "random":
        score = scores.random((build.ids[at] for at in positions), asked.seed)
    elif asked.by == "hardest":
        # successes / rollouts is biased where measuring stopped early.
        score = np.where(earned > 0, np.round(1 - p_hat, 12), np.nan)
    else:
        score = np.where(earned == 0, rollouts, np.nan)
    order = scores.best(score, asked.size(len(positions)), asked.min_score).tolist()
    chosen = [positions[at] for at in order]
    ids: list[Id] = [build.ids[at] for at in chosen]
    return Selection(ids, score[order].tolist(), len(positions), asked, None, build, chosen)
