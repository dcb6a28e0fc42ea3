"""All the distances of small input at once, from NumPy and SciPy, so that nothing compiles."""

import numpy as np

from gpuclust.backends.cpu.small.pairs import condensed_distances
from gpuclust.backends.memory import budget, parse_size
from gpuclust.distances.input import Route
from gpuclust.distances.scaling import scale_for_metric
from gpuclust.hierarchical.problem import LinkageProblem

# A job of up to this many bytes is done sooner than the system says how much memory is free.
ALWAYS_FREE = 2**24
MODERATE_EXPONENT = 100  # Values within this power of two of 1 can be squared without scaling.


def takes_small_path(problem: LinkageProblem) -> bool:
    """Whether the input is small, and the memory limit has room for all its distances.

    If the host has no room for them, this raises MemoryLimitError.
    """
    backend, data, limit = problem.backend, problem.data, problem.memory_limit
    if not backend.prefers_matrix:
        return False
    needed = data.condensed_bytes + 16 * data.n**2 + 16 * data.values.size * data.are_points
    if limit is not None and needed > parse_size(limit):
        return False
    if needed > ALWAYS_FREE:
        budget(backend, limit, needed, f"linkage of {data.n:,} points")
    return True


def all_distances(problem: LinkageProblem) -> tuple[np.ndarray, int]:
    """Return the float64 condensed matrix times 2^exponent, and that exponent."""
    X, metric = problem.data.values, problem.data.metric
    if problem.data.route != Route.TILES:
        return problem.condensed().astype(np.float64, copy=False), 0
    points, exponent = X.astype(np.float64, copy=False), 0
    if metric.definition.transform or metric.definition.on_unit_rows or not _is_moderate(points):
        points, exponent, _ = scale_for_metric(metric, X, np.float64)
    condensed = condensed_distances(points, metric.measure)
    return np.sqrt(condensed, out=condensed) if metric.is_root else condensed, exponent


def _is_moderate(points: np.ndarray) -> bool:
    """Whether all differences and their squares are far inside float64's range without scaling."""
    exponents = np.frexp(points)[1]
    return bool(np.abs(exponents).max() < MODERATE_EXPONENT)
