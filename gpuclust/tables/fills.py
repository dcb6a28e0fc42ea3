"""What stands for a gap in each column of a table."""

from functools import partial
from typing import Any

import numpy as np

from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.arrays import Chunked
from gpuclust.distributed.chunked.medians import medians_between
from gpuclust.distributed.chunked.on_host import combined
from gpuclust.tables.columns import Column

WEIGHT_BITS = 60  # Whole weights that sum to less than 2 to this power stay exact.


def with_fills(
    columns: list[Column], values: Array, weights: Array | None, by_mean: bool
) -> list[Column]:
    """Give each column its median or mean, or its commonest category or flag."""
    is_middle = [own.role in ("number", "ordered", "date") for own in columns]
    counts = [0 if is_middle[at] else len(own.categories or "01") for at, own in enumerate(columns)]
    totals = combined(_added, partial(_totals, counts), values, weights)
    medians, filled = _medians(values, weights), []
    for column, count, total, median in zip(columns, counts, totals, medians, strict=True):
        if count:
            fill = int(total[1:].argmax())
        elif column.role == "number":
            fill = values.dtype.type(total[1] / total[0] if by_mean else median).item()
        else:
            fill = int(np.floor(median))
        fill = column.categories[fill] if column.categories else fill
        filled.append(column if column.is_tick else column._replace(fill=fill))
    return filled


def _given(column: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, Any]:
    counts = ~np.isnan(column)
    return column[counts].astype(np.float64), None if weights is None else weights[counts]


def _totals(n_categories: list[int], values: np.ndarray, weights: Any) -> list[np.ndarray]:
    """For each column, the weight of its values, and then their sum or each category's weight."""
    totals = []
    for count, column in zip(n_categories, values.T, strict=True):
        given, own = _given(column, weights)
        if count:
            sums = np.bincount(given.clip(0, count - 1).astype(np.int64), own, count)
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
        exponent = WEIGHT_BITS - np.frexp(weights.sum())[1]
        whole = np.rint(np.ldexp(weights, exponent)).astype(np.int64)
    low, high = (fold.reduce(by_chunk, keepdims=True) for fold in (np.fmin, np.fmax))
    return medians_between(low, high, values, zeros, whole)[0]


def _own_medians(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    if weights is None and len(values) and not np.isnan(values).any():
        return np.median(values.astype(np.float64), axis=0)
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
