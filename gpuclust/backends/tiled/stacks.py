"""Lay clusters out so that sums over their points need no step across the lanes of a vector.

A stack has a cluster in each lane, and a layer for each of its points. The clusters are sorted by
size, so that those of one stack are about equally deep. A large cluster spreads over 2, 4 or more
lanes, which are added up once for each pair of clusters.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.layout import Array, Members


class Stacks(NamedTuple):
    """Spare entries repeat a point of their lane's cluster, with share 0."""

    rows: Array  # (n_layers, n_lanes) int32
    shares: Array  # (n_layers, n_lanes)
    first_layer: Array  # (n_stacks + 1,) int32
    owners: Array  # (n_stacks, n_lanes) int32: the rank of each lane's cluster
    spreads: Array  # (n_stacks, n_lanes) int32: the lanes of that cluster, or 0 in a spare lane


def sizes_of(members: Members, clusters: Array) -> Array:
    return members.offsets[clusters + 1] - members.offsets[clusters]


def largest_first(xp: Any, members: Members, clusters: Array) -> Array:
    """Return the order in which stack_up takes the clusters."""
    return xp.argsort(-sizes_of(members, clusters), kind="stable")


def stack_up(xp: Any, members: Members, clusters: Array, n_lanes: int, most_layers: int) -> Stacks:
    """Lay out clusters that are sorted largest first. Only a stack of one exceeds `most_layers`."""
    sizes = sizes_of(members, clusters)
    powers = 2 ** xp.arange(n_lanes.bit_length(), dtype=np.int32)
    spreads = powers[xp.searchsorted(powers[:-1] * most_layers, sizes)]
    # Powers of two in falling order each start at a multiple of themselves, so none spans stacks.
    ends = xp.cumsum(spreads, dtype=np.int32)
    lanes = xp.arange(-(-int(ends[-1]) // n_lanes) * n_lanes, dtype=np.int32).reshape(-1, n_lanes)
    owners = xp.minimum(xp.searchsorted(ends, lanes, side="right"), len(clusters) - 1)
    is_used, sizes, spreads = lanes < ends[-1], sizes[owners], spreads[owners]
    first_member = xp.where(is_used, lanes - ends[owners] + spreads, sizes)

    first_layer = xp.zeros(len(lanes) + 1, np.int32)
    first_layer[1:] = xp.cumsum(((sizes + spreads - 1) // spreads).max(axis=1), dtype=np.int32)
    layers = xp.arange(int(first_layer[-1]), dtype=np.int32)
    stacks = xp.searchsorted(first_layer, layers, side="right") - 1
    member = first_member[stacks] + (layers - first_layer[stacks])[:, None] * spreads[stacks]
    sizes = sizes[stacks]
    rows = members.rows[members.offsets[clusters][owners][stacks] + xp.minimum(member, sizes - 1)]
    shares = members.shares[rows] * (member < sizes)
    return Stacks(rows, shares, first_layer, owners.astype(np.int32), spreads * is_used)
