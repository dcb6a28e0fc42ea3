"""Linkage of points: prepare them, choose the engine, and undo the preparation."""

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Link
from gpuclust.backends.memory import budget
from gpuclust.backends.tiled.layout import TILE
from gpuclust.backends.tiled.spatial_order import spatial_order
from gpuclust.distances.duplicates import first_duplicate_index
from gpuclust.distances.input import Input
from gpuclust.distances.scaling import Scaled, scale_for, unscale
from gpuclust.hierarchical.clusters.members import MemberDistances
from gpuclust.hierarchical.clusters.moments import LEAST_BATCH, MomentDistances
from gpuclust.hierarchical.engines.boruvka import spanning_tree
from gpuclust.hierarchical.engines.closest_centers import merge_by_centers
from gpuclust.hierarchical.engines.mutual_neighbors import (
    BOOKKEEPING_BYTES,
    host_batch_bytes,
    merge_in_rounds,
)
from gpuclust.hierarchical.merges import Merges, Rule, concatenate
from gpuclust.hierarchical.methods import BY_CENTERS, RULES
from gpuclust.progress import Progress


def link_points(
    backend: Backend,
    data: Input,
    weights: np.ndarray,
    method: str,
    memory_limit: float | str | None,
) -> Merges:
    X, metric, measure = data.values, data.metric, data.metric.measure
    rule = RULES.get(method, Rule(Link.ADDITIVE))
    if metric.name in ("sqeuclidean", "cosine") and rule.link == Link.MEAN:
        rule = rule._replace(link=Link.ADDITIVE)
    needed = data.copied_bytes + _bytes_needed(X, rule) + 28 * X.size * (method in BY_CENTERS)
    job = f"{method} linkage of {len(X):,} x {X.shape[1]:,} points"
    spare = budget(backend, memory_limit, needed, job) - needed

    points, exponent, fits_float32 = scale_for(metric, X, X.dtype)
    firsts = first_duplicate_index(points)
    is_first = firsts == np.arange(len(X))
    rows, copies = (np.flatnonzero(mask).astype(np.int32) for mask in (is_first, ~is_first))
    if len(copies):
        points = points[rows]
    order = spatial_order(backend, points, fits_float32)
    points, rows = points.take(order, axis=0), rows[order]
    weights = np.bincount(firsts, weights)[rows]

    with Progress(f"{method} linkage", len(rows) - 1, "merges") as progress:
        if method == "single":
            space = MomentDistances(backend, rule, weights, points, measure, fits_float32)
            merges = spanning_tree(space, progress)
        elif rule.link in (Link.MEAN, Link.MAX):
            scaled, from_float32 = Scaled(points, exponent, fits_float32), X.dtype == np.float32
            merges = merge_in_rounds(
                MemberDistances(backend, rule, weights, scaled, measure, spare, from_float32),
                progress,
            )
        else:
            points = points.astype(np.float64, copy=False)
            space = MomentDistances(backend, rule, weights, points, measure, fits_float32)
            if method in BY_CENTERS:
                merges = merge_by_centers(space, points, method, progress)
            else:
                merges = merge_in_rounds(space, progress)
    are_squares = metric.is_root and rule.link != Link.MEAN
    heights = unscale(np.sqrt(merges.heights) if are_squares else merges.heights, exponent)
    repeats = Merges(firsts[copies], copies, np.zeros(len(copies)))
    return concatenate([repeats, Merges(rows[merges.a], rows[merges.b], heights)])


def _bytes_needed(X: np.ndarray, rule: Rule) -> int:
    """The most that a run holds at once, besides X and the optional cluster matrix."""
    n, n_features = X.shape
    batch = min(n, max(n // 16, LEAST_BATCH))
    packed = n + batch + 2 * TILE
    if rule.link in (Link.MEAN, Link.MAX):
        packed *= 4  # panels may be half empty, and have their means beside them
    # The points and their means. Even float32 points may have to be held as float64.
    return (16 * n + 8 * packed) * (n_features + 1) + BOOKKEEPING_BYTES * n + host_batch_bytes(n)
