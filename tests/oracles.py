"""The definitions, written for clarity. Nothing here uses gpuclust."""

import functools
import itertools

import numpy as np
from scipy.cluster.hierarchy import is_valid_linkage, linkage
from scipy.spatial.distance import cdist

TOLERANCE = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-5}
SIGNED = ("single", "complete", "average", "weighted")  # these take negative distances
SCIPYS = (*SIGNED, "ward", "centroid", "median")


def partition(labels):
    """The labels renumbered by first row, so that equal partitions compare equal."""
    names = {}
    return [names.setdefault(label, len(names)) for label in np.asarray(labels).tolist()]


def assert_same_tree(Z, expected, rtol=1e-9):
    np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=rtol)


def assert_closest_pairs_merge(Z, X, method, metric="euclidean", weights=None, atol=0, **options):
    """Replay Z by the Lance-Williams updates. This holds with ties, where trees may differ."""
    assert is_valid_linkage(Z, throw=True)
    n, rtol = len(X), TOLERANCE[X.dtype]
    sizes = np.ones(n) if weights is None else np.array(weights, float)
    D = cdist(X, X, metric, **options)
    if method == "ward":
        D *= np.sqrt(2 * np.outer(sizes, sizes) / np.add.outer(sizes, sizes))
    np.fill_diagonal(D, np.inf)
    row_of, counts = list(range(n)), [1] * n
    for first, second, height, count in Z:
        a, b = row_of[int(first)], row_of[int(second)]
        assert D[a, b] <= D.min() * (1 + rtol) + atol
        assert abs(height - D[a, b]) <= rtol * D[a, b] + atol
        D[a] = D[:, a] = to_union(method, D[a], D[b], D[a, b], sizes[a], sizes[b], sizes)
        D[b] = D[:, b] = D[a, a] = np.inf
        sizes[a] += sizes[b]
        row_of.append(a)
        counts.append(counts[int(first)] + counts[int(second)])
        assert count == counts[-1]


def to_union(method, to_a, to_b, between, a, b, others):
    if method == "ward":
        squares = (a + others) * to_a**2 + (b + others) * to_b**2 - others * between**2
        return np.sqrt(np.maximum(squares, 0) / (a + b + others))
    if method in ("centroid", "median"):
        a, b = (a / (a + b), b / (a + b)) if method == "centroid" else (0.5, 0.5)
        return np.sqrt(np.maximum(a * to_a**2 + b * to_b**2 - a * b * between**2, 0))
    return {
        "single": np.minimum(to_a, to_b),
        "complete": np.maximum(to_a, to_b),
        "average": (a * to_a + b * to_b) / (a + b),
        "weighted": (to_a + to_b) / 2,
    }[method]


def enclosing_ball(points):
    """The centre and radius: of the centres equally far from a few points, the best."""
    centers = [points[0]]
    for size in range(2, min(len(points), points.shape[1] + 1) + 1):
        corners = points[np.array(list(itertools.combinations(range(len(points)), size)))]
        edges = corners[:, 1:] - corners[:, :1]
        offsets = np.linalg.pinv(edges) @ (edges**2).sum(axis=2, keepdims=True) / 2
        centers += list(corners[:, 0] + offsets[:, :, 0])
    radii = cdist(centers, points).max(axis=1)
    return centers[radii.argmin()], radii.min()


def geometric_median(points, weights):
    """For points in general position: one of them, or else Weiszfeld's limit."""
    if len(points) == 2 and weights[0] == weights[1]:
        return points.mean(axis=0)
    for row, point in enumerate(points):
        offsets, others = np.delete(points - point, row, 0), np.delete(weights, row)
        if np.linalg.norm(others / np.linalg.norm(offsets, axis=1) @ offsets) <= weights[row]:
            return point
    x, last = np.average(points, 0, weights), np.inf
    while np.abs(x - last).max() > 1e-14:
        x, last = np.average(points, 0, weights / np.linalg.norm(points - x, axis=1)), x
    return x


def agglomerate(n, distance):
    """The linkage matrix for distance(rows, rows), trying every pair at every step."""
    clusters, Z, distance = {row: (row,) for row in range(n)}, [], functools.cache(distance)
    for node in range(n, 2 * n - 1):
        pairs = itertools.combinations(clusters, 2)
        height, a, b = min((distance(clusters[a], clusters[b]), a, b) for a, b in pairs)
        clusters[node] = tuple(sorted(clusters.pop(a) + clusters.pop(b)))
        Z.append([a, b, height, len(clusters[node])])
    return np.array(Z)


def criteria(D, labels):
    """From the square matrix of distances."""
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    within = [D[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)] for rows in groups]
    across = [D[np.ix_(a, b)] for a, b in itertools.combinations(groups, 2)]
    diameters = [pairs.max(initial=0) for pairs in within]
    spans, means, gaps = ([how(block) for block in across] for how in (np.max, np.mean, np.min))
    max_avg = max(pairs.mean() if len(pairs) else 0 for pairs in within)
    return {
        "max_diam": max(diameters),
        "avg_diam": np.mean(diameters),
        "max_avg": max_avg,
        "sum_pairwise": sum(pairs.sum() for pairs in within),
        "sum_sq_pairwise": sum((pairs**2).sum() for pairs in within),
        "min_span": min(spans),
        "sum_span": sum(spans),
        "sep_min": min(means),
        "sep_av": np.mean(means),
        "cs_ratio_av": max_avg / min(means),
        "cs_ratio_dm": max(diameters) / min(means),
        "min_spacing": min(gaps),
        "mst_spacing": linkage(np.array(gaps), "single")[:, 2].sum(),
    }
