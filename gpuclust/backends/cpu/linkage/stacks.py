"""The two sides of a pass over stacks: the layers in the lanes, and the points that stream past."""

import numpy as np

from gpuclust.backends.cpu.tiles import aligned_empty
from gpuclust.backends.layout import Array, Members
from gpuclust.backends.threads import in_parallel
from gpuclust.backends.tiled.stacks import sizes_of


def layers_of(points: Array, rows: Array) -> Array:
    """Gather (n_layers, n_lanes) rows, transposed so that a column's lanes lie side by side."""
    layers = aligned_empty((len(rows), points.shape[1], rows.shape[1]), points.dtype)

    def gather(start: int, stop: int) -> None:
        # Pieces this small are transposed within a core's cache.
        step = 2**15 // layers[0].size + 1
        for first in range(start, stop, step):
            own = slice(first, min(first + step, stop))
            layers[own] = points.take(rows[own], axis=0).transpose(0, 2, 1)

    in_parallel(gather, len(rows), 16 * layers[0].size)
    return layers


def points_in_order(members: Members, clusters: Array) -> tuple[Array, Array, Array]:
    """Return the clusters' points end to end, the rank of each one's cluster, and the offsets."""
    sizes = sizes_of(members, clusters)
    offsets, ranks = np.append(0, np.cumsum(sizes)), np.repeat(np.arange(len(clusters)), sizes)
    entries = np.arange(len(ranks)) + np.repeat(members.offsets[clusters] - offsets[:-1], sizes)
    return members.rows[entries], ranks, offsets
