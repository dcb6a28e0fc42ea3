"""The primitives that find the centres of clusters."""

from typing import Protocol

from gpuclust.backends.layout import Array


class CenterPrimitives(Protocol):
    """The operations that k-means and the costs of a clustering are made of.

    X is (n_rows, n_features), `centers` is (k, n_features), and labels and weights are (n_rows,).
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
