"""Gather points into the panels that the tile routine reads."""

from typing import Any

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch
from gpuclust.backends.layout import Array
from gpuclust.backends.tiled.layout import TILE, expansion_margin


def pack(points: Array, rows: Array, origin: Array, dtype: Any) -> Array:
    n_features = points.shape[1]
    panels = cupy.empty((len(rows) // TILE, n_features + 1, TILE), dtype)
    keep = 1 - expansion_margin(n_features, float(np.finfo(dtype).eps))
    launch("pack", len(panels), points, rows, origin, n_features, keep, panels)
    return panels
