"""Each cluster's exact weighted median in each feature, across the chunks.

A median of all the rows lies between the chunks' own medians. The chunks sum the weights in the
subranges of that range, and the subrange that holds the middle becomes the next range.
"""

from functools import partial

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.arrays import Chunked, folded, results
from gpuclust.distributed.chunked.value_ranges import shifts_for, subranges_of

TABLE_ENTRIES = 2**17
SUBRANGE_LIMITS = 16, 256
# A tally has the weight, the least value and the greatest, by entry and subrange. An entry is one
# feature of one cluster. The first subrange is all below the range, and the last is all above it.
Tally = tuple[np.ndarray, np.ndarray, np.ndarray]


def cluster_medians(
    X: Chunked, labels: Chunked, fixed_point_weights: Chunked, k: int
) -> np.ndarray:
    low = high = np.array(np.nan)
    for own in results(_own_medians, X, labels, fixed_point_weights, k):
        low, high = np.fmin(low, own), np.fmax(high, own)
    return medians_between(low, high, X, labels, fixed_point_weights)


def medians_between(
    low: np.ndarray, high: np.ndarray, X: Chunked, labels: Chunked, fixed_point_weights: Chunked
) -> np.ndarray:
    """Find the medians, which lie from `low` to `high`. Gaps and rows of weight 0 are skipped."""
    medians, places = np.full(low.shape, np.nan), np.flatnonzero(~np.isnan(low))
    low, high = low.flat[places], high.flat[places]
    while len(places):
        n_subranges = int(np.clip(TABLE_ENTRIES // len(places), *SUBRANGE_LIMITS))
        entries = np.full(medians.shape, -1)
        entries.flat[places] = np.arange(len(places))
        own = partial(_tally, entries, low, high, n_subranges)
        weights, least, greatest = folded(_added, own, X, labels, fixed_point_weights)

        through, each = weights.cumsum(axis=1), np.arange(len(places))
        lower = (2 * through >= through[:, -1:]).argmax(axis=1)
        upper = (2 * through > through[:, -1:]).argmax(axis=1)
        low, high = least[each, upper], greatest[each, lower]
        # Two medians in different subranges are the last value of one and the first of the other.
        is_done = (lower < upper) | (low == high)
        medians.flat[places] = np.where(low == high, low, low / 2 + high / 2)
        places, low, high = places[~is_done], low[~is_done], high[~is_done]
    return medians


def _own_medians(backend: Backend, X: Array, labels: Array, weights: Array, k: int) -> np.ndarray:
    return backend.to_host(backend.cluster_medians(X, labels, weights, k))


def _added(total: Tally, more: Tally) -> Tally:
    return total[0] + more[0], np.minimum(total[1], more[1]), np.maximum(total[2], more[2])


@compiled
def _tally_outside(
    X: Array, labels: Array, weights: Array, entries: Array, low: Array, high: Array, tally: Tally
) -> Array:
    """Tally the values outside their ranges, and return the flat places in X of the others."""
    inside, n_inside = np.empty(X.size, np.int64), 0
    for row in range(len(X)):
        own = entries[labels[row]]
        for feature in range(len(own)):
            entry, value = own[feature], np.float64(X[row, feature])
            if entry < 0 or np.isnan(value) or not weights[row]:
                continue
            if low[entry] <= value <= high[entry]:
                inside[n_inside] = row * len(own) + feature
                n_inside += 1
                continue
            subrange = (tally[0].shape[1] - 1) * (value > high[entry])
            tally[0][entry, subrange] += weights[row]
            tally[1][entry, subrange] = min(tally[1][entry, subrange], value)
            tally[2][entry, subrange] = max(tally[2][entry, subrange], value)
    return inside[:n_inside]


def _tally(
    entries: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    n_subranges: int,
    backend: Backend,
    *rows: Array,
) -> Tally:
    X, labels, weights = map(backend.to_host, rows)
    weights, shape = weights.repeat(len(X) // len(weights)), (len(low), n_subranges + 2)
    tally = np.zeros(shape, np.int64), np.full(shape, np.inf), np.full(shape, -np.inf)
    inside = _tally_outside(X, labels, weights, entries, low, high, tally)
    own, features = np.divmod(inside, X.shape[1])
    values, owners = X[own, features].astype(np.float64), entries[labels[own], features]
    subranges = subranges_of(values, low[owners], shifts_for(low, high, n_subranges)[owners])
    places = owners * shape[1] + 1 + subranges.astype(np.int64)
    np.add.at(tally[0].ravel(), places, weights[own])
    np.minimum.at(tally[1].ravel(), places, values)
    np.maximum.at(tally[2].ravel(), places, values)
    return tally
