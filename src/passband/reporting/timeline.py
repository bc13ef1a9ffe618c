"""A training run's groups over time, as its charts show them."""

from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from passband._support.wording import counted
from passband.history import History
from passband.recipe import Measuring
from passband.reporting.charts import INK, Axes
from passband.reporting.page import Series
from passband.types import Band

NONE, BELOW, INSIDE, ABOVE, ALL, FLAT = range(6)
_MOST_SPANS = 100
_GROUPS_A_SPAN = 64
_FEW_GROUPS = 30
"""A judgement: a share of fewer groups can be 18 points off, at two standard errors."""


class Timeline:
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
        self.bands, self.band_origin = self._bands(run.record, band)
        """Each band by the step from which it holds, and in words where they come from."""
        stage_of = np.searchsorted(list(self.bands), run.step, side="right") - 1
        (low, high), rate = np.array(list(self.bands.values()))[stage_of].T, run.reward / run.rollouts
        self.kind = np.select(
            [rate == 0, rate == 1, run.silent, rate < low, rate > high],
            [NONE, ALL, FLAT, BELOW, ABOVE],
            INSIDE,
        )
        self.silent, self.graded = run.silent, bool(run.partial.any())
        self.rate = "mean reward" if self.graded else "pass rate"
        self._thin = np.flatnonzero((self.groups > 0) & (self.groups < _FEW_GROUPS)).tolist()

    def _bands(
        self, record: dict[str, Any], asked: tuple[float, float] | None
    ) -> tuple[dict[int, Band], str]:
        rules, source = record.get("rules") or {}, record.get("source") or {}
        stages = [event for event in self.events if event["event"] == "stage" and event.get("band")]
        if stages and not asked:
            starts = {self.first: Band(*stages[0]["band"])}
            starts |= {max(s["step"], self.first): Band(*s["band"]) for s in stages if s["step"] <= self.last}
            changes = (next(run) for _, run in groupby(sorted(starts.items()), itemgetter(1)))
            return dict(changes), "the curriculum's band"
        candidates = {
            "the band that was asked for": asked,
            "the curriculum's band": rules.get("keep") or rules.get("admit"),
            "the band of the build that the curriculum was loaded from": source.get("band"),
            "the default band, since the log names none": Measuring.model_fields["band"].default,
        }
        return next(({self.first: Band(*band)}, origin) for origin, band in candidates.items() if band)

    def share(self, of: NDArray[Any]) -> NDArray[np.float64]:
        """The mean in each span; NaN where it has no group."""
        return np.asarray(np.bincount(self.span, of) / np.where(self.groups, self.groups, np.nan))

    def axes(self, label: str, top: float | None = None) -> Axes:
        return Axes(self.unit.capitalize(), (self.edges[0], self.edges[-1]), label, top)

    def draw(self, axes: Axes, series: Series, values: NDArray[Any]) -> None:
        seen = self.groups > 0
        axes.line(series, self._centres[seen].tolist(), values[seen].tolist())

    def draw_mean(self, axes: Axes, series: Series, of: NDArray[Any]) -> None:
        """A line, with a hollow point wherever it rests on few groups."""
        self.draw(axes, series, means := self.share(of))
        for span in self._thin:
            axes.dot(series, self._centres[span], means[span], self._size_of(span))

    def ring_thin(self, axes: Axes) -> None:
        """Put a ring on top of each column that rests on few groups."""
        for span in self._thin:
            axes.dot(Series("", INK), self._centres[span], 1, self._size_of(span))

    def pooling(self, thin_mark: str) -> str:
        """For a caption: what the values rest on. `thin_mark` is how the chart draws those of few groups."""
        sizes = self.groups[self.groups > 0]
        usual = f"{sizes.min():,} to " * bool(sizes.min() < sizes.max()) + counted(int(sizes.max()), "group")
        text = (
            f" Each value rests on {usual}"
            + f", from up to {self.width:,} {self.unit}s" * (self.width > 1)
            + "."
        )
        if self._thin:
            text += f" {thin_mark} has fewer than {_FEW_GROUPS}, and may be far off by chance."
        if sizes[-1] < min(_FEW_GROUPS, sizes.max()):
            text += f" The last rests on {self._size_of(-1)}."
        return text

    @property
    def _centres(self) -> NDArray[Any]:
        return np.asarray((self.edges[1:] + self.edges[:-1]) / 2)

    def _size_of(self, span: int) -> str:
        return counted(self.groups.item(span), "group")


def _renumbered(schedule: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A curriculum that was carried into a new run still lists the old run's events. They move to before its start."""
    events: list[dict[str, Any]] = []
    for event in schedule:
        if event["event"] == "renumbered":
            events = [{**old, "step": old["step"] + event["step"] - event["was"]} for old in events]
        else:
            events.append(event)
    return events
