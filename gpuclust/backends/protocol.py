"""The contract of every primitive. Each has a NumPy form, a CUDA form and a naive oracle."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import (
    Array,
    Blocks,
    CenterQueue,
    ClusterMatrix,
    Columns,
    Cuts,
    FlatTree,
    Measure,
    Members,
    Nodes,
    Parts,
    Search,
    Terms,
    Totals,
    Unions,
)


class Backend(Protocol):
    """Points are float32 or float64 and indices int32. Other floats are float64 unless said.

    "Masses" are row weights as int64, whose sums are exact in any order.
    """

    name: str  # "numpy" or "cuda"
    device: str  # the hardware, in words
    xp: Any  # the array namespace
    for_small_input: bool  # it was chosen to spare small input the wait for a compiler

    def activate(self) -> AbstractContextManager[Any]:
        """Make this backend's device current. Every other call belongs inside."""

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        """A C-contiguous array on the device, copied only if need be."""

    def to_host(self, array: Array) -> np.ndarray:
        """Wait for the array and return it as NumPy's."""

    def synchronize(self) -> None:
        """Wait for all queued work."""

    def memory(self) -> tuple[int, int]:
        """The bytes that this process may use on the device: in all, and free now."""

    def peak_memory(self) -> int | None:
        """The most bytes that this process has held there since the reset, if that is known."""

    def reset_peak_memory(self) -> None:
        """Start from what is held now."""

    # Rows against centres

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

    # Cut scans

    def index_columns(self, X: Array, centers: Array) -> Columns:
        """One segment, of all the rows and centres."""

    def side_balance(self, columns: Columns, rows: Array, labels: Array, masses: Array) -> Array:
        """(n_features, k, width) int64 sums over `rows`, by their own centre.

        The first is the mass above that centre less the mass below it. Any others are the backend's
        own, and add up over rows in the same way.
        """

    def fewest_mistakes(
        self,
        columns: Columns,
        nodes: Nodes,
        labels: Array,
        masses: Array,
        balance: Array,
        per_center: bool,
    ) -> Cuts:
        """The cuts that part the least mass from its centre.

        Every row's centre is in the row's segment, and `balance` is their side_balance. With
        `per_center`, the mass is divided by the number of centres on the side with fewer.
        """

    def cheapest_cuts(
        self, columns: Columns, nodes: Nodes, terms: Terms, depth_factor: float, tested: Array
    ) -> Cuts:
        """The cuts with the least sum of each row's least term among the centres on its side.

        The channels are the centres, in float64. Each side must have as many rows as centres. The
        score adds depth_factor times that sum before the cut (at least 1) times ExShallow's
        estimate of the explanation size. `tested` is (n_nodes, n_features) int8, with bit 0 set if
        the node's path goes left on that feature, and bit 1 if it goes right.
        """

    def least_radii(self, columns: Columns, nodes: Nodes, costs: Array) -> Array:
        """Over each node's cuts as above, the least of the largest cost; infinite with no cut."""

    def best_split(
        self,
        columns: Columns,
        terms: Terms,
        origin: Array,
        masses: Array,
        charge: int,
        least_masses: tuple[int, int],
    ) -> Cuts:
        """The best cut of one segment of rows alone, from each side's sums of the terms by channel.

        `origin` is subtracted from the values first. The left and the right side must each have
        their least mass, which is at least 1. Under SQUARED_SUMS, the rows' squared terms over
        their masses must sum to at most 2^122 over the node's mass.
        """

    def split_columns(
        self, columns: Columns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
    ) -> Parts:
        """Apply the cuts. `kept` is (n_nodes, 2) bool, and False for a node with no cut.

        `labels` gives each row's centre, to drop the rows that leave theirs; or it is empty.
        """

    def route(self, X: Array, tree: FlatTree) -> Array:
        """The leaf that each row reaches."""

    def cut_gaps(self, X: Array, tree: FlatTree) -> tuple[Array, Array]:
        """As route; and for each node, the least value that it sends right, or infinity."""

    # Blocked pairwise distances

    def pack(self, points: Array, rows: Array, origin: Array, dtype: Any) -> Array:
        """Panels of points[rows] - origin, transposed: (len(rows) / TILE, n_features + 1, TILE).

        The last row of a panel holds the squared lengths, lowered by the expansion_margin.
        """

    def nearest_clusters(
        self, queries: Blocks, targets: Blocks, search: Search, measure: Measure
    ) -> tuple[Array, Array, int]:
        """Each query's SHORTLIST nearest targets, in the panels' dtype.

        Returns the distances, ascending; the targets; and the pairs of points that pruning left
        to compute. Unfilled places hold the cutoff and -1. Ties go to the target whose index has
        the least XOR with the query's position, which pairs off clusters that are all equally far.
        """

    def cluster_matrix(self, clusters: Blocks, measure: Measure) -> Array:
        """The symmetric matrix of MEAN or MAX distances, with an arbitrary diagonal.

        From float32 panels of up to 4,096 features, each is within a relative 8e-6.
        """

    def group_distances(
        self, points: Array, members: Members, a: Array, b: Array, measure: Measure
    ) -> Array:
        """The MEAN or MAX distance of clusters a[i] and b[i] for each i, computed in float64."""

    def cluster_totals(
        self, points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
    ) -> Totals:
        """For float64 points that are sorted by cluster, with the host's offsets of the clusters.

        The results have a row for each cluster that `rows` meets, and a column for each up to the
        last of those. A distance is the tile's value or, with `root`, its square root.
        """

    # Linkage updates

    def merge_centers(
        self, queue: CenterQueue, first_birth: int, count: int, halves: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Merge the closest pair into its weighted mean or its midpoint, `count` times.

        Returns, on the host, the (count, 2) places of the pairs and their squared distances. A
        union takes the first place, with the bound 0 and no search yet, so the caller may move the
        last. Ties go to the lowest place.
        """

    def merge_means(self, means: Array, unions: Unions) -> Array:
        """Write each union's mean in place, and return its parts' variance about that mean."""

    def merge_matrix(
        self, matrix: ClusterMatrix, unions: Unions, spreads: Array, link: int
    ) -> None:
        """Rewrite each union's row, for the caller to give it the newest age.

        `matrix.live` lists the clusters that are in no union. The new distance is the largest of
        the parts' under MAX, and otherwise their mean by shares less the spread of each union.
        """

    def nearest_in_matrix(
        self, matrix: ClusterMatrix, rows: Array, scalars: Array, link: int
    ) -> tuple[Array, Array]:
        """As nearest_clusters, for rows of the matrix. Only WARD reads the scalars."""
