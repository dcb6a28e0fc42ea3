"""Sparse rows, with as much of an array's interface as the tree methods use."""

from functools import cached_property
from typing import Any

import numpy as np


class SparsePoints:
    """Wraps a CSR array of float64 that is sorted, with no repeat and no stored zero."""

    dtype = np.dtype(np.float64)

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape, self.size = matrix, matrix.shape, matrix.nnz

    def __len__(self) -> int:
        return self.shape[0]

    def __neg__(self) -> "SparsePoints":
        return SparsePoints(-self.matrix)

    def __getitem__(self, index: Any) -> Any:
        """X[rows] and X[:, features] are sparse. X[:, feature] and X[rows, features] are dense."""
        if not isinstance(index, tuple):
            return SparsePoints(self.matrix[index])
        rows, features = index
        if not isinstance(rows, slice):
            return np.asarray(self.matrix[rows, features]).ravel()
        if np.ndim(features):
            return SparsePoints(self.matrix[:, features])
        return self.matrix[:, [features]].toarray().ravel()

    def take(self, rows: np.ndarray, axis: int) -> "SparsePoints":
        return self[rows]

    def max(self) -> float:
        return float(self.matrix.data.max(initial=0))

    def min(self) -> float:
        return float(self.matrix.data.min(initial=0))

    @cached_property
    def entry_rows(self) -> np.ndarray:
        """The row of each stored value."""
        return np.repeat(np.arange(len(self)), np.diff(self.matrix.indptr))

    @cached_property
    def parts(self) -> tuple[np.ndarray, np.ndarray, Any]:
        """The columns that are at least half full, their dense values, and the matrix without them.

        Such a column may lie far from 0, where a sum of squares would cancel. The others cannot.
        """
        is_full = 2 * np.bincount(self.matrix.indices, minlength=self.shape[1]) >= len(self)
        rest, full = self.matrix.copy(), np.flatnonzero(is_full)
        rest.data[is_full[rest.indices]] = 0
        rest.eliminate_zeros()
        return full, self.matrix[:, full].toarray(), rest
