"""The primitives that find and apply the cuts of a threshold tree."""

from typing import Protocol

import numpy as np

from gpuclust.backends.layout import Array, Columns, Cuts, FlatTree, Nodes, Parts, Terms


class CutScanPrimitives(Protocol):
    """Each call serves all the open nodes of a level, or one leaf."""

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
