"""Predicting difficulty from what costs no rollouts: text, metadata, a column and an earlier build."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.errors import PassbandError
from passband.measurement.planners.steps import EarlierMeasurements
from passband.statistics.text_features import BITS, Sparse, clipped, rarity, weighted, word_counts
from passband.types import Prompt, question_of

_FOLDS = 5
_TEXTS_COMPARED = 200
"""Prompts from which to tell whether most share their text with another. A judgement."""
_RIDGE_PENALTY = 4.0
"""On the squared weights of TF-IDF rows of unit length. A judgement."""


def read_column(prompts: Sequence[Prompt], name: str) -> Floats:
    """A numeric column, NaN where it is blank. Dots in the name reach into nested columns."""
    values = np.full(len(prompts), np.nan)
    for position, prompt in enumerate(prompts):
        value: Any = dict(_flattened(prompt.columns)).get(name)
        try:
            values[position] = math.nan if value in (None, "", "NA", "N/A") else float(value)
        except (TypeError, ValueError, OverflowError):
            raise PassbandError(
                f"--prior-column needs numbers, but {name} is {value!r:.60} in the row with id {prompt.id}. "
                "Name a numeric column. Columns of labels are used without being named."
            ) from None
    if len(prompts) and not np.isfinite(values).any():
        names = ", ".join(key for key, _ in _flattened(prompts[0].columns)) or "none"
        raise PassbandError(
            f"No row has a number in the column {name}, which --prior-column names. "
            f"The first row's other columns are: {names}. If you gave --columns, add it there."
        )
    return np.where(np.isfinite(values), values, np.nan)


def hints_of(earlier: EarlierMeasurements | None, column: Floats | None) -> dict[str, list[Floats]]:
    """For each source, its numbers by position."""
    hints = {} if column is None else {"column": [column]}
    if earlier is not None:
        successes, rollouts = np.asarray(earlier.successes), np.asarray(earlier.rollouts)
        hints["earlier"] = [np.where(rollouts > 0, (successes + 0.5) / (rollouts + 1), np.nan)]
        if earlier.p_hat is not None:
            hints["earlier"].append(np.asarray(earlier.p_hat, float))
        hints["earlier"] += earlier.others
    return hints


def _flattened(columns: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in columns.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _labels(prompt: Prompt, length: int) -> Iterator[str]:
    yield f"subject={prompt.subject}"
    yield f"source={prompt.source}"
    yield f"gold={prompt.gold.isdigit()},{len(prompt.gold).bit_length()}"
    # Two overlapping scales make neighbouring lengths share a label.
    yield f"length={length.bit_length()}"
    yield f"length~{(length * 7 // 5).bit_length()}"
    for key, value in _flattened(prompt.columns):
        if isinstance(value, float):
            yield f"{key}:{value:.1g}"
        elif isinstance(value, int) or (isinstance(value, str) and len(value) <= 60):
            yield f"{key}:{value}"


def _state(task: Prompt) -> tuple[str, list[str]]:
    """For tasks that share their text: the words in their columns, and labels that near numbers share."""
    texts, labels = [], []
    for key, value in _flattened(task.columns):
        size = len(value) if isinstance(value, str | list) else value
        if isinstance(size, int | float):
            halves = math.copysign(2 * math.log2(1 + abs(size)), size)
            labels += [f"{key}~{halves // 1}", f"{key}~~{(halves + 0.5) // 2}"]
        if isinstance(value, str | list):
            texts.append(clipped(str(value)))
    return " ".join(texts), labels


def _ridge(rows: Sparse, targets: Floats, trains: Floats) -> Floats:
    """For each fold, the w that minimises |trains * (rows @ w - targets)|^2 + penalty * |w|^2.

    A few steps of conjugate gradients, all folds at once. Stopping early only shrinks w further.
    """
    residual = rows.T @ (trains * targets).astype(np.float32)
    solution, direction = np.zeros_like(residual), residual.copy()
    norm = np.einsum("ij,ij->j", residual, residual) + 1e-20
    for _ in range(6):
        image = rows.T @ (trains * (rows @ direction)) + _RIDGE_PENALTY * direction
        step = norm / (np.einsum("ij,ij->j", direction, image) + 1e-20)
        solution += step * direction
        residual -= step * image
        previous, norm = norm, np.einsum("ij,ij->j", residual, residual) + 1e-20
        direction = residual + norm / previous * direction
    return np.asarray(solution)


class DifficultyRegression:
    """A cross-fitted regression: a prompt's score comes from the four folds that it is not in.

    The hints enter as piecewise-linear functions, so their scale and direction do not matter. A ridge regression
    on text and metadata fits what they leave. Only the first `head` prompts in measuring order teach it.
    """

    def __init__(
        self, prompts: Sequence[Prompt], order: Ints, hints: dict[str, list[Floats]], head: int
    ) -> None:
        self._prompts, self._order = prompts, order
        self._hints = [
            (source, values[order], np.unique(np.quantile(known, np.linspace(0, 1, 6))))
            for source, columns in hints.items()
            for values in columns
            if len(known := values[np.isfinite(values)])
        ]
        first = order[: min(head, _TEXTS_COMPARED)].tolist()
        self._texts_repeat = 2 * len({prompts[position].text for position in first}) <= len(first)
        words, labels = self._read(0, head)
        self._rarity, self._repeated = rarity(words), rarity(labels) > 0
        self._used = np.flatnonzero(np.concatenate([self._rarity > 0, self._repeated]))
        self._rows = self._join(words, labels)
        self._lines = self._piecewise_linear(0, head)
        self.trust: dict[str, float] = {}
        """For each source, cov(its part of the score, target) / var(target)."""

    def _read(self, start: int, stop: int) -> tuple[Sparse, Sparse]:
        from scipy.sparse import csr_array

        columns: list[int] = []
        pointers = [0]

        def texts() -> Iterator[str]:
            for position in self._order[start:stop].tolist():
                prompt = self._prompts[position]
                text = question_of(prompt.prompt)
                labels = list(_labels(prompt, len(text)))
                if self._texts_repeat:
                    more_text, more_labels = _state(prompt)
                    text, labels = f"{text} {more_text}", labels + more_labels
                columns.extend(sorted({crc32(x.encode(errors="replace")) % 2**BITS for x in labels}))
                pointers.append(len(columns))
                yield text

        words = word_counts(texts())
        return words, csr_array((np.full(len(columns), 0.3, np.float32), columns, pointers), words.shape)

    def _join(self, words: Sparse, labels: Sparse) -> Sparse:
        from scipy.sparse import hstack

        return hstack([weighted(words, self._rarity), labels], format="csr")[:, self._used]

    def _piecewise_linear(self, start: int, stop: int) -> Floats:
        lines = [np.ones(stop - start)]
        for _, values, knots in self._hints:
            known = np.isfinite(values[start:stop])
            lines += [np.where(known, np.interp(values[start:stop], knots, y), 0) for y in np.eye(len(knots))]
        return np.column_stack(lines)

    def fit(self, targets: Floats, measured: Flags) -> tuple[Floats, float]:
        """The head's scores, and their out-of-sample correlation with the targets."""
        at = np.flatnonzero(measured)
        y, lines, own = targets[at] - targets[at].mean(), self._lines[at], at % _FOLDS
        trains = (own[:, None] != np.arange(_FOLDS)).astype(np.float32)
        penalty = np.eye(lines.shape[1])
        self._slopes = np.column_stack(
            [
                np.linalg.solve((lines.T * train) @ lines + penalty, lines.T @ (train * y))
                for train in trains.T
            ]
        )
        self._weights = _ridge(self._rows[at], y[:, None] - lines @ self._slopes, trains)
        parts = self._parts(self._rows, self._lines, 0)
        centred = parts[at] - parts[at].mean(axis=0)
        mix = np.linalg.solve(centred.T @ centred + 1e-9 * np.eye(parts.shape[1]), centred.T @ y)
        # Cross-fitting makes a useless score look slightly reversed, which is no signal either.
        self._mix = np.maximum(mix, 0)
        shares = self._mix * (centred.T @ y) / (y @ y + 1e-9)
        self.trust = {"text": float(max(shares[0], 0))}
        column = 1
        for source, _, knots in self._hints:
            part = lines[:, column : column + len(knots)] @ self._slopes[column : column + len(knots)]
            share = self._mix[1] * (part[np.arange(len(at)), own] @ y) / (y @ y + 1e-9)
            self.trust[source] = self.trust.get(source, 0.0) + float(share)
            column += len(knots)
        score = centred @ self._mix
        return parts @ self._mix, float(score @ y / np.sqrt((score @ score) * (y @ y) + 1e-18))

    def _parts(self, rows: Sparse, lines: Floats, start: int) -> Floats:
        at = np.arange(len(lines))
        by_fold = [rows @ self._weights, lines @ self._slopes][: 2 if self._hints else 1]
        return np.column_stack([part[at, (start + at) % _FOLDS] for part in by_fold])

    def score(self, start: int, stop: int) -> Floats:
        """The scores of prompts beyond the head, under the last fit."""
        rows = self._join(*self._read(start, stop))
        return np.asarray(self._parts(rows, self._piecewise_linear(start, stop), start) @ self._mix)
