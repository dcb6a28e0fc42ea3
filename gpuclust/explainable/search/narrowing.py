"""A few dense columns that stand for sparse rows in the annealing, which reads every value."""

from copy import copy
from dataclasses import replace

import numpy as np
import scipy.sparse

from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem

WIDTH_LIMITS = 16, 256
MAX_ENTRIES = 2**23  # Many rows get fewer columns, to keep rows * columns within this.


def narrowed(
    problem: TreeProblem, starts: list[TreeBuilder], moves_centers: bool
) -> tuple[TreeProblem, np.ndarray]:
    """Return a problem of dense rows, and which of the given cut features it has.

    It keeps the columns that the starts cut, and those that differ most between the clusters.
    """
    if not isinstance(problem.cut_rows, SparsePoints):
        return problem, np.arange(len(problem.features))
    used = [feature for start in starts for feature in start.feature if feature >= 0]
    kept = np.union1d(_telling(problem, problem.cut_rows, moves_centers), used).astype(np.int64)
    data, centers, to_host = copy(problem.data), problem.centers, problem.data.backend.to_host
    if moves_centers:
        measured = np.union1d(_telling(problem, data.X, True), problem.features[kept])
        data.X, centers = to_host(data.X[:, measured]), centers[:, measured]
    dense = replace(
        problem, data=data, centers=centers, cut_rows=to_host(problem.cut_rows[:, kept])
    )
    return dense, kept


def _telling(problem: TreeProblem, points: SparsePoints, has_units: bool) -> np.ndarray:
    """Return the columns with the greatest sum of squares between the clusters.

    Without `has_units`, that is taken as a share of the column's whole sum of squares.
    """
    matrix, n = points.matrix, len(points)
    shares = problem.data.host_weights / problem.data.total_weight
    by_cluster = scipy.sparse.csr_array((shares, (problem.nearest, np.arange(n))))
    sums, sizes, mean = by_cluster @ matrix, by_cluster.sum(axis=1), shares @ matrix
    scores = (1 / np.where(sizes > 0, sizes, 1)) @ sums.power(2) - mean**2
    if not has_units:
        variances = shares @ matrix.power(2) - mean**2
        scores /= np.where(variances > 0, variances, np.inf)
    return np.argsort(-scores, kind="stable")[: np.clip(MAX_ENTRIES // n, *WIDTH_LIMITS)]
