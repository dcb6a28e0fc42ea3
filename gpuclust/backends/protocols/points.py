"""The primitives on points that both jobs use."""

from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import Array, Measure


class PointPrimitives(Protocol):
    """These prepare points, wherever they are, and measure them against centres or in pairs."""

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

    def pair_distances(self, A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
        """Compute the distance between A[a[i]] and B[b[i]] for each i, in float64.

        It is the value of `measure.norm`, so for SQUARES no root is taken.
        """

    def center_distances(self, X: Array, centers: Array, norm: int) -> Array:
        """Compute every row's distance to every centre, (k, n_rows), in the centres' dtype.

        `norm` is SQUARES or CITYBLOCK.
        """

    def nearest_centers(self, X: Array, centers: Array, norm: int) -> tuple[Array, Array]:
        """Find each row's nearest centre and its distance, as in center_distances.

        On a tie, the centre with the lowest index wins.
        """

    def count_values(self, values: Array, n_bins: int) -> Array:
        """Count how often each of 0..n_bins-1 occurs, as (n_bins,) int64.

        `values` must hold no other number.
        """
