"""The report of a training run."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from passband._support.files import sha256_of
from passband._support.wording import counted, of_all, percent, shortened, spoken
from passband.curriculum.log import FOLDER, GROUPS
from passband.history import History, read_history
from passband.recipe import Measuring
from passband.records import provenance
from passband.records.publishing import REPORT
from passband.reporting import charts
from passband.reporting.charts import Axes
from passband.reporting.facts import plain
from passband.reporting.page import MOST_ROWS, Block, Page, Paragraph, Series, Table
from passband.reporting.settings import Reporting
from passband.types import Band

_MOST_SPANS = 100
_GROUPS_A_SPAN = 64
_MOST_MARKS = 8
_MOST_FILES = 10
_NONE, _BELOW, _INSIDE, _ABOVE, _ALL, _FLAT = range(6)
_KINDS = (
    Series("none solved", charts.RUST),
    Series("below the band", charts.SAND),
    Series("in the band", charts.TEAL),
    Series("above the band", charts.PALE_BLUE),
    Series("all solved", charts.BLUE),
    Series("one partial reward", charts.GREY),
)
_ALARMS = {"narrow": "the band is narrow", "low": "the band is running dry", "dry": "the band has run dry"}


def training_page(path: Path, **settings: Any) -> tuple[Page, Path]:
    """The page, and where it belongs. `settings` are the fields of `Reporting`."""
    asked = Reporting.of(**settings)
    run = read_history(path, solved_by=asked.solved_by, solved_at=asked.solved_at)
    time, log = _Timeline(run, asked.band), run.files[0]
    if log.name == GROUPS and not log.with_name(provenance.FILE).exists():
        home = log.with_name(REPORT)
    else:
        # Neither another log's report nor a build's is overwritten.
        home = path / REPORT if path.is_dir() else path.with_name(f"{path.stem}.{REPORT}")
    folder = home.resolve().parent
    title = (folder.parent if folder.name == FOLDER else folder).name if home.name == REPORT else path.stem
    kind = f"Curriculum recipe {run.record['recipe']}" if "recipe" in run.record else f"{run.format} log"
    rollouts = f", of {counted(int(run.rollouts.sum()), 'rollout')}" * (run.format != "trace")
    page = Page(
        "training report",
        shortened(title),
        f"{shortened(kind)} · {time.unit}s {time.first:,} to {time.last:,}",
        [
            (f"{len(run.step):,}", f"groups{rollouts}"),
            (percent(time.silent.mean()), "of groups were silent"),
            (percent((time.kind == _INSIDE).mean()), "of groups were in the band"),
            (f"{len(run.ids):,}", "distinct prompts drawn"),
        ],
        _abstract(run, time),
        {
            "Silent groups": _silence(run, time),
            "Band occupancy": _occupancy(time),
            "Prompts and retirements": _prompts(run, time),
            "Schedule": _schedule(time),
            "Provenance": _provenance(run, asked),
        },
    )
    return page, home


class _Timeline:
    """The groups, each classed against the band of its step, in spans of equally many steps."""

    def __init__(self, run: History, band: tuple[float, float] | None) -> None:
        self.unit = "visit" if run.format == "trace" else "step"
        self.first, self.last = int(run.step.min()), int(run.step.max())
        steps = self.last - self.first + 1
        self.width = -(-steps // min(max(len(run.step) // _GROUPS_A_SPAN, 10), _MOST_SPANS))
        self.span = (run.step - self.first) // self.width
        self.groups = np.bincount(self.span)
        self.edges = (
            np.minimum(self.first + self.width * np.arange(len(self.groups) + 1), self.last + 1) - 0.5
        )
        self.events = _renumbered(run.record.get("schedule", []))
        self.stages = [e for e in self.events if e["event"] == "stage" and e.get("band") and not band]
        rules = run.record.get("rules") or {}
        self.band = Band(
            *(band or rules.get("keep") or rules.get("admit") or Measuring.model_fields["band"].default)
        )
        bands = np.array([stage["band"] for stage in self.stages] or [self.band])
        stage_of = np.searchsorted([stage["step"] for stage in self.stages[1:]], run.step, side="right")
        (low, high), rate = bands[stage_of].T, run.reward / run.rollouts
        self.kind = np.select(
            [rate == 0, rate == 1, run.silent, rate < low, rate > high],
            [_NONE, _ALL, _FLAT, _BELOW, _ABOVE],
            _INSIDE,
        )
        self.silent, self.graded = run.silent, bool(run.partial.any())
        self.rate = "mean reward" if self.graded else "pass rate"

    @property
    def pooling(self) -> str:
        return f" Each value pools the groups of {self.width:,} {self.unit}s." * (self.width > 1)

    def share(self, of: NDArray[Any]) -> NDArray[np.float64]:
        """The mean in each span; NaN where it has no group."""
        return np.asarray(np.bincount(self.span, of) / np.where(self.groups, self.groups, np.nan))

    def axes(self, label: str, top: float | None = None) -> Axes:
        return Axes(self.unit.capitalize(), (self.edges[0], self.edges[-1]), label, top)

    def draw(self, axes: Axes, series: Series, values: NDArray[Any]) -> None:
        centres, seen = (self.edges[1:] + self.edges[:-1]) / 2, self.groups > 0
        axes.line(series, centres[seen].tolist(), values[seen].tolist())


def _renumbered(schedule: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A curriculum that was carried into a new run still lists the old run's events. They move to before its start."""
    events: list[dict[str, Any]] = []
    for event in schedule:
        if event["event"] == "renumbered":
            events = [{**old, "step": old["step"] + event["step"] - event["was"]} for old in events]
        else:
            events.append(event)
    return events


