"""Gather points into the panels that the tile routine reads."""

from typing import Any

import numpy as np

from gpuclust.backends.cpu.tiles import aligned_empty
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array
from gpuclust.backends.threads import in_parallel
from gpuclust.backends.tiled.layout import TILE, expansion_margin


@compiled
def _pack(
    start: int, stop: int, points: Array, rows: Array, origin: Array, keep: float, panels: Array
) -> None:
    n_features = points.shape[1]
    lengths = np.empty(TILE)
    for index in range(start, stop):
        panel = panels[index]
        # A cache line's worth of features at a time keeps both sides of the transpose in cache.
        for first in range(0, n_features, 16):
            for lane in range(TILE):
                point = points[rows[index * TILE + lane]]
                for feature in range(np.uint64(first), np.uint64(min(first + 16, n_features))):
                    panel[feature, lane] = point[feature] - origin[feature]
        lengths[:] = 0
        for feature in range(n_features):
            for lane in range(TILE):
                lengths[lane] += np.float64(panel[feature, lane]) ** 2
        for lane in range(TILE):
            panel[n_features, lane] = lengths[lane] * keep


def pack(points: Array, rows: Array, origin: Array, dtype: Any) -> Array:
    n_features = points.shape[1]
    panels = aligned_empty((len(rows) // TILE, n_features + 1, TILE), dtype)
    keep = 1 - expansion_margin(n_features, float(np.finfo(dtype).eps))
    in_parallel(_pack, len(panels), 8 * TILE * n_features, points, rows, origin, keep, panels)
    return panels
