"""Linkage of small input: all its distances at once, and then SciPy. Nothing here compiles."""

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.memory import budget, parse_size
from gpuclust.backends.numpy.small.pairs import condensed_distances
from gpuclust.distances.input import Input
from gpuclust.distances.scaling import scale_for
from gpuclust.hierarchical.merges import Merges

ALWAYS_FREE = 2**24  # bytes; asking the system for less would take longer than the linkage
MODERATE_EXPONENT = 100


def suits(backend: Backend, data: Input, memory_limit: float | str | None) -> bool:
    """Whether the input is small, and the limit has room for all its distances."""
    if not backend.for_small_input:
        return False
    needed = data.condensed_bytes + 16 * data.n**2 + 16 * data.values.size * data.are_points
    if memory_limit is not None and needed > parse_size(memory_limit):
        return False
    if needed > ALWAYS_FREE:
        budget(backend, memory_limit, needed, f"linkage of {data.n:,} points")
    return True


def all_distances(data: Input, *, signed: bool = False) -> tuple[np.ndarray, int]:
    """The float64 condensed matrix, times 2^exponent; and that exponent."""
    if not data.metric.has_kernel:
        return data.condensed(signed=signed).astype(np.float64, copy=False), 0
    points, exponent = data.values.astype(np.float64, copy=False), 0
    if data.metric.name == "cosine" or not _is_moderate(points):
        points, exponent, _ = scale_for(data.metric, data.values, np.float64)
    condensed = condensed_distances(points, data.metric.measure)
    return np.sqrt(condensed, out=condensed) if data.metric.is_root else condensed, exponent


def _is_moderate(points: np.ndarray) -> bool:
    """Whether all differences and their squares are far inside float64's range, unscaled."""
    exponents = np.frexp(points)[1]
    return bool(np.abs(exponents).max() < MODERATE_EXPONENT)


def spanning_tree_of(square: np.ndarray) -> Merges:
    """The edges of a minimum spanning tree, by Prim's algorithm."""
    n = len(square)
    edges = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.empty(n - 1))
    reach, sources, is_outside = np.full(n, np.inf), np.zeros(n, np.int32), np.ones(n, bool)
    newest = 0
    for edge in range(n - 1):
        is_outside[newest], reach[newest] = False, np.inf
        nearer = np.flatnonzero((square[newest] < reach) & is_outside)
        reach[nearer], sources[nearer] = square[newest, nearer], newest
        newest = int(reach.argmin())
        edges.a[edge], edges.b[edge], edges.heights[edge] = sources[newest], newest, reach[newest]
    return edges
