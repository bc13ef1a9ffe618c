"""Groups out of each kind of log, and what each kind leaves out."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from passband.curriculum.earned import Earned
from passband.curriculum.solved import RewardsByDomain, Solved, is_known
from passband.errors import PassbandError
from passband.pools.ids import hashed_id
from passband.pools.values import parsed
from passband.text.messages import flattened
from passband.types import Content

LogRows: TypeAlias = Iterable[dict[str, Any]]
Seen: TypeAlias = tuple[Any, int, Earned, bool]
"""A group: its prompt's id, its step, what it earned, and whether it went into the loss."""

_TRACE_VERSION = 1
_FINEST = 10**9


class LogReader:
    """Reads the files of one log, in order."""

    def __init__(self, solved: Solved) -> None:
        self.solved = solved
        self.columns: set[str] = set()
        """The rewards or fields from which "solved" was read."""
        self.texts: dict[Any, Content] = {}
        self.domains: dict[str, str] = {}
        self.has_ids = True
        self._last_batch: list[Any] | None = None
        self._by_domain = RewardsByDomain(solved)

    def passband(self, rows: LogRows, path: Path | None) -> Iterator[Seen]:
        named, count, columns = self.solved.solved_by, self.solved.count, self.columns
        for row in rows:
            has_verdicts = self.solved.solved_at is None and row.get("solved") is not None
            column = named or ("rewards" if not has_verdicts else "credit" if row.get("credit") else "solved")
            rewards, step = row[column], row.get("step", 0)
            if type(rewards) is not list and not isinstance(rewards := parsed(rewards), list | tuple):
                raise PassbandError(f"{column} must be a list with an item for each rollout, such as [0, 1].")
            columns.add(column)
            if (domain := row.get("domain")) is not None:
                self.domains[str(row["id"])] = str(domain)
            used = row.get("used") not in (False, "false", "False", "FALSE")
            yield row["id"], step if type(step) is int else _whole(step), count(rewards), used

    def trace(self, rows: LogRows, path: Path | None) -> Iterator[Seen]:
        trace = {id: rates for row in rows for id, rates in row.items()}
        distinct = {rate for rates in trace.values() for rate in rates if rate is not None and rate == rate}
        for rate in distinct:
            if not isinstance(rate, int | float) or not 0 <= rate <= 1:
                raise PassbandError(f"a trace holds pass rates from 0 to 1, or null, not {rate!r:.40}.")
        size = _denominator(distinct)
        for id, rates in trace.items():
            for visit, rate in enumerate(rates, 1):
                if rate in distinct:
                    yield id, visit, Earned.binary(round(rate * size), size), True

    def trl(self, rows: LogRows, path: Path | None) -> Iterator[Seen]:
        # A file holds one generation batch, and TRL writes it again each time it logs before the next one.
        for step, same_step in groupby(rows, lambda row: _whole(row["step"])):
            batch = list(same_step)
            generated = [(row["prompt"], row.get("completion")) for row in batch]
            if generated == self._last_batch:
                continue
            self._last_batch = generated
            names = [
                name for name in batch[0] if name not in ("id", "step", "prompt", "completion", "advantage")
            ]
            rewards = [name for name in names if all(isinstance(row[name], float | None) for row in batch)]
            groups = [list(group) for _, group in groupby(batch, lambda row: (row.get("id"), row["prompt"]))]
            for group, column in zip(groups, self._trl_columns(groups, rewards, names), strict=True):
                id = self._id(group[0].get("id"), group[0]["prompt"])
                yield id, step, self.solved.count([row[column] for row in group] if column else []), True

    def _trl_columns(
        self, groups: list[list[Any]], rewards: list[str], names: list[str]
    ) -> Sequence[str | None]:
        if self.solved.solved_by or len(rewards) < 2:
            return [self._column(rewards, names)] * len(groups)
        scored_by = [
            [name for name in rewards if any(is_known(row[name]) for row in group)] for group in groups
        ]
        columns = self._by_domain.columns(scored_by, names)
        self.columns.update(filter(None, columns))
        return columns

    def verl(self, rows: LogRows, path: Path | None) -> Iterator[Seen]:
        groups: dict[Any, tuple[Any, int, dict[Any, float | None]]] = {}
        column = None
        for number, row in enumerate(rows):
            column = column or self._column([name for name in ("acc", "score") if name in row], _numbers(row))
            # The key is {draw}_{rollout}_{output}, and all of a rollout's outputs repeat its reward.
            key = str(row.get("uid") or "").rsplit("_", 2)
            if key[0].startswith("pad"):
                continue
            draw, rollout = key[:2] if len(key) == 3 else (key[0] or row["input"], number)
            step = _whole(row["step"])
            if (draw, step) not in groups:
                groups[draw, step] = self._id(row.get("id"), row["input"]), step, {}
            groups[draw, step][2][rollout] = self.solved.credit([row[column]])[0]
        for id, step, rollouts in groups.values():
            yield id, step, Earned.of(list(rollouts.values())), True

    def verifiers(self, rows: LogRows, path: Path | None) -> Iterator[Seen]:
        groups: dict[Any, list[float | None]] = {}
        in_path = re.findall(r"\bstep_(\d+)", str(path))
        for episode in rows:
            work, task = (episode.get("run") or {}).get("work") or {}, episode["task"]
            if work.get("type") == "eval":
                continue
            data = task["data"]
            id = self._id(data.get("id") or task.get("key") or task.get("hash"), data.get("prompt"))
            step = _whole(work.get("step", in_path[-1] if in_path else 1))
            rewards = [self._reward(trace) for trace in episode["traces"]] if episode["ok"] else []
            group = (episode.get("group") or {}).get("id")
            groups.setdefault((id, step, group), []).extend(self.solved.credit(rewards))
        for (id, step, _), credit in groups.items():
            yield id, step, Earned.of(credit), True

    def _reward(self, trace: dict[str, Any]) -> Any:
        if trace.get("version", _TRACE_VERSION) > _TRACE_VERSION:
            raise PassbandError(
                f"the trace has verifiers' format {trace['version']}, and passband reads up to {_TRACE_VERSION}. "
                "Upgrade passband."
            )
        scores = {name: reward and reward["score"] for name, reward in trace.get("rewards", {}).items()}
        # A judge's or a simulated user's trace is not the policy's rollout.
        if not scores or not trace.get("agent", {}).get("trainable", True):
            return None
        metrics = trace.get("metrics", {})
        return (metrics | scores)[self._column(list(scores), list(metrics))]

    def _column(self, rewards: list[str], others: list[str]) -> str:
        self.columns.add(column := self.solved.column(rewards, others))
        return column

    def _id(self, id: Any, prompt: Any) -> Any:
        """Without an id in the log, the one that a build gives to this prompt if its pool has none."""
        if id is None:
            self.has_ids, id = False, hashed_id(content_of(prompt))
        if prompt and id not in self.texts:
            self.texts[id] = content_of(prompt)
        return id


