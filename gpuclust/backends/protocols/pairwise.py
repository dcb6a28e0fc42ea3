"""The primitives on distances between pairs of points, and between clusters."""

from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import (
    Array,
    ClusterMatrix,
    Measure,
    Members,
    Totals,
    Unions,
)
from gpuclust.backends.tiled.layout import Blocks, CenterQueue, Search


class PairwisePrimitives(Protocol):
    """Each call serves a whole round of merges."""

    def pack(self, points: Array, rows: Array, origin: Array, dtype: Any) -> Array:
        """Return points[rows] - origin as panels: (len(rows) / TILE, n_features + 1, TILE).

        The last row of a panel holds the squared lengths, lowered by the expansion_margin.
        """

    def nearest_clusters(
        self, queries: Blocks, targets: Blocks, search: Search, measure: Measure
    ) -> tuple[Array, Array, int]:
        """Find each query's N_NEIGHBORS nearest targets, in the panels' dtype.

        Returns the distances, ascending; the targets; and the pairs of points that pruning left
        to compute. Unfilled entries hold the cutoff and -1. Ties go to the target whose index has
        the least XOR with the query's position, which pairs off clusters that are all equally far.
        """

    def cluster_matrix(self, clusters: Blocks, measure: Measure) -> Array:
        """Return the symmetric matrix of MEAN or MAX distances, with an arbitrary diagonal.

        From float32 panels of up to 4,096 features, each is within a relative 8e-6.
        """

    def group_distances(
        self, points: Array, members: Members, a: Array, b: Array, measure: Measure
    ) -> Array:
        """Return the MEAN or MAX distance of each pair a[i], b[i], computed in float64."""

    def cluster_totals(
        self, points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
    ) -> Totals:
        """Total the distances from `rows` to all earlier rows, by pair of clusters.

        The points are float64 and sorted by cluster, and `offsets` is on the host. The results have
        a row for each cluster that `rows` meets, and a column for each up to the last of those. A
        distance is the norm's value or, with `root`, its square root.
        """

    def merge_centers(
        self, queue: CenterQueue, first_birth: int, count: int, equal_weights: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Merge the closest pair into its weighted mean or its midpoint, `count` times.

        Returns, on the host, the (count, 2) positions of the pairs and their squared distances. A
        union takes the first position, with the bound 0 and no search yet, so the caller may move
        the last. Ties go to the lowest position.
        """

    def merge_means(self, means: Array, unions: Unions) -> Array:
        """Write each union's mean in place, and return its parts' variance about that mean."""

    def merge_matrix(
        self, matrix: ClusterMatrix, unions: Unions, spreads: Array, link: int
    ) -> None:
        """Rewrite each union's row, for the caller to give it the newest age.

        `matrix.active` lists the clusters that are in no union. The new distance is the largest of
        the parts' under MAX, and otherwise their mean by shares less the spread of each union.
        """

    def nearest_in_matrix(
        self, matrix: ClusterMatrix, rows: Array, scalars: Array, link: int
    ) -> tuple[Array, Array]:
        """Do what nearest_clusters does, for rows of the matrix. Only WARD reads the scalars."""
