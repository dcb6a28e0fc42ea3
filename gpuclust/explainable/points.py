"""The rows of a tree as the backends take them, and the backend that does."""

from typing import Any

import numpy as np

from gpuclust.backends import Backend, Job, backend_holding, get_backend, is_sparse
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.layout import Array
from gpuclust.validation import check_points, check_sparse

# Sparse rows are made dense, which is quicker, if they then have at most this many entries in all,
# or this many for each stored value.
DENSE_ENTRIES, ENTRIES_PER_STORED = 2**22, 8


def check_tree_points(X: Any) -> Array:
    """Return a checked matrix of floats, or SparsePoints on the host."""
    if isinstance(X, SparsePoints):
        return X
    if not is_sparse(X):
        return check_points(X)
    matrix = check_sparse(X)
    if matrix.shape[0] * matrix.shape[1] <= max(DENSE_ENTRIES, ENTRIES_PER_STORED * matrix.nnz):
        return matrix.toarray()
    return SparsePoints(matrix.astype(np.float64, copy=False))


def tree_backend(name: str, X: Any, points: Array, job: Job = Job.TREES) -> Backend:
    """Return the backend of this name, or for SparsePoints their own, which is on the host."""
    if isinstance(points, SparsePoints):
        get_backend(name, X, len(points))  # A wrong name or a missing GPU is still an error.
        return backend_holding(points)
    return get_backend(name, X, len(points), job)
