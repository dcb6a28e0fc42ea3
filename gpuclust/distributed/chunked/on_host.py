"""Apply a function of NumPy's arrays to rows that may be in memory or in chunks."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from gpuclust.backends import Backend, to_host
from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.arrays import (
    Chunked,
    ChunkedPoints,
    chunked_among,
    lazily,
    results,
)
from gpuclust.distributed.chunked.programs import Fold


def mapped(function: Callable[[np.ndarray], np.ndarray], X: Array) -> Array:
    """Apply a function that turns each row of a matrix into a new row, whatever the others are."""
    if not isinstance(X, ChunkedPoints):
        return function(X)
    trial = function(np.empty((0, X.shape[1]), X.dtype))
    return ChunkedPoints(lazily(partial(_mapped, function), X), trial.shape[1], trial.dtype)


def combined(fold: Fold, function: Callable[..., Any], *by_row: Array) -> Any:
    """Apply a function to all the rows. In chunks, `fold` joins the results of two at a time."""
    if not chunked_among(by_row):
        return function(*map(to_host, by_row))
    return reduce(fold, results(partial(_applied, function), *by_row))


def chosen(by_row: Array | None, rows: Array | None) -> Array:
    """Select these rows, or all of them if `rows` is None."""
    return by_row if rows is None or by_row is None else by_row[rows]


def rows_where(mask: Array) -> Array:
    if not isinstance(mask, Chunked):
        return np.flatnonzero(mask)
    sizes = np.zeros_like(mask.sizes)
    sizes[mask.sizes > 0] = mask.by_chunk("sum")
    return lazily(_rows_where, mask, sizes=sizes)


def entries(by_row: Array | None, positions: np.ndarray) -> Any:
    """Copy to the host the entries at these positions among all the rows."""
    return by_row.at(positions) if isinstance(by_row, Chunked) else chosen(by_row, positions)


def _rows_where(backend: Backend, mask: Array) -> Array:
    return backend.xp.flatnonzero(mask)


def _applied(function: Callable[..., Any], _: Backend, *by_row: Array) -> Any:
    return function(*map(to_host, by_row))


def _mapped(function: Callable[..., Any], backend: Backend, X: Array) -> Array:
    return backend.asarray(function(backend.to_host(X)))
