"""The primitives that compare rows with centres."""

from typing import Protocol

from gpuclust.backends.layout import Array, Measure


class CenterPrimitives(Protocol):
    """The operations that k-means and the costs of a clustering are made of.

    X is (n_rows, n_features), `centers` is (k, n_features), and labels and weights are (n_rows,).
    """

    def center_distances(self, X: Array, centers: Array, norm: int) -> Array:
        """Compute every row's distance to every centre, (k, n_rows), in the centres' dtype.

        `norm` is SQUARES or CITYBLOCK.
        """

    def nearest_centers(self, X: Array, centers: Array, norm: int) -> tuple[Array, Array]:
        """Find each row's nearest centre and its distance, as in center_distances.

        On a tie, the centre with the lowest index wins.
        """

    def pair_distances(self, A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
        """Compute the distance between A[a[i]] and B[b[i]] for each i, in float64.

        It is the value of `measure.norm`, so for SQUARES no root is taken.
        """

    def count_values(self, values: Array, n_bins: int) -> Array:
        """Count how often each of 0..n_bins-1 occurs, as (n_bins,) int64.

        `values` must hold no other number.
        """

    def cluster_sums(
        self, X: Array, labels: Array, weights: Array, centers: Array, rows: Array | None = None
    ) -> Array:
        """Sum weight * (row - centre) over each label's rows, (k, n_features + 1).

        The last column is the label's total weight. If `rows` are given, only those are summed, and
        `labels` has an entry for each of them.
        """

    def cluster_medians(self, X: Array, labels: Array, fixed_point_weights: Array, k: int) -> Array:
        """Find each label's weighted median in each feature, (k, n_features).

        It is the midpoint of the lower and upper medians, or NaN for a label with no rows.
        """
