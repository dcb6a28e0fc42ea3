"""The columns of a table or a sparse matrix, as `describe` reads them."""

from typing import Any

import numpy as np

from gpuclust.backends import is_sparse
from gpuclust.explainable.tree.checks import checked_names
from gpuclust.tables.frames import read_table
from gpuclust.validation import check_sparse, column_names


class Columns:
    """`values` is a CSR array, or a dense one with codes for categories and NaN for gaps."""

    def __init__(self, X: Any, feature_names: Any, categorical: Any) -> None:
        self.categories: dict[int, list[Any]] = {}
        self.is_sparse = is_sparse(X)
        self.values: Any
        if self.is_sparse:
            if categorical is not None:
                raise TypeError("categorical is for dense tables, not sparse rows")
            self.values = check_sparse(X).astype(np.float64)
            self._by_column = self.values.tocsc()
        else:
            self.values, _, self.categories = read_table(X, categorical, takes_missing=True)
        self.n_rows, self.count = self.values.shape
        self._names = checked_names(feature_names, self.count) or column_names(X)

    def name(self, column: int) -> str:
        return str(self._names[column]) if self._names else f"x{column}"

    def __getitem__(self, column: int) -> np.ndarray:
        if not self.is_sparse:
            return self.values[:, column].astype(np.float64)
        stored, found = self._by_column, np.zeros(self.n_rows)
        own = slice(*stored.indptr[column : column + 2])
        found[stored.indices[own]] = stored.data[own]
        return found
