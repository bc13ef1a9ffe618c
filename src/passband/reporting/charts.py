"""The geometry of the figures, as static SVG shapes.

A plot stretches to the page's width, and its text keeps its size. Labels are therefore placed for the narrowest page.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from passband.reporting.page import Bar, Element, Plot, Series

TEAL, PALE_TEAL, RUST, SAND = "#0f766e", "#7cc4b8", "#b4530f", "#f0b97d"
OLIVE, PINK = "#8a8a2b", "#d98ba5"
BLUE, PALE_BLUE, PLUM, GREY, PALE_GREY, INK = "#3b63a8", "#afc6ea", "#7a3b7e", "#98a1ab", "#dfe3e7", "#1c2128"

_HEIGHT, _TOP, _BOTTOM = 280, 40, 44
_NARROWEST = 220
"""Pixels between the axes' ends on a small phone."""
_CHARACTER, _GAP = 7.7, 12
"""Pixels: a digit of DejaVu Sans, the widest usual font, and the space beside a label."""


def stacked(label: str, series: Iterable[Series], values: Iterable[float], whole: float, *cells: str) -> Bar:
    """A bar in which `whole` is the full width."""
    parts = [(each.colour, value / whole) for each, value in zip(series, values, strict=True) if value]
    return Bar(label, parts, cells)


