"""The geometry of the figures, as static SVG shapes."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from passband.reporting.page import Bar, Element, Plot, Series

TEAL, PALE_TEAL, RUST, SAND = "#0f766e", "#7cc4b8", "#b4530f", "#f0b97d"
OLIVE, PINK = "#8a8a2b", "#d98ba5"
BLUE, PALE_BLUE, PLUM, GREY, PALE_GREY, INK = "#3b63a8", "#afc6ea", "#7a3b7e", "#98a1ab", "#dfe3e7", "#1c2128"

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 760, 66, 16, 20, 44


def stacked(label: str, series: Iterable[Series], values: Iterable[float], whole: float, *cells: str) -> Bar:
    """A bar in which `whole` is the full width."""
    parts = [(each.colour, value / whole) for each, value in zip(series, values, strict=True) if value]
    return Bar(label, parts, cells)


def ticks(low: float, high: float, *, whole: bool) -> list[float]:
    """Round numbers from `low` to `high`, at most seven."""
    rough = (high - low) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = max(next(m * power for m in (1, 2, 5, 10) if m * power >= rough), 1 if whole else 0)
    return [i * step for i in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


class Axes:
    """A plot whose vertical axis starts at 0. It shows counts up to `top`, or shares where that is None."""

    def __init__(
        self, x_label: str, span: tuple[float, float], y_label: str, top: float | None, *,
        height: int = 260, rates: bool = False,
    ) -> None:  # fmt: skip
        self._span, self._height = span, height
        self._top = 1.0 if top is None else max(top, 1) * 1.04
        self._shapes: list[Element] = []
        self._legend: dict[Series, None] = {}
        name: Callable[[float], str] = "{:.0%}".format if top is None else "{:,.0f}".format
        for value in ticks(0, self._top, whole=top is not None):
            self._rule(span[0], value, span[1], value, "#e7eaed" if value else INK)
            self._label(_LEFT - 8, self._y(value) + 4, name(value), "end")
        for value in ticks(*span, whole=not rates):
            self._label(self._x(value), self._y(0) + 18, f"{value:.1f}" if rates else f"{value:,.0f}")
        self._label((_LEFT + _WIDTH - _RIGHT) / 2, height - 6, x_label)
        self._label(-self._y(self._top / 2), 11, y_label, transform="rotate(-90)")

    def shade(self, low: float, high: float, label: str) -> None:
        self._box(low, high, 0, self._top, TEAL, opacity=0.08)
        for edge in (low, high):
            self._rule(edge, 0, edge, self._top, TEAL, dashed=True)
        self._label(self._x((low + high) / 2), _TOP - 7, label)

    def mark(self, at: float, label: str = "") -> None:
        self._rule(at, 0, at, self._top, INK, dashed=True)
        self._label(min(max(self._x(at), _LEFT + 20), _WIDTH - 45), _TOP - 7, label)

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
        # Drawn twice, a single point shows as a dot.
        points = self._points([*xs, xs[-1]], [*ys, ys[-1]])
        style = {
            "fill": "none",
            "stroke": series.colour,
            "stroke-linecap": "round",
            "stroke-linejoin": "round",
        }
        width = 2 if len(xs) > 1 else 8
        self._shapes.append(
            Element("polyline", {"points": points, "stroke-width": width, **style}, series.label)
        )
        self._legend[series] = None

    def plot(self, caption: str) -> Plot:
        return Plot(caption, _WIDTH, self._height, self._shapes, list(self._legend))

    def _x(self, value: float) -> float:
        low, high = self._span
        return round(float(_LEFT + (value - low) / (high - low) * (_WIDTH - _LEFT - _RIGHT)), 1)

    def _y(self, value: float) -> float:
        return round(float(self._height - _BOTTOM - value / self._top * (self._height - _BOTTOM - _TOP)), 1)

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
        size = {"width": round(self._x(right) - x, 1), "height": round(self._y(low) - y, 1)}
        self._shapes.append(
            Element("rect", {"x": x, "y": y, **size, "fill": colour, "opacity": opacity}, tip)
        )

    def _rule(self, x1: float, y1: float, x2: float, y2: float, colour: str, *, dashed: bool = False) -> None:
        ends = {"x1": self._x(x1), "y1": self._y(y1), "x2": self._x(x2), "y2": self._y(y2)}
        self._shapes.append(
            Element("line", {**ends, "stroke": colour, "stroke-dasharray": "4 3" if dashed else "none"})
        )

    def _label(self, x: float, y: float, text: str, anchor: str = "middle", **more: str) -> None:
        self._shapes.append(Element("text", {"x": x, "y": y, "text-anchor": anchor, **more}, text))
