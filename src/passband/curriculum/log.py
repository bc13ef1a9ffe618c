"""The record of a training run: every group, and the curriculum's schedule.

A folder holds `groups.jsonl`, with a line for each group, and `curriculum.json`, which has the version of
both, the curriculum's settings and its schedule.
"""

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from passband._support.files import json_line, replacing
from passband._support.logging import log
from passband.curriculum.core import Curriculum
from passband.curriculum.earned import Earned
from passband.curriculum.evidence import Id
from passband.errors import PassbandError, refuse_newer

LOG_VERSION = 2
"""Format 2 added `credit` and `domain`. A line of format 1 is a line of format 2 without them."""
FOLDER = "passband"
"""Where the adapters keep the record, inside the trainer's output folder."""
GROUPS, PROVENANCE, STATE = "groups.jsonl", "curriculum.json", "curriculum_state.json"
_ARCHIVE = "history"


class Group(NamedTuple):
    """One line of `groups.jsonl`."""

    id: Id
    step: int
    """The trainer's step that the group was generated for, from 1."""
    rewards: Sequence[float | None]
    """As the trainer saw them, shaping included. None where a rollout had none."""
    solved: Sequence[bool | None]
    used: bool = True
    """Whether the group went into the loss."""
    credit: Sequence[float | None] | None = None
    """What the curriculum observed, from 0 to 1. Only where a rollout earned part of the reward."""
    domain: str | None = None


def from_float32(reward: float) -> float:
    """A trainer's reward, cut to the seven digits that 32 bits hold."""
    return float(f"{reward:.7g}")


def step_metrics(groups: Sequence[Group], refills: int) -> dict[str, float]:
    """What a trainer logs about the groups generated for one step, and about each domain's as `NAME/DOMAIN`."""
    metrics = _shares(groups) | {"refills": refills}
    by_domain: dict[str, list[Group]] = {}
    for group in groups:
        if group.domain is not None:
            by_domain.setdefault(group.domain, []).append(group)
    for domain, own in sorted(by_domain.items()):
        metrics |= {f"{name}/{domain}": value for name, value in _shares(own).items()}
    return metrics


def _shares(groups: Sequence[Group]) -> dict[str, float]:
    earned = [Earned.of(list(group.credit or group.solved)) for group in groups]
    return {
        "silent": sum(not each.mixed for each in earned) / max(len(groups), 1),
        "solved": sum(each.total for each in earned) / max(sum(each.rollouts for each in earned), 1),
        "dropped": sum(not group.used for group in groups) / max(len(groups), 1),
    }


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise PassbandError(f"{path} is damaged ({error}). Restore it, or use another checkpoint.") from None


class TrainingLog:
    """Writes a run's record, from one process: `begin`, then `write` each step's groups."""

    def __init__(
        self, folder: str | os.PathLike[str], curriculum: Curriculum, trainer: Mapping[str, Any] | None = None
    ) -> None:
        self.folder, self.curriculum, self.trainer = Path(folder), curriculum, dict(trainer or {})
        self._saved: tuple[int, ...] | None = None

    def begin(self, step: int = 0, earlier: str | os.PathLike[str] | None = None) -> None:
        """Start after `step`: 0 for a new run, or the step of the checkpoint that is resumed.

        Groups up to that step are kept, from the record in `earlier` if the run has moved. If this folder
        holds any others, its old record goes to `history/`, so that the log never mixes two runs.
        """
        source = self.folder if earlier is None else Path(earlier)
        for folder in (source, self.folder):
            read_provenance(folder)
        groups = self.folder / GROUPS
        with replacing(groups) as file:
            file.writelines(_lines_until(source / GROUPS, step))
            moved = source.resolve() != self.folder.resolve()
            if groups.exists() and groups.stat().st_size > (0 if moved else file.tell()):
                self._set_aside()
        self.save()

    def write(self, groups: Iterable[Group]) -> None:
        """Add groups that the curriculum has observed. The record is then current, even if the run is killed."""
        rows = (
            {name: value for name, value in group._asdict().items() if value is not None} for group in groups
        )
        with (self.folder / GROUPS).open("ab") as file:
            file.write(b"".join(map(json_line, rows)))
        if self._saved != self._position():
            self.save()

    def save(self) -> None:
        """Bring `curriculum.json` up to date."""
        self._saved = self._position()
        record = {
            "version": LOG_VERSION,
            "passband": version("passband"),
            "trainer": self.trainer,
            **self.curriculum.describe(),
            "step": self.curriculum.step,
            "schedule": self.curriculum.schedule,
        }
        with replacing(self.folder / PROVENANCE) as file:
            file.write(orjson.dumps(record, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))

    def _position(self) -> tuple[int, ...]:
        """Changes whenever `curriculum.json` would."""
        schedule = self.curriculum.schedule
        return self.curriculum.step, len(schedule), len(schedule[-1].get("ids", ())) if schedule else 0

    def _set_aside(self) -> None:
        places = (self.folder / _ARCHIVE / str(number) for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        for name in (PROVENANCE, GROUPS):
            if (self.folder / name).exists():
                shutil.copy2(self.folder / name, place / name)
        log.info("The earlier record of training is kept in %s.", place)


def read_provenance(folder: Path) -> dict[str, Any] | None:
    """A record's `curriculum.json`, or None if it has none. A newer format is refused."""
    path = folder / PROVENANCE
    if not path.exists():
        return None
    record: dict[str, Any] = read_json(path)
    refuse_newer(path, record.get("version", 0), LOG_VERSION)
    return record


def _lines_until(path: Path, step: int) -> Iterator[bytes]:
    if not step or not path.exists():
        return
    with path.open("rb") as file:
        # A run that was killed may have left half a line at the end.
        whole = (line for line in file if line.endswith(b"\n"))
        try:
            yield from (line for line in whole if orjson.loads(line)["step"] <= step)
        except (orjson.JSONDecodeError, KeyError, TypeError):
            raise PassbandError(
                f"{path} has a line that is not a group. Repair the file or move it."
            ) from None
