"""What stands for a missing value in each column of a table."""

from functools import partial
from typing import Any

import numpy as np

from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.arrays import Chunked
from gpuclust.distributed.chunked.medians import medians_between
from gpuclust.distributed.chunked.on_host import combined, mapped
from gpuclust.tables.frames import Table

WEIGHT_BITS = 60  # Whole weights that sum to less than 2 to this power stay exact.


def filled(table: Table, missing: str, weights: Array | None) -> tuple[Array, dict[int, Any]]:
    """Return the values with no gaps, and each column's fill, even if it has no gap today."""
    values, counts = table.values, {place: len(own) for place, own in table.categories.items()}
    if missing == "error":
        return values, {}
    totals = combined(_added, partial(_totals, counts), values, weights)
    if lacking := [place for place, own in enumerate(totals) if not own[0]]:
        raise ValueError(f"column {table.name(lacking[0])!r} has no value in a row of any weight")
    means = [own[1] / own[0] for own in totals]
    middles = np.array(means if missing == "mean" else _medians(values, weights), values.dtype)
    fills: dict[int, Any] = dict(enumerate(middles.tolist()))
    for place, known in table.categories.items():
        middles[place] = commonest = totals[place][1:].argmax()
        fills[place] = known[commonest]
    return mapped(partial(_with_fills, middles), values), fills


def _with_fills(fills: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.where(np.isnan(values), fills, values))


def _given(column: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, Any]:
    counts = ~np.isnan(column) if weights is None else ~np.isnan(column) & (weights > 0)
    return column[counts].astype(np.float64), None if weights is None else weights[counts]


def _totals(n_categories: dict[int, int], values: np.ndarray, weights: Any) -> list[np.ndarray]:
    """For each column, the weight of its values, and then their sum or each category's weight."""
    totals = []
    for place, column in enumerate(values.T):
        given, own = _given(column, weights)
        if place in n_categories:
            sums = np.bincount(given.astype(np.int64), own, n_categories[place])
        else:
            sums = np.sum(given if own is None else given * own)
        totals.append(np.append(len(given) if own is None else own.sum(), sums))
    return totals


def _added(totals: list[np.ndarray], more: list[np.ndarray]) -> list[np.ndarray]:
    return list(map(np.add, totals, more))


def _medians(values: Array, weights: Array | None) -> np.ndarray:
    by_chunk = combined(np.append, _own_medians, values, weights).reshape(-1, values.shape[1])
    if not isinstance(values, Chunked):
        return by_chunk[0]
    zeros: Array = values.zeros()
    whole = zeros.astype(np.int64) + 1
    if weights is not None:
        whole = np.rint(np.ldexp(weights, WEIGHT_BITS - np.frexp(weights.sum())[1])).astype(
            np.int64
        )
    low, high = (fold.reduce(by_chunk, keepdims=True) for fold in (np.fmin, np.fmax))
    return medians_between(low, high, values, zeros, whole)[0]


def _own_medians(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return np.array([_median(*_given(column, weights)) for column in values.T])


def _median(values: np.ndarray, weights: np.ndarray | None) -> float:
    if not len(values):
        return np.nan
    if weights is None:
        return float(np.median(values))
    order = values.argsort()
    totals = weights[order].cumsum()
    middles = [totals.searchsorted(totals[-1] / 2), totals.searchsorted(totals[-1] / 2, "right")]
    return float(values[order[middles]].mean())
