"""Linkages that measure between one point of space for each cluster."""

import numpy as np

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.layout import GONE
from gpuclust.backends.tiled.layout import TILE, CenterQueue
from gpuclust.distances.enclosing_ball import smallest_ball
from gpuclust.hierarchical.clusters.moments import MomentDistances
from gpuclust.hierarchical.linkages.geometric_median import geometric_median
from gpuclust.hierarchical.merges import Merges, concatenate
from gpuclust.progress import Progress

BATCH_WORK = 2e9  # features read by one call, at most: about a second, so that Ctrl-C gets through
LEAST_LIVE_SHARE = 0.8
ROUND_TRIP_WORK = 500_000  # features that the host reads while a device would be asked and answer


def merge_by_centers(
    space: MomentDistances, points: np.ndarray, method: str, progress: Progress
) -> Merges:
    """The heights are squared."""
    n = len(points)
    if n == 1:
        return concatenate([])
    slots = np.arange(n, dtype=np.int32)  # by place in the queue
    solver = None if method in ("centroid", "median") else _Solver(points, space.weights, method)

    def home(n_places: int) -> Backend:
        """A solver needs each merge on the host, and a small search is not worth that trip."""
        is_small = n_places * points.shape[1] < ROUND_TRIP_WORK
        return get_backend("numpy") if solver and is_small else space.backend

    backend = home(n)
    queue = _queue(backend, points, space.weights, *_nearest(space, progress), np.zeros(n))
    batches, done = [], 0
    while done < n - 1:
        if n - done < LEAST_LIVE_SHARE * len(slots):
            on_host, backend = CenterQueue(*map(backend.to_host, queue)), home(n - done)
            queue, kept = _compact(backend, on_host)
            slots = slots[kept]
        affordable = BATCH_WORK / (len(slots) * points.shape[1])
        count = 1 if solver else int(max(1, min(affordable, (n - done) // 4)))
        places, heights = backend.merge_centers(queue, done + 1, count, method == "median")
        a, b = slots[places[:, 0]], slots[places[:, 1]]
        if solver:
            panel, lane = divmod(int(places[0, 0]), TILE)
            queue.panels[panel, :-1, lane] = backend.asarray(solver.merge(a[0], b[0]))
        batches.append(Merges(a, b, heights))
        done += count
        progress.advance(count)
    return concatenate(batches)


def _nearest(space: MomentDistances, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    slots = np.arange(len(space.weights), dtype=np.int32)
    nearest, squares = np.empty_like(slots), np.empty(len(slots))
    done = 0
    for queries, tied, least in space.nearest(slots):
        # The rule of the searches: the least XOR with the query's own place. -1 gives the most.
        choices = (tied ^ queries[:, None]).view(np.uint32).argmin(axis=1)
        nearest[queries], squares[queries] = tied[np.arange(len(tied)), choices], least
        done += len(queries)
        progress.advance(0, f"searching {done / len(slots):.0%}")
    return nearest, squares


def _queue(
    backend: Backend,
    centers: np.ndarray,
    weights: np.ndarray,
    nearest: np.ndarray,
    bounds: np.ndarray,
    births: np.ndarray,
) -> CenterQueue:
    """With at least one empty place at the end, which a neighbour that is gone can name."""
    n = len(centers)
    spare = TILE - n % TILE
    rows = backend.asarray(np.minimum(np.arange(n + spare), n - 1), np.int32)
    origin = backend.xp.zeros(centers.shape[1])
    return CenterQueue(
        backend.pack(backend.asarray(centers), rows, origin, np.float64),
        backend.asarray(np.pad(weights, (0, spare))),
        backend.asarray(np.pad(births, (0, spare), constant_values=GONE), np.int32),
        backend.asarray(np.pad(nearest, (0, spare)), np.int32),
        backend.asarray(np.pad(bounds, (0, spare), constant_values=np.inf)),
    )


def _compact(backend: Backend, queue: CenterQueue) -> tuple[CenterQueue, np.ndarray]:
    """The host's queue on the backend, without its empty places, and the places that were kept."""
    panels, weights, births, nearest, bounds = queue
    kept = np.flatnonzero(births != GONE)
    places = np.full(len(births), len(kept))
    places[kept] = np.arange(len(kept))
    centers = panels[kept // TILE, :-1, kept % TILE]
    state = weights[kept], places[nearest[kept]], bounds[kept], births[kept]
    return _queue(backend, centers, *state), kept


class _Solver:
    """Finds each union's centre from its points, on the host."""

    def __init__(self, points: np.ndarray, weights: np.ndarray, method: str) -> None:
        self._points, self._weights, self._method = points, weights, method
        self._members = list(np.arange(len(points))[:, None])
        self._starts: dict[int, np.ndarray] = {}  # by slot: its ball's support, or its median

    def merge(self, a: int, b: int) -> np.ndarray:
        # The answer for the larger part is nearly that for the union.
        large, small = sorted([a, b], key=lambda slot: -len(self._members[slot]))
        rows = np.concatenate([self._members[large], self._members[small]])
        self._members[a], self._members[b] = rows, np.empty(0, np.int64)
        start = self._starts.pop(large, None)
        self._starts.pop(small, None)
        if self._method == "enclosing_ball":
            center, _, self._starts[a] = smallest_ball(self._points[rows], start)
            return center
        self._starts[a] = geometric_median(self._points[rows], self._weights[rows], start)
        return self._starts[a]
