"""A flat picture of any points: their first two principal components."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.sparse import issparse

from gpuclust.display import cluster_color, share
from gpuclust.plot.scatter import name_clusters

MOST_NAMED = 30  # Only the largest clusters have their names in the picture.
POWER_STEPS, SPARE_AXES = 12, 8


def projection(X: Any, labels: np.ndarray, name_of: Callable[[int], str]) -> Figure:
    """Draw the rows in their clusters' colours."""
    points, shares = _principal_components(X)
    figure = Figure(figsize=(7.6, 5), layout="constrained")
    ax = figure.add_subplot(xticks=[], yticks=[])
    colors = [cluster_color(label) for label in labels]
    size = np.clip(9000 / len(labels), 5, 30)
    ax.scatter(points[:, 0], points[:, 1], s=size, c=colors, linewidths=0, alpha=0.8)
    largest = np.argsort(-np.bincount(labels), kind="stable")[:MOST_NAMED]
    is_named = np.isin(labels, largest)
    name_clusters(ax, lambda label: name_of(label)[:20], points[is_named], labels[is_named])
    ax.set_xlabel(
        f"the direction in which the rows differ most ({share(shares[0])} of the variance)"
    )
    ax.set_ylabel(f"the next direction ({share(shares[1])})")
    return figure


def _principal_components(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' two coordinates, and each one's share of the variance.

    A few steps of the power method serve a picture, and never centre a sparse matrix.
    """
    X = X.astype(np.float64) if issparse(X) else np.asarray(X, np.float64) - np.asarray(X)[0]
    X = X / (abs(X).max() or 1)
    mean = X.mean(axis=0)
    basis = np.random.default_rng(0).normal(size=(X.shape[0], 2 + SPARE_AXES))
    for _ in range(POWER_STEPS):
        axes = np.linalg.qr(X.T @ basis - np.outer(mean, basis.sum(axis=0)))[0]
        basis = X @ axes - mean @ axes
    directions, spreads, _ = np.linalg.svd(np.pad(basis, (0, 1)), full_matrices=False)
    total = (X * X).sum() - X.shape[0] * (mean @ mean)
    return directions[:-1, :2] * spreads[:2], (spreads[:2] ** 2 / (total or 1)).round(9)
