"""How the backends lay points out for the tile routine. No algorithm imports this.

A panel is TILE points, transposed so that each feature's values lie side by side, one in each lane.
A tile is the distances between the points of two panels.
"""

from typing import NamedTuple

from gpuclust.backends.layout import Array

TILE = 64  # repeated in kernels/include/common.cuh


class Blocks(NamedTuple):
    """Clusters laid out for the tile routine.

    A block is either several whole clusters in one panel, or one cluster in as many panels as it
    needs. Spare lanes repeat a point of the block, with share 0.
    """

    panels: Array  # (n_panels, n_features + 1, TILE), from Backend.pack
    shares: Array  # (n_panels, TILE): each point's part of its cluster
    first_panel: Array  # (n_blocks + 1,) int32
    first_cluster: Array  # (n_blocks + 1,) int32
    ends: Array  # (n_clusters,) int32: points in the block up to this cluster's last
    anchors: Array  # (n_blocks, n_features + 1, TILE): the clusters' means, packed


class Lanes(NamedTuple):
    """Which point goes in each lane of Blocks. The first three fields are as there."""

    first_panel: Array
    first_cluster: Array
    ends: Array
    rows: Array  # (n_panels * TILE,) int32
    shares: Array  # (n_panels * TILE,)
    owners: Array  # (n_blocks * TILE,) int32: the clusters whose means are the anchors


class Search(NamedTuple):
    """Whose neighbours to find. `scalars` and `tags` end with TILE spare entries."""

    positions: Array  # (n_queries,) int32: each query's index among the targets, ascending
    homes: Array  # (n_queries,) int32: the target block that holds it
    cutoffs: Array  # (n_queries,): farther targets are of no interest
    scalars: Array  # per target; under MAX, its part of the lower bound v(means) + s + t
    tags: Array  # per target, int32 >= 0; a query ignores the targets that share its tag


class CenterQueue(NamedTuple):
    """Clusters that are points of space, by position, and the search for their closest pair.

    Each watches those born no later than itself. Its bound is at most its squared distance to any
    of them, and is that to `nearest` for as long as it watches that position.
    """

    panels: Array  # (n_panels, n_features + 1, TILE) float64; the last rows are not read
    weights: Array  # (n_panels * TILE,)
    births: Array  # int32: 0 for a point, else the number of its merge; or GONE
    nearest: Array  # int32
    bounds: Array  # infinite where GONE


def expansion_margin(n_features: int, epsilon: float) -> float:
    """The part of |x|^2 + |y|^2 that rounding can add to |x|^2 + |y|^2 - 2 x.y.

    The dot product accounts for n_features half-epsilons; rounding the inputs, the norms and the
    last two operations, for fewer than 12 more.
    """
    return (n_features + 12) * epsilon / 2
