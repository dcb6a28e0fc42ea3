"""Lay clusters out as the blocks that the tile routine reads."""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import LinkageBackend
from gpuclust.backends.layout import Array, Members
from gpuclust.backends.tiled.layout import TILE, Blocks


class Packer(NamedTuple):
    """Packs points into panels of one dtype."""

    backend: LinkageBackend
    origin: Array  # subtracted first, so that float32 spends its digits on the differences
    dtype: Any

    def panels(self, points: Array, rows: Array) -> Array:
        return self.backend.pack(points, rows, self.origin, self.dtype)

    def single_points(self, points: Array, clusters: Array) -> Blocks:
        """Pack clusters of one point each."""
        xp, n = self.backend.xp, len(clusters)
        rows = xp.empty(n + -n % TILE, np.int32)
        rows[:n], rows[n:] = clusters, clusters[-1]
        panels = self.panels(points, rows)
        first_panel = xp.arange(len(panels) + 1, dtype=np.int32)
        shares = xp.ones((len(panels), TILE), self.dtype)
        ends = (xp.arange(n, dtype=np.int32) & (TILE - 1)) + 1
        return Blocks(panels, shares, first_panel, xp.minimum(first_panel * TILE, n), ends, panels)

    def groups(self, points: Array, means: Array, members: Members, clusters: Array) -> Blocks:
        """Pack clusters with all their points."""
        lanes = self.backend.group_lanes(members, clusters)
        return Blocks(
            self.panels(points, lanes.rows),
            lanes.shares.reshape(-1, TILE).astype(self.dtype, copy=False),
            lanes.first_panel,
            lanes.first_cluster,
            lanes.ends,
            self.panels(means, lanes.owners),
        )