def _abstract(run: History, time: _Timeline) -> str:
    text = f"{percent(run.rollouts[time.silent].sum(), run.rollouts.sum())} of the rollouts went into silent groups."
    if (quarter := (time.last - time.first + 1) // 4) > 0:
        early, late = run.step < time.first + quarter, run.step > time.last - quarter
        silent = [percent(time.silent[part].mean()) for part in (early, late)]
        solved = [percent(run.reward[part].sum(), run.rollouts[part].sum()) for part in (early, late)]
        text += (
            f" From the first quarter of the run to the last, the silent share went from {silent[0]} to {silent[1]}, "
            f"and the {time.rate} of the drawn prompts from {solved[0]} to {solved[1]}."
        )
    if alarm := next((event for event in reversed(time.events) if event["event"] in _ALARMS), None):
        text += f" At step {alarm['step']:,} the curriculum warned that {_ALARMS[alarm['event']]}."
    return f"{text} {run.leaves_out}".strip()


def _silence(run: History, time: _Timeline) -> Iterator[Block]:
    axes = time.axes("Share")
    time.draw(
        axes, Series(f"{time.rate} of the drawn prompts", charts.GREY), time.share(run.reward / run.rollouts)
    )
    if not run.used.all():
        time.draw(axes, Series("groups left out of the loss", charts.SAND), time.share(1 - run.used))
    time.draw(axes, Series("silent groups", charts.PLUM), time.share(time.silent))
    yield axes.plot(
        f"The share of generated groups that were silent: all of their rollouts earned the same. The {time.rate} is "
        f"that of the prompts that were drawn, so it is no measure of the policy's progress.{time.pooling}"
    )


def _occupancy(time: _Timeline) -> Iterator[Block]:
    axes = time.axes("Share of groups")
    kinds = _KINDS if time.graded else _KINDS[:_FLAT]
    axes.areas(time.edges, {series: time.share(time.kind == kind) for kind, series in enumerate(kinds)})
    pairs = zip(time.stages, time.stages[1:], strict=False)
    changes = [
        new for old, new in pairs if old["band"] != new["band"] and time.first < new["step"] <= time.last
    ]
    for stage in changes:
        axes.mark(stage["step"] - 0.5, _rates(stage["band"]) if len(changes) <= _MOST_MARKS else "")
    band = _rates(time.stages[0]["band"] if time.stages else time.band)
    yield axes.plot(
        f"Groups by their observed {time.rate}, against the band {band}"
        + (", and from each dashed line on against the one named there" if changes else "")
        + ". A group is a small sample: a prompt whose true pass rate is in the band often gives a group outside it."
        + time.pooling
    )


def _prompts(run: History, time: _Timeline) -> Iterator[Block]:
    first_span = np.full(run.prompt.max() + 1, len(time.groups))
    np.minimum.at(first_span, run.prompt, time.span)
    curves = {
        Series("distinct prompts drawn", charts.TEAL): np.bincount(first_span, minlength=len(time.groups))
    }
    totals = Counter[str]()
    for name, series in (
        ("retired", Series("retirements", charts.BLUE)),
        ("returned", Series("returns", charts.RUST)),
    ):
        if events := [event for event in time.events if event["event"] == name]:
            spans = (
                np.clip([event["step"] for event in events], time.first, time.last) - time.first
            ) // time.width
            curves[series] = np.bincount(spans, [len(event["ids"]) for event in events], len(time.groups))
            totals[name] = int(curves[series].sum())
    visits, pool = np.bincount(run.prompt), run.record.get("prompts")
    yield Paragraph(
        f"The run drew {counted(len(visits), 'distinct prompt')}{f' of {pool:,}' if pool else ''}; the median one "
        f"gave {counted(int(np.median(visits)), 'group')} and the most used one {visits.max():,}. "
        f"The effective number of prompts, (Σ groups)² / Σ groups², is {visits.sum() ** 2 / (visits @ visits):,.0f}. "
        + (
            f"The curriculum made {counted(totals['retired'], 'retirement')} of prompts that kept being solved, and "
            f"undid {totals['returned']:,} after a failure."
            if totals
            else "No retirement is recorded."
        )
    )
    axes = time.axes("Prompts so far", max(curve.sum() for curve in curves.values()))
    for series, curve in curves.items():
        time.draw(axes, series, curve.cumsum())
    again = " A prompt whose retirement has run out may be retired, and counted, again." * bool(totals)
    yield axes.plot(
        f"Running totals of prompts, by the {time.unit} in which each was first drawn or was retired.{again}"
    )


def _schedule(time: _Timeline) -> Iterator[Block]:
    events = [event for event in time.events if "ids" not in event]
    shown = events if len(events) <= MOST_ROWS else events[: MOST_ROWS // 2] + events[-MOST_ROWS // 2 :]
    if shown:
        yield Table(
            f"Band changes, warnings and changes of settings.{of_all(len(shown), len(events))}",
            ("Step", "Event"),
            [(f"{event['step']:,}", _told(event)) for event in shown],
            2,
        )


def _told(event: dict[str, Any]) -> str:
    kind = event["event"]
    if kind == "stage":
        return f"Stage {event['stage'] + 1} begins" + (
            f", with the band {_rates(event['band'])}" if event["band"] else ""
        )
    if kind in _ALARMS:
        return f"{_ALARMS[kind].capitalize()}: about {event['supply']:,.0f} prompts would still give a mixed group"
    if kind == "short":
        domain = shortened(event["domain"])
        return f"The domain {domain} runs short: about {event['supply']:,} prompts would give a mixed group"
    if kind == "measured":
        return f"New measurements of {counted(event['prompts'], 'prompt')} are added, as of step {event['at_step']:,}"
    return f"{spoken(kind).capitalize()}: {plain({k: v for k, v in event.items() if k not in ('step', 'event')})}"


def _provenance(run: History, asked: Reporting) -> Iterator[Block]:
    facts: dict[str, Any] = {"solved read from": run.solved_from, "solved at": asked.solved_at}
    facts |= {name: value for name, value in run.record.items() if name not in ("schedule", "version")}
    rows = [(spoken(name), plain(value)) for name, value in facts.items() if value not in (None, [])]
    if rows:
        yield Table("How the log was written and read.", ("Fact", "Value"), rows[:MOST_ROWS], 2)
    files = [(shortened(str(file.resolve()), 200), sha256_of(file)) for file in run.files[:_MOST_FILES]]
    yield Table(f"The log.{of_all(len(files), len(run.files))}", ("File", "SHA-256"), files, 2)


def _rates(band: Band | list[float]) -> str:
    return f"{band[0]:g} to {band[1]:g}"
