"""The primitives that find and apply the cuts of a threshold tree."""

from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import Array, Columns, Cuts, FlatTree, OpenNodes, SplitColumns, Terms


class CutScanPrimitives(Protocol):
    """Each call serves all the open nodes of a level, or one leaf.

    `Columns` is the backend's index of the features. Its members are the rows and the centres, and
    each open node has one contiguous segment of them. A scan tries every cut of a node, which is
    every feature and every interval between two distinct values, and returns the best.
    """

    def index_columns(self, X: Array, centers: Array) -> Columns:
        """Index the rows of X and the centres by each feature, as the root's one segment."""

    def side_balance(
        self, columns: Columns, rows: Array, labels: Array, fixed_point_weights: Array
    ) -> Array:
        """Sum `rows` by their centre, as (n_features, k, width) int64, for fewest_mistakes.

        Entry [feature, centre, 0] is the weight of the centre's rows that lie above it in that
        feature, less the weight of those below it. Any further entries are the backend's own. All
        of them add up over rows, so dropped rows can be subtracted.
        """

    def fewest_mistakes(
        self,
        columns: Columns,
        nodes: OpenNodes,
        labels: Array,
        fixed_point_weights: Array,
        balance: Array,
        per_center: bool,
    ) -> Cuts:
        """Find each node's cut that separates the least weight of rows from their centres.

        `labels` gives each row's centre, which must be in the row's segment, and `balance` is the
        rows' side_balance. With `per_center`, the weight is divided by the number of centres on the
        side that has fewer.
        """

    def rank_centers(self, costs: Array) -> Any:
        """Order each row's centres by their costs, (n_rows, k), in a form for cheapest_cuts."""

    def cheapest_cuts(
        self,
        columns: Columns,
        nodes: OpenNodes,
        terms: Terms,
        ranking: Any,
        depth_factor: float,
        tested: Array,
    ) -> Cuts:
        """Find each node's cheapest cut, where a row pays for the cheapest centre on its side.

        `terms.values` is (n_rows, k) float64: each row's cost at each centre. They must ascend in
        the order of `ranking`. Each side must get at least as many rows as centres.

        The score is that total cost plus a penalty. The penalty is depth_factor, times the node's
        cost before the cut (at least 1), times ExShallow's estimate of the explanation size.
        `tested` is (n_nodes, n_features) int8, with bit 0 set if the node's path goes left on that
        feature, and bit 1 if it goes right.
        """

    def least_radii(self, columns: Columns, nodes: OpenNodes, costs: Array) -> Array:
        """Find the least radius that a cut of each node can reach, (n_nodes,).

        A cut's radius is the largest cost of a row at the cheapest centre on its side. `costs` is
        (n_rows, k), and the cuts are those that cheapest_cuts allows. With none it is infinite.
        """

    def best_split(
        self,
        columns: Columns,
        terms: Terms,
        origin: Array,
        fixed_point_weights: Array,
        criterion: int,
        min_weights: tuple[int, int],
    ) -> Cuts:
        """Find the best cut of one segment that has rows and no centres.

        Each side sums the terms of `terms.values - origin` in each channel (a column of the
        values), and `criterion`, a SplitCriterion, turns those sums into a score. The left and
        right sides must have the fixed-point weights in `min_weights`, each at least 1.

        To prevent overflow under SQUARED_SUMS, each row's squared terms divided by its weight must
        sum, over the rows, to at most 2^122 divided by the node's weight.
        """

    def split_columns(
        self, columns: Columns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
    ) -> SplitColumns:
        """Apply each node's cut, and give each child that is kept a segment of its own.

        `kept` is (n_nodes, 2) bool, by side, and False for a node with no cut. `labels` gives each
        row's centre, so that rows separated from theirs are dropped; if it is empty, none are.
        """

    def spread_to_rows(self, columns: Columns, offsets: np.ndarray, by_node: Array) -> Array:
        """Give each row its open node's value, (n_rows,), or 0 if it is in none."""

    def route(self, X: Array, tree: FlatTree) -> Array:
        """Find the leaf that each row reaches, (n_rows,) int32."""

    def cut_intervals(self, X: Array, tree: FlatTree) -> tuple[Array, Array]:
        """Route the rows, and also find the least value that each node sends right.

        Returns the leaves and those values, (n_nodes,), which are infinite where there is none.
        """
