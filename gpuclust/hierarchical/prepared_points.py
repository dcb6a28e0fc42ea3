"""Prepare points for an engine, and translate the engine's merges back to the caller's rows."""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.memory import budget
from gpuclust.backends.tiled.neighbor_search import search_bytes
from gpuclust.backends.tiled.spatial_order import spatial_order
from gpuclust.distances.duplicates import first_duplicate_index
from gpuclust.distances.scaling import Scaled, scale_for_metric, unscale
from gpuclust.hierarchical.engines.mutual_neighbors import bookkeeping_bytes
from gpuclust.hierarchical.merges import Merges, concatenate
from gpuclust.hierarchical.problem import LinkageProblem


class PreparedPoints(NamedTuple):
    """The distinct rows of the input, scaled, in an order that keeps neighbours together."""

    scaled: Scaled
    weights: np.ndarray  # for each point, the total weight of the rows that equal it
    rows: np.ndarray  # for each point, the first row of the input that equals it
    duplicates: Merges  # these join each repeated row to its first copy, at height 0

    def restore(self, merges: Merges, *, are_squares: bool) -> Merges:
        """Turn merges of the prepared points into merges of all the rows, in their own units."""
        heights = np.sqrt(merges.heights) if are_squares else merges.heights
        heights = unscale(heights, self.scaled.exponent)
        return concatenate(
            [self.duplicates, Merges(self.rows[merges.a], self.rows[merges.b], heights)]
        )


def prepare_points(problem: LinkageProblem, *, as_float64: bool = False) -> PreparedPoints:
    """Scale the points, drop the repeated ones, and put the rest in a spatial order."""
    X = problem.data.values
    points, exponent, fits_float32 = scale_for_metric(problem.data.metric, X, X.dtype)
    first_copies = first_duplicate_index(points)
    is_first = first_copies == np.arange(len(X))
    rows, repeats = (np.flatnonzero(mask).astype(np.int32) for mask in (is_first, ~is_first))
    if len(repeats):
        points = points[rows]
    order = spatial_order(problem.backend, points, fits_float32)
    points = points.take(order, axis=0)
    return PreparedPoints(
        Scaled(
            points.astype(np.float64, copy=False) if as_float64 else points, exponent, fits_float32
        ),
        np.bincount(first_copies, problem.weights)[rows[order]],
        rows[order],
        Merges(first_copies[repeats], repeats, np.zeros(len(repeats))),
    )


def check_memory(
    problem: LinkageProblem, *, with_members: bool = False, bytes_per_value: int = 0
) -> int:
    """Refuse a linkage of points that cannot fit, or return the bytes that it leaves spare.

    `bytes_per_value` is what the engine holds for each value of X, besides what its searches do.
    """
    n, n_features = problem.data.values.shape
    # The points and their means each have a copy. Even float32 points may need float64 for it.
    needed = problem.data.copied_bytes + 16 * n * (n_features + 1) + bookkeeping_bytes(n)
    needed += search_bytes(n, n_features, with_members=with_members)
    needed += bytes_per_value * n * n_features
    job = f"{problem.title} of {n:,} x {n_features:,} points"
    return budget(problem.backend, problem.memory_limit, needed, job) - needed
