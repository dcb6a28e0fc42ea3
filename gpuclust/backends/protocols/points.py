"""The primitives that prepare points for a linkage, wherever those points are."""

from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import Array


class PointPrimitives(Protocol):
    """Each call reads all the points once or a few times."""

    def column_extremes(self, X: Array) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's least and greatest value, in float64 on the host."""

    def move_points(self, X: Array, shift: np.ndarray, exponent: int, dtype: Any) -> Array:
        """Return (X - shift) times 2^exponent, with no negative zero. `dtype` must hold that."""

    def negated(self, X: Array) -> Array:
        """Return -X, with its subnormal values."""

    def unit_rows(self, X: Array) -> tuple[Array, Array]:
        """Return the rows at length 1, in float64, and each row's largest magnitude.

        If any of those is 0, the rows are arbitrary.
        """

    def first_duplicate_index(self, points: Array) -> Array:
        """Return, for each row, the index of the first row with the same bits."""

    def kd_order(self, points: Array, cells: Array | None) -> Array:
        """Return an order that sorts the rows by cell, and each cell by the leaves of a k-d tree.

        The tree splits at multiples of TILE times a power of two. None means a single cell.
        """
