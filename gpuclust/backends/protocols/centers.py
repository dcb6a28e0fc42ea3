"""The primitives that compare rows with centres."""

from typing import Protocol

from gpuclust.backends.layout import Array, Measure


class CenterPrimitives(Protocol):
    """What k-means and the costs of a clustering are made of."""

    def center_distances(self, X: Array, centers: Array, norm: int) -> Array:
        """(n_centers, n_rows) SQUARES or CITYBLOCK distances, in the dtype of `centers`."""

    def nearest_centers(self, X: Array, centers: Array, norm: int) -> tuple[Array, Array]:
        """Each row's nearest centre (the lowest on ties) and its distance, as above."""

    def pair_distances(self, A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
        """The tile value of A[a[i]] and B[b[i]] for each i, computed in float64."""

    def count_values(self, values: Array, n_bins: int) -> Array:
        """(n_bins,) int64: how often each of 0..n_bins-1 occurs. No other value may."""

    def cluster_sums(self, X: Array, labels: Array, weights: Array, centers: Array) -> Array:
        """(k, n_features + 1): each label's weighted sum of row - centre, and its total weight."""

    def cluster_medians(self, X: Array, labels: Array, masses: Array, k: int) -> Array:
        """(k, n_features) midpoints of the lower and upper weighted medians; NaN without rows."""
