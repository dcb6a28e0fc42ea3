"""Build and edit the CenterQueue that Backend.merge_centers works on."""

import numpy as np

from gpuclust.backends import LinkageBackend
from gpuclust.backends.layout import GONE
from gpuclust.backends.tiled.layout import TILE, CenterQueue


def make_queue(
    backend: LinkageBackend,
    centers: np.ndarray,
    weights: np.ndarray,
    nearest: np.ndarray,
    bounds: np.ndarray,
    births: np.ndarray,
) -> CenterQueue:
    """Put the host's arrays, which are as CenterQueue describes them, on the backend."""
    n = len(centers)
    # At least one position stays empty, for a cluster to name when its neighbour is gone.
    n_empty = TILE - n % TILE
    rows = backend.asarray(np.minimum(np.arange(n + n_empty), n - 1), np.int32)
    origin = backend.xp.zeros(centers.shape[1])
    return CenterQueue(
        backend.pack(backend.asarray(centers), rows, origin, np.float64),
        backend.asarray(np.pad(weights, (0, n_empty))),
        backend.asarray(np.pad(births, (0, n_empty), constant_values=GONE), np.int32),
        backend.asarray(np.pad(nearest, (0, n_empty)), np.int32),
        backend.asarray(np.pad(bounds, (0, n_empty), constant_values=np.inf)),
    )


def compact(
    queue: CenterQueue, source: LinkageBackend, destination: LinkageBackend
) -> tuple[CenterQueue, np.ndarray]:
    """Copy the queue without its merged clusters. Also return the positions that were kept."""
    panels, weights, births, nearest, bounds = map(source.to_host, queue)
    kept = np.flatnonzero(births != GONE)
    new_positions = np.full(len(births), len(kept))
    new_positions[kept] = np.arange(len(kept))
    centers = panels[kept // TILE, :-1, kept % TILE]
    state = weights[kept], new_positions[nearest[kept]], bounds[kept], births[kept]
    return make_queue(destination, centers, *state), kept


def move_center(
    backend: LinkageBackend, queue: CenterQueue, position: int, center: np.ndarray
) -> None:
    """Give the newest union another centre, before it has searched for its neighbour."""
    panel, lane = divmod(position, TILE)
    queue.panels[panel, :-1, lane] = backend.asarray(center)
