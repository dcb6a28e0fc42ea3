"""Lay clusters out as the blocks that the tile routine reads."""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Members
from gpuclust.backends.tiled.layout import TILE, Blocks


class Packer(NamedTuple):
    """Packs points into panels of one dtype."""

    backend: Backend
    origin: Array  # subtracted first, so that float32 spends its digits on the differences
    dtype: Any

    def panels(self, points: Array, rows: np.ndarray) -> Array:
        return self.backend.pack(points, self.backend.asarray(rows), self.origin, self.dtype)

    def single_points(self, points: Array, clusters: np.ndarray) -> tuple[Blocks, np.ndarray]:
        """Pack clusters of one point each. Also return the host's copy of first_cluster."""
        xp, n = self.backend.xp, len(clusters)
        panels = self.panels(points, np.concatenate([clusters, np.full(-n % TILE, clusters[-1])]))
        first_panel = np.arange(len(panels) + 1, dtype=np.int32)
        first_cluster = np.minimum(first_panel * TILE, n)
        shares = xp.ones((len(panels), TILE), self.dtype)
        ends = (xp.arange(n, dtype=np.int32) & (TILE - 1)) + 1
        indices = self.backend.asarray(first_panel), self.backend.asarray(first_cluster)
        return Blocks(panels, shares, *indices, ends, panels), first_cluster

    def groups(
        self, points: Array, means: Array, members: Members, clusters: np.ndarray
    ) -> tuple[Blocks, np.ndarray]:
        """Pack clusters with all their points. `members` is on the host."""
        first_panel, first_cluster, ends = _fill_blocks(members.offsets, clusters)
        rows, shares, owners = _fill_lanes(members, clusters, first_panel, first_cluster)
        blocks = Blocks(
            self.panels(points, rows),
            self.backend.asarray(shares.reshape(-1, TILE), self.dtype),
            self.backend.asarray(first_panel),
            self.backend.asarray(first_cluster),
            self.backend.asarray(ends),
            self.panels(means, owners),
        )
        return blocks, first_cluster


@compiled
def _fill_blocks(offsets: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, ...]:
    first_panel = np.zeros(len(clusters) + 1, np.int32)
    first_cluster = np.zeros(len(clusters) + 1, np.int32)
    ends = np.empty(len(clusters), np.int32)
    n_blocks, filled = 0, TILE
    for cluster, index in enumerate(clusters):
        size = offsets[index + 1] - offsets[index]
        if filled + size > TILE:
            n_blocks += 1
            filled = 0
        filled += size
        ends[cluster] = filled
        first_panel[n_blocks] = first_panel[n_blocks - 1] + (filled + TILE - 1) // TILE
        first_cluster[n_blocks] = cluster + 1
    return first_panel[: n_blocks + 1], first_cluster[: n_blocks + 1], ends


@compiled
def _fill_lanes(
    members: Members, clusters: np.ndarray, first_panel: np.ndarray, first_cluster: np.ndarray
) -> tuple[np.ndarray, ...]:
    rows, shares = np.empty(first_panel[-1] * TILE, np.int32), np.zeros(first_panel[-1] * TILE)
    owners = np.empty((len(first_panel) - 1) * TILE, np.int32)
    for block in range(len(first_panel) - 1):
        lane = first_panel[block] * TILE
        own = clusters[first_cluster[block] : first_cluster[block + 1]]
        for index in own:
            for row in members.rows[members.offsets[index] : members.offsets[index + 1]]:
                rows[lane], shares[lane] = row, members.shares[row]
                lane += 1
        for spare in range(lane, first_panel[block + 1] * TILE):
            rows[spare] = rows[lane - 1]
        for at in range(TILE):
            owners[block * TILE + at] = own[min(at, len(own) - 1)]
    return rows, shares, owners