def content_of(prompt: Any) -> Content:
    """A trainer's prompt without its images."""
    if isinstance(prompt, str):
        return prompt
    return [
        {"role": message["role"], "content": flattened(message.get("content"))}
        for message in map(parsed, prompt)
    ]


def _numbers(row: Mapping[str, Any]) -> list[str]:
    return [name for name, value in row.items() if isinstance(value, int | float) and name != "step"]


def _whole(step: Any) -> int:
    if not re.fullmatch(r"\s*\d{1,18}(\.0*)?\s*", str(step)):
        raise PassbandError(f"a step must be a whole number, not {step!r:.40}. Correct or remove it.")
    return int(str(step).partition(".")[0])


def _denominator(rates: Iterable[float]) -> int:
    """The smallest group that gives all these pass rates. Where none does, they are kept to nine decimals."""
    size = 1
    for rate in rates:
        near = Fraction(rate).limit_denominator(1024)
        size = math.lcm(size, near.denominator)
        if abs(near - rate) > 1e-7 or size > _FINEST:
            return _FINEST
    return size


class Format(NamedTuple):
    name: str
    fits: Callable[[dict[str, Any]], bool]
    """Whether a log with this first row is of this kind."""
    read: Callable[[LogReader, LogRows, Path | None], Iterator[Seen]]
    leaves_out: str = ""


def _is_trace(row: dict[str, Any]) -> bool:
    return (
        "rewards" not in row and bool(row) and all(isinstance(rates, list | tuple) for rates in row.values())
    )


FORMATS = (
    Format(
        "trace",
        _is_trace,
        LogReader.trace,
        "A trace has no steps and no group sizes, so a prompt's visits are taken as its epochs.",
    ),
    Format("passband", lambda row: "id" in row and ("rewards" in row or "solved" in row), LogReader.passband),
    Format(
        "trl",
        lambda row: row.keys() >= {"step", "prompt", "advantage"},
        LogReader.trl,
        "TRL logs only the latest generation batch, once in logging_steps (a tenth of the groups by default), and "
        "does not mark an evaluation's completions, which can take the place of training's.",
    ),
    Format(
        "verl",
        lambda row: row.keys() >= {"step", "input", "score"},
        LogReader.verl,
        "verl dumps only the groups that it trained on. With algorithm.filter_groups the silent ones are missing, "
        "so pass rates lean to the middle and never-solved prompts do not appear.",
    ),
    Format(
        "verifiers",
        lambda row: row.keys() >= {"task", "traces"},
        LogReader.verifiers,
        "Episodes that failed, and those of a training run's evaluations, are left out. A vf-eval run has no "
        "steps, so it counts as one visit to each prompt.",
    ),
)
