"""The primitives that a chunk of the rows needs, to add its part to a scan of them all."""

from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import Array, Columns, Terms


class BinSumPrimitives(Protocol):
    """The sums take the columns of one node, and are (len(features), n_bins, width) on the host.

    They are int64, so those of all the chunks add up to those of all the rows. An interval table
    has the columns RISE, FALL and COUNT: the sums of a bin's positive and negative steps, and its
    rows. The cut after a bin costs the sum of the first two, through that bin, if it has a centre
    on each side. The other arguments are as in CutScanPrimitives.
    """

    def bin_columns(self, X: Array, centers: Array, edges: np.ndarray) -> Columns:
        """Do as index_columns does, with the bins that all the chunks share."""

    def mistake_sums(
        self,
        columns: Columns,
        n_centers: int,
        features: range,
        labels: Array,
        fixed_point_weights: Array,
        balance: Array,
    ) -> np.ndarray:
        """Return the interval table of fewest_mistakes. Its counts may be left at 0."""

    def cost_sums(
        self, columns: Columns, n_centers: int, features: range, terms: Terms, ranking: Any
    ) -> tuple[np.ndarray, int]:
        """Return the interval table of cheapest_cuts, and the node's cost before the cut."""

    def channel_sums(
        self,
        columns: Columns,
        features: range,
        terms: Terms,
        origin: Array,
        fixed_point_weights: Array,
        criterion: int,
        node_weight: int,
    ) -> np.ndarray:
        """Sum each channel, the weight and the floor, as cpu/trees/best_split.py defines it.

        `node_weight` is the fixed-point weight of the node's rows in all the chunks.
        """

    def rows_in_bins(
        self, columns: Columns, n_centers: int, feature: int, is_chosen: np.ndarray
    ) -> tuple[Array, np.ndarray]:
        """Find the rows in one feature's chosen bins, and copy their values to the host."""
