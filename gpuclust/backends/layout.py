"""The plain data that algorithms and backend primitives exchange.

The enum values and the two constants are repeated in kernels/common.cuh; a test holds them equal.
"""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# A C-contiguous array on the backend's device. Host arrays are annotated as np.ndarray.
Array: TypeAlias = Any
# A number of a chosen width, in a compiled loop.
Scalar: TypeAlias = Any
# A backend's own index of the features, in one segment for each open tree node. Algorithms read
# only its `members`: int32, in any order within a segment. 0..n_rows-1 are rows, the rest centres.
Columns: TypeAlias = Any

N_NEIGHBORS = 8  # neighbours that a search returns
GONE = 2147483647  # the birth of a position that holds no cluster


class Norm(IntEnum):
    """What the distance kernels compute for two points."""

    SQUARES = 0  # the squared Euclidean distance
    CITYBLOCK = 1
    CHEBYSHEV = 2
    MINKOWSKI = 3
    EXPANDED = 4  # a lower bound on SQUARES from |x|^2 + |y|^2 - 2 x.y, at half the arithmetic


class Link(IntEnum):
    """How the norm's values v become the distance of two clusters with scalars s and t."""

    ADDITIVE = 0  # one point a cluster: v + s + t
    WARD = 1  # one point a cluster: v / (s + t)
    MEAN = 2  # the mean distance over pairs of points, weighted by their shares
    MAX = 3  # the largest v over pairs of points


class SplitCriterion(IntEnum):
    """How the sums by channel on a cut's two sides become its score."""

    BEST_CHANNEL = 0  # the two sides' least sums, less the node's least sum
    SQUARED_SUMS = 1  # minus each side's squared sums over its weight
    LEFT_SUM = 2  # the left side's sum of its one channel


class Measure(NamedTuple):
    """A distance between points, and how it gives the distance between clusters."""

    norm: int
    p: float = 2.0  # read by MINKOWSKI only
    link: int = Link.ADDITIVE


class Neighbors(NamedTuple):
    """The clusters that a search found nearest to each of some queries. All are on the host."""

    queries: np.ndarray  # (n_queries,) int32
    neighbors: np.ndarray  # (n_queries, N_NEIGHBORS) int32, -1 where unused
    values: np.ndarray  # (n_queries, N_NEIGHBORS), ascending; the last also bounds all others
    exact: bool  # the values are distances; otherwise they are lower bounds on those


class Unions(NamedTuple):
    """Disjoint sets of clusters to merge. Each union takes the index of its first part."""

    parts: Array  # (n_parts,) int32
    offsets: Array  # (n_unions + 1,) int32, into parts
    shares: Array  # (n_parts,) float64, summing to 1 in each union


class Members(NamedTuple):
    """The points of each cluster."""

    rows: Array  # (n_points,) int32, grouped by cluster
    offsets: Array  # (n_clusters + 1,) int32, into rows
    shares: Array  # (n_points,) float64, by row


class ClusterMatrix(NamedTuple):
    """Cluster distances of which only the merged rows are ever rewritten.

    values[a, b] is current when ages[a] >= ages[b]; otherwise values[b, a] is. That spares a round
    of merges the strided writes to columns.
    """

    values: Array  # (m, m) float64
    ages: Array  # (m,) int32
    active: Array  # int32, ascending: the rows that still hold a cluster


class Totals(NamedTuple):
    """Totals of the distances from some rows to all earlier rows, by pair of clusters.

    Each array is indexed [the row's cluster, the earlier row's]. With no such pair, the least is
    infinite and the others are 0.
    """

    sums: Array
    squares: Array  # the sums of the squared distances
    largest: Array
    least: Array


class Parts(NamedTuple):
    """What is left of the columns once each node has been cut."""

    columns: Columns  # a segment for each kept left side, then for each kept right side
    sizes: np.ndarray  # (n_nodes, 2) on the host: the members of each side, or 0 if not kept
    parted: Array  # int32: the rows that were dropped for leaving their centres


class Nodes(NamedTuple):
    """The open nodes of a level, one for each segment of the columns. On the host."""

    offsets: np.ndarray  # (n_nodes + 1,), into the columns
    n_centers: np.ndarray
    least_centers: np.ndarray  # that a cut must leave on each side; at least 1


class Terms(NamedTuple):
    """What a scan adds up: min(value * weight * scale, ceiling), truncated to int64.

    Integer sums are exact, so cuts that part the rows alike tie exactly, on every backend.
    """

    values: Array  # (n_rows, n_channels)
    weights: Array  # (n_rows,)
    scales: Array  # by node
    ceilings: Array  # by node


class Cuts(NamedTuple):
    """Each node's best cut, on the host. Ties go to the lowest feature, then threshold."""

    features: np.ndarray  # -1 where a node has no cut
    thresholds: np.ndarray  # the largest value that goes left
    scores: np.ndarray  # infinite where a node has no cut


class FlatTree(NamedTuple):
    """A threshold tree as arrays by node, for a backend to send rows down."""

    feature: Array  # (n_nodes,) int32, -1 at a leaf
    threshold: Array  # (n_nodes,) float64
    left: Array  # (n_nodes,) int32
    right: Array  # (n_nodes,) int32


def clusters_of(offsets: np.ndarray, rows: range) -> range:
    """Return the clusters that some rows meet, where the rows are sorted by cluster."""
    first, last = np.searchsorted(offsets, [rows[0], rows[-1]], side="right") - 1
    return range(first, last + 1)
