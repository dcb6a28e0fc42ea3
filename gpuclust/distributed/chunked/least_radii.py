"""The least k-center radius that a cut of each node can reach, across the chunks.

Largest costs do not add up, but counts do. A cut has a radius below some limit if none of its rows
costs that much, and the scan for the cheapest cut finds such a cut if there is one.
"""

from functools import partial
from itertools import count

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms
from gpuclust.distributed.chunked.arrays import Chunked, lazily, results
from gpuclust.distributed.chunked.columns import ChunkedColumns, Segments, spread_to_rows
from gpuclust.distributed.chunked.separating_cuts import cheapest_cuts


def least_radii(columns: ChunkedColumns, nodes: OpenNodes, costs: Chunked) -> np.ndarray:
    ones = np.ones(len(nodes.n_centers))
    weights, ranking = lazily(_unit_weights, costs), lazily(_ranking, costs)
    # The radius with no cut is a lower bound, and often a cut reaches it.
    low = _radii(columns, costs, Cuts(np.zeros(len(ones), int), ones * np.inf, ones))
    high, limits = ones * np.inf, np.nextafter(low, np.inf)
    for turn in count():
        if not (is_open := low < high).any():
            break
        row_limits = spread_to_rows(columns, nodes.offsets, limits)
        terms = Terms(lazily(_reaching, costs, row_limits), weights, ones, ones)
        cuts = cheapest_cuts(columns, nodes, terms, ranking, 0.0, None, np.flatnonzero(is_open))
        if (is_met := cuts.scores == 0).any():
            high[is_met] = _radii(columns, costs, cuts)[is_met]
        low[is_open & ~is_met] = limits[is_open & ~is_met]
        # Asking for any better cut ends the search at once, and halving keeps it short.
        middles = low / 2 + high / 2
        limits = np.where((low < middles) & (turn % 2 == 1), middles, high)
    return high


def _unit_weights(backend: Backend, costs: Array) -> Array:
    return backend.equal_weights(1.0, len(costs))


def _ranking(backend: Backend, costs: Array) -> Array:
    return backend.rank_centers(costs)


def _reaching(backend: Backend, costs: Array, row_limits: Array) -> Array:
    return backend.asarray(costs >= row_limits[:, None], np.float64)


def _radii(columns: ChunkedColumns, costs: Chunked, cuts: Cuts) -> np.ndarray:
    own = partial(_own_radii, columns.centers, columns.node_centers, cuts)
    return np.max(list(results(own, columns.segments, costs)), axis=0)


def _own_radii(
    centers: np.ndarray,
    node_centers: list[np.ndarray],
    cuts: Cuts,
    backend: Backend,
    segments: Segments,
    costs: Array,
) -> np.ndarray:
    """Find each cut's largest cost of a row at the cheapest centre on its side."""
    radii = np.zeros(len(node_centers))
    for node in np.flatnonzero(cuts.features >= 0).tolist():
        own, feature, threshold = node_centers[node], cuts.features[node], cuts.thresholds[node]
        if len(rows := segments.of(node).members[: -len(own)]):
            values = backend.asarray(segments.columns.X[rows, int(feature)], np.float64)
            goes_right = values > threshold
            is_apart = goes_right[:, None] != backend.asarray(centers[own, feature] > threshold)
            options = costs.take(rows, axis=0).take(backend.asarray(own), axis=1)
            radii[node] = float(backend.xp.where(is_apart, np.inf, options).min(axis=1).max())
    return radii
