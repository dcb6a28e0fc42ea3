"""Each cluster's exact weighted median in each feature, across the chunks.

A median of all the rows lies between the chunks' own medians. The chunks sum the weights in the
parts of that range, and the part that holds the middle becomes the next range.
"""

from functools import partial

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.arrays import Chunked, folded, results
from gpuclust.distributed.chunked.value_ranges import parts_of, shifts_for

TABLE_ENTRIES = 2**17
PART_LIMITS = 16, 256
# For each entry and part, the weight, the least value and the greatest. Entries are by cluster and
# feature. The first part is all that lies below the range, and the last all that lies above it.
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
    """Start from the extremes of the chunks' medians. NaN and weights of 0 are skipped."""
    medians, places = np.full(low.shape, np.nan), np.flatnonzero(~np.isnan(low))
    low, high = low.flat[places], high.flat[places]
    while len(places):
        n_parts = int(np.clip(TABLE_ENTRIES // len(places), *PART_LIMITS))
        entries = np.full(medians.shape, -1)
        entries.flat[places] = np.arange(len(places))
        own = partial(_tally, entries, low, high, n_parts)
        weights, least, greatest = folded(_added, own, X, labels, fixed_point_weights)

        through, each = weights.cumsum(axis=1), np.arange(len(places))
        lower = (2 * through >= through[:, -1:]).argmax(axis=1)
        upper = (2 * through > through[:, -1:]).argmax(axis=1)
        low, high = least[each, upper], greatest[each, lower]
        # In different parts, the two medians are the last value of one and the first of the other.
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
            part = (tally[0].shape[1] - 1) * (value > high[entry])
            tally[0][entry, part] += weights[row]
            tally[1][entry, part] = min(tally[1][entry, part], value)
            tally[2][entry, part] = max(tally[2][entry, part], value)
    return inside[:n_inside]


def _tally(
    entries: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    n_parts: int,
    backend: Backend,
    *rows: Array,
) -> Tally:
    X, labels, weights = map(backend.to_host, rows)
    weights, shape = weights.repeat(len(X) // len(weights)), (len(low), n_parts + 2)
    tally = np.zeros(shape, np.int64), np.full(shape, np.inf), np.full(shape, -np.inf)
    inside = _tally_outside(X, labels, weights, entries, low, high, tally)
    own, features = np.divmod(inside, X.shape[1])
    values, owners = X[own, features].astype(np.float64), entries[labels[own], features]
    parts = parts_of(values, low[owners], shifts_for(low, high, n_parts)[owners])
    places = owners * shape[1] + 1 + parts.astype(np.int64)
    np.add.at(tally[0].ravel(), places, weights[own])
    np.minimum.at(tally[1].ravel(), places, values)
    np.maximum.at(tally[2].ravel(), places, values)
    return tally