def ticks(low: float, high: float, *, whole: bool, intervals: float = 6) -> list[float]:
    """Round numbers from `low` to `high`, which divide that range into at most so many intervals."""
    rough = (high - low) / intervals
    power = 10.0 ** math.floor(math.log10(rough))
    step = max(next(m * power for m in (1, 2, 5, 10) if m * power >= rough), 1 if whole else 0)
    return [i * step for i in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def _width_of(label: str) -> float:
    return len(label) * _CHARACTER + _GAP


class Axes:
    """A plot whose vertical axis starts at 0. It shows counts up to `top`, or shares where that is None."""

    def __init__(
        self, x_label: str, span: tuple[float, float], y_label: str, top: float | None, *, rates: bool = False
    ) -> None:
        self._span, self._top = span, 1.0 if top is None else max(top, 1) * 1.04
        self._shapes: list[Element] = []
        self._marks: list[Element] = []
        self._legend: dict[Series, None] = {}
        y_name: Callable[[float], str] = "{:.0%}".format if top is None else "{:,.0f}".format
        x_name: Callable[[float], str] = "{:.1f}".format if rates else "{:,.0f}".format
        x_width = max(_width_of(x_name(end)) for end in span)
        self._margins = math.ceil(max(_width_of(y_name(self._top)), x_width / 2)), math.ceil(x_width / 2)
        for value in ticks(0, self._top, whole=top is not None):
            self._rule(span[0], value, span[1], value, "#e7eaed" if value else INK)
            self._label(0, self._y(value) + 4, y_name(value), "end", shift=-6)
        for value in ticks(*span, whole=not rates, intervals=min(6, _NARROWEST / x_width)):
            self._label(self._x(value), self._y(0) + 18, x_name(value))
        self._label(50, _HEIGHT - 6, x_label)
        self._label(0, 13, y_label, "start", shift=-self._margins[0])

    def shade(self, low: float, high: float, label: str) -> None:
        self._box(low, high, 0, self._top, TEAL, opacity=0.08)
        for edge in (low, high):
            self._rule(edge, 0, edge, self._top, TEAL, dashed=True)
        centre, half = self._x((low + high) / 2), 50 * _width_of(label) / _NARROWEST
        if centre < half:
            self._label(self._x(low), _TOP - 7, label, "start")
        elif centre > 100 - half:
            self._label(self._x(high), _TOP - 7, label, "end")
        else:
            self._label(centre, _TOP - 7, label)

    def divide(self, at: Sequence[float], labels: Sequence[str]) -> None:
        """Dashed lines, and a label over each part that they make. No part gets one unless all of them have room."""
        for x in at:
            self._rule(x, 0, x, self._top, INK, dashed=True)
        parts = list(zip(pairwise([0, *map(self._x, at), 100]), labels, strict=True))
        if all((right - left) / 100 * _NARROWEST >= _width_of(label) for (left, right), label in parts):
            for (left, right), label in parts:
                self._label((left + right) / 2, _TOP - 7, label)

    def columns(self, edges: ArrayLike, layers: dict[Series, ArrayLike], gap: float = 0.06) -> None:
        """Stacked columns between neighbouring edges. `gap` is the share of the width left free on each side."""
        bounds = np.asarray(edges, float).tolist()
        base = [0.0] * (len(bounds) - 1)
        for series, values in layers.items():
            for at, value in enumerate(np.asarray(values, float).tolist()):
                if value > 0:
                    inset, tip = (bounds[at + 1] - bounds[at]) * gap, f"{series.label}: {value:,.0f}"
                    left, right = bounds[at] + inset, bounds[at + 1] - inset
                    self._box(left, right, base[at], base[at] + value, series.colour, tip=tip)
                    base[at] += value
                    self._legend[series] = None

    def areas(self, edges: ArrayLike, layers: dict[Series, ArrayLike]) -> None:
        """The same without gaps, as one shape a layer."""
        xs = np.repeat(np.asarray(edges, float), 2)[1:-1]
        base = np.zeros(len(xs))
        for series, values in layers.items():
            top = base + np.repeat(np.nan_to_num(np.asarray(values, float)), 2)
            if (top > base).any():
                outline = self._points([*xs, *xs[::-1]], [*top, *base[::-1]])
                self._shapes.append(
                    Element("polygon", {"points": outline, "fill": series.colour}, series.label)
                )
                self._legend[series] = None
            base = top

    def line(self, series: Series, xs: Sequence[float], ys: Sequence[float]) -> None:
        outline = {"points": self._points(xs, ys), "stroke": series.colour}
        self._shapes.append(Element("polyline", {**outline}, series.label))
        self._legend[series] = None
        if len(xs) == 1:
            self.dot(series, xs[0], ys[0], series.label, fill=series.colour)

    def dot(self, series: Series, x: float, y: float, tip: str, fill: str = "#fff") -> None:
        centre: dict[str, str | float] = {"cx": f"{self._x(x):g}%", "cy": self._y(y)}
        self._marks.append(
            Element("circle", {**centre, "r": 3.5, "fill": fill, "stroke": series.colour}, tip)
        )

    def plot(self, caption: str) -> Plot:
        return Plot(caption, _HEIGHT, self._margins, self._shapes, self._marks, list(self._legend))

    def _x(self, value: float) -> float:
        """In percent of the plot's width."""
        low, high = self._span
        return round(float(100 * (value - low) / (high - low)), 2)

    def _y(self, value: float) -> float:
        return round(float(_HEIGHT - _BOTTOM - value / self._top * (_HEIGHT - _BOTTOM - _TOP)), 1)

    def _points(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{self._x(x):g},{self._y(y):g}" for x, y in zip(xs, ys, strict=True))

    def _box(
        self,
        left: float,
        right: float,
        low: float,
        high: float,
        colour: str,
        *,
        opacity: float = 1,
        tip: str = "",
    ) -> None:
        x, y = self._x(left), self._y(high)
        size = {"width": round(self._x(right) - x, 2), "height": round(self._y(low) - y, 1)}
        self._shapes.append(
            Element("rect", {"x": x, "y": y, **size, "fill": colour, "opacity": opacity}, tip)
        )

    def _rule(self, x1: float, y1: float, x2: float, y2: float, colour: str, *, dashed: bool = False) -> None:
        ends = {"x1": self._x(x1), "y1": self._y(y1), "x2": self._x(x2), "y2": self._y(y2)}
        self._shapes.append(
            Element("line", {**ends, "stroke": colour, "stroke-dasharray": "4 3" if dashed else "none"})
        )

    def _label(self, x: float, y: float, text: str, anchor: str = "middle", shift: float = 0) -> None:
        self._marks.append(
            Element("text", {"x": f"{x:g}%", "y": y, "dx": shift, "text-anchor": anchor}, text)
        )
