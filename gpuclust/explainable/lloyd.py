"""k-means and k-medians: greedy k-means++ seeding (Arthur and Vassilvitskii 2007), then Lloyd."""

import math

import numpy as np

from gpuclust.backends.layout import Array
from gpuclust.metrics.costs import Sample
from gpuclust.progress import Progress

MAX_ITERATIONS = 300
TOLERANCE = 1e-4  # of the cost per row and feature about a single centre, as in scikit-learn


def fit_centers(sample: Sample, k: int, n_init: int, random: np.random.RandomState) -> np.ndarray:
    """The best of n_init runs. Fewer than k centres if there are fewer distinct rows."""
    together = sample.backend.xp.zeros(len(sample.X), np.int32)
    middle = sample.recenter(together, np.zeros((1, sample.X.shape[1])))
    spread = sample.cost(together, middle) / sample.host_weights.sum()
    # Float32 is enough to assign float32 rows, as long as it can hold their costs.
    dtype = sample.X.dtype.type if 1e-15 < spread < 1e15 else np.float64
    settled = TOLERANCE * spread / sample.X.shape[1]
    with Progress(f"{sample.objective} centres", None, "steps") as progress:
        runs = [
            _iterate(sample, _seed(sample, k, dtype, random, progress), dtype, settled, progress)
            for _ in range(n_init)
        ]
    if n_init == 1:
        return runs[0]
    return min(runs, key=lambda centers: sample.total(sample.nearest(centers, dtype)[1]))


def _seed(
    sample: Sample, k: int, dtype: type, random: np.random.RandomState, progress: Progress
) -> np.ndarray:
    backend, xp = sample.backend, sample.backend.xp
    n_trials = 4 + int(1.5 * math.log(k))
    weights = sample.weights / sample.host_weights.max()
    centers = [sample.rows(_draw(sample, weights, random.random_sample(1)))[0]]
    costs = sample.nearest(centers[0][None], dtype)[1] * weights
    while len(centers) < k and costs.any():
        trials = sample.rows(_draw(sample, costs, random.random_sample(n_trials)))
        after = backend.center_distances(sample.X, backend.asarray(trials, dtype), sample.norm)
        after = after.astype(np.float64, copy=False)
        after *= weights
        xp.minimum(after, costs, out=after)
        best = int(after.sum(axis=1).argmin())
        centers.append(trials[best])
        costs = after[best].copy()
        progress.advance()
    return np.array(centers)


def _draw(sample: Sample, chances: Array, uniforms: np.ndarray) -> np.ndarray:
    """Rows in proportion to their chances. Integer sums make that the same on every run."""
    backend = sample.backend
    marks = backend.xp.cumsum((chances / chances.sum() * 2.0**52).astype(np.int64))
    targets = backend.asarray(uniforms * int(marks[-1]), np.int64)
    return backend.to_host(backend.xp.searchsorted(marks, targets, side="right"))


def _iterate(
    sample: Sample, centers: np.ndarray, dtype: type, settled: float, progress: Progress
) -> np.ndarray:
    power = 2 if sample.objective == "kmeans" else 1
    for _ in range(MAX_ITERATIONS):
        labels, costs = sample.nearest(centers, dtype)
        moved = sample.recenter(labels, centers)
        empty = np.isnan(moved[:, 0])
        if empty.any():
            dearest = np.argsort(sample.backend.to_host(costs), kind="stable")[::-1]
            moved[empty] = sample.rows(dearest[: empty.sum()])
        shift = (np.abs(moved - centers) ** power).sum()
        centers = moved
        progress.advance()
        if shift <= settled and not empty.any():
            break
    return centers
