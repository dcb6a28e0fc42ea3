"""Quickselect on float64 values. A second array, their companions, is reordered with them."""

import numpy as np

from gpuclust.backends.jit import inlined, subroutine
from gpuclust.backends.layout import Array


@inlined
def _next_random(state: int) -> int:
    """Advance the "minimal standard" linear congruential generator, which picks the pivots."""
    return state * 48271 % 2147483647


@inlined
def _move_down(values: Array, companions: Array, start: int, stop: int, bound: float) -> int:
    """Move the values below `bound` to the front of start..stop-1, and return where they end."""
    end = np.uint64(start)
    for at in range(np.uint64(start), np.uint64(stop)):
        value, companion = values[at], companions[at]
        values[at], companions[at] = values[end], companions[end]
        values[end], companions[end] = value, companion
        end += np.uint64(value < bound)
    return int(np.int64(end))


@subroutine
def select(values: Array, companions: Array, count: int) -> None:
    """Reorder both arrays so that the `count` least values come first, in any order."""
    start, stop, random = 0, len(values), 1
    while start < count < stop:
        random = _next_random(random)
        pivot = values[start + random % (stop - start)]
        less = _move_down(values, companions, start, stop, pivot)
        if less >= count:
            stop = less
        elif less > start:
            start = less
        else:
            start = _move_down(values, companions, start, stop, np.nextafter(pivot, np.inf))


@subroutine
def weighted_median(values: Array, weights: Array) -> float:
    """Return the midpoint of the lower and upper medians.

    The weights must be positive integers. Both arrays are reordered.
    """
    total = weights.sum()
    start, stop, below, random = 0, len(values), 0, 1
    while True:
        random = _next_random(random)
        pivot = values[start + random % (stop - start)]
        less = _move_down(values, weights, start, stop, pivot)
        through = below + weights[start:less].sum()
        if 2 * through >= total:
            stop = less
            continue
        start = _move_down(values, weights, less, stop, np.nextafter(pivot, np.inf))
        below = through + weights[less:start].sum()
        if 2 * below > total:
            return pivot
        if 2 * below == total:
            upper = np.inf
            for value in values[start:]:
                upper = min(upper, value)
            return pivot / 2 + upper / 2
