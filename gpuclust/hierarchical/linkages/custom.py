"""Linkages that the user defines: by the distance of two clusters, or the misfit of their union."""

import inspect
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuclust.backends import get_backend
from gpuclust.backends.memory import budget
from gpuclust.hierarchical.dendrogram import linkage_matrix_in_order
from gpuclust.hierarchical.engines.generic import merge_one_by_one
from gpuclust.hierarchical.problem import Hierarchy, LinkageProblem


@dataclass(frozen=True)
class ClusterDistance:
    """A linkage method of your own, given as the distance between two clusters.

    The closest pair is merged each time, whether or not the heights then rise. The function runs on
    the host, about n^2 times, so this suits a few thousand rows.

    Parameters
    ----------
    function : callable
        ``function(rows_of_a, rows_of_b)`` returns a number. Each argument is an array of shape
        (cluster size, n_features) with the rows in their order in X, and `a` is the cluster that
        has the earlier first row. If the linkage is given weights, the function also gets
        ``sample_weight=(weights_of_a, weights_of_b)``.

    Examples
    --------
    Hausdorff linkage:

    >>> import gpuclust
    >>> from scipy.spatial.distance import cdist
    >>> def hausdorff(a, b):
    ...     distances = cdist(a, b)
    ...     return max(distances.min(axis=0).max(), distances.min(axis=1).max())
    >>> gpuclust.linkage([[0], [1], [5], [7]], gpuclust.ClusterDistance(hausdorff))
    array([[0., 1., 1., 2.],
           [2., 3., 2., 2.],
           [4., 5., 6., 4.]])
    """

    function: Callable[..., float]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(
                f"ClusterDistance takes a function of two arrays of rows; got {self.function!r}"
            )

    def __call__(self, rows_of_a: np.ndarray, rows_of_b: np.ndarray, **weights: Any) -> float:
        """Return the distance between two clusters.

        Parameters
        ----------
        rows_of_a, rows_of_b : ndarray of shape (cluster size, n_features)
            The points of the two clusters.
        **weights
            Passed on to the function.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpuclust
        >>> gpuclust.ClusterDistance(lambda a, b: len(a) * len(b))([[0], [1]], [[5]])
        2
        """
        return self.function(rows_of_a, rows_of_b, **weights)


@dataclass(frozen=True)
class GaussianMisfit:
    """A linkage method that merges the two clusters whose union a Gaussian fits most tightly.

    A union's score is the entropy that its fitted Gaussian has beyond that of noise:
    log det(I + covariance / noise^2) / 2, in nats. That grows with a cluster's volume rather than
    its length, so this linkage follows thin clusters.

    Parameters
    ----------
    noise : float, default=1.0
        The standard deviation, in the data's units, below which spread hardly counts.

    Examples
    --------
    It parts two long parallel lines, where Ward's linkage would cut across both:

    >>> import gpuclust
    >>> X = [[x, y] for y in (0, 3) for x in range(0, 12, 2)]
    >>> Z = gpuclust.linkage(X, gpuclust.GaussianMisfit(noise=0.01))
    >>> gpuclust.cut(Z, 2)
    array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1])
    """

    noise: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.noise, numbers.Real) and 0 < self.noise < math.inf):
            raise ValueError(f"noise must be a positive number; got {self.noise!r}")

    def __call__(self, rows: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        """Return the score of one cluster, in nats.

        Parameters
        ----------
        rows : ndarray of shape (cluster size, n_features)
            The cluster's points.
        sample_weight : ndarray of shape (cluster size,), default=None
            Their weights.

        Returns
        -------
        float

        Examples
        --------
        >>> import numpy as np
        >>> import gpuclust
        >>> round(gpuclust.GaussianMisfit()(np.array([[-1.0], [1.0]])), 3)  # log(2) / 2
        0.347
        """
        weights = np.ones(len(rows)) if sample_weight is None else sample_weight
        shares = weights / weights.sum()
        offsets = (rows - rows[0]).astype(np.float64, copy=False) / self.noise
        centered = (offsets - shares @ offsets) * np.sqrt(shares)[:, None]
        return float(np.log1p(np.linalg.svd(centered, compute_uv=False) ** 2).sum() / 2)


def link_by_function(function: Callable[..., Any], problem: LinkageProblem) -> Hierarchy:
    """Merge by a ClusterDistance, or by any other function, which scores the union's rows."""
    X, n = problem.data.values, problem.data.n
    job = f"linkage of {n:,} points by a function"
    budget(get_backend("numpy"), problem.memory_limit, 8 * n * n + X.nbytes, job)
    weights = problem.weights if problem.has_weights else None
    if not isinstance(function, ClusterDistance) and weights is None:
        _refuse_a_bare_distance(function)
    stop_at = math.inf if problem.stop_at is None else problem.stop_at
    merges = merge_one_by_one(_ScoredPairs(function, X, weights), n, "linkage", stop_at)
    return Hierarchy(linkage_matrix_in_order(merges))


def _refuse_a_bare_distance(function: Callable[..., Any]) -> None:
    if inspect.isfunction(function):
        try:
            inspect.signature(function, follow_wrapped=False).bind(None)
        except TypeError:
            raise TypeError(
                "a function as the linkage method is given one array, the rows of a union. For a "
                "distance between two clusters, pass gpuclust.ClusterDistance(function)"
            ) from None


class _ScoredPairs:
    """Calls the user's function once for each pair of clusters, and remembers the score."""

    def __init__(
        self, function: Callable[..., Any], X: np.ndarray, weights: np.ndarray | None
    ) -> None:
        self._function, self._X, self._weights = function, X, weights
        self._members = list(np.arange(len(X))[:, None])
        self._scores = np.full((len(X), len(X)), np.nan)

    def distances(self, cluster: int, others: np.ndarray) -> np.ndarray:
        scores = self._scores[cluster]
        for other in others[np.isnan(scores[others])]:
            scores[other] = self._score(cluster, other)
        return scores[others]

    def merge(self, a: int, b: int) -> None:
        self._members[a], self._members[b] = self._union(a, b), np.empty(0, np.int64)
        self._scores[a] = np.nan

    def _union(self, a: int, b: int) -> np.ndarray:
        return np.sort(np.concatenate([self._members[a], self._members[b]]))

    def _score(self, a: int, b: int) -> float:
        if isinstance(self._function, ClusterDistance):
            groups = sorted([self._members[a], self._members[b]], key=lambda rows: rows[0])
        else:
            groups = [self._union(a, b)]
        options = {}
        if self._weights is not None:
            weights = tuple(self._weights[rows] for rows in groups)
            options["sample_weight"] = weights if len(groups) > 1 else weights[0]
        score = self._function(*(self._X[rows] for rows in groups), **options)
        if np.ndim(score) or np.asarray(score).dtype.kind not in "fiub" or np.isnan(score):
            shown = " and ".join(np.array2string(rows, threshold=10) for rows in groups)
            raise ValueError(
                f"the linkage function must return a number, but gave {score!r} for rows {shown}"
            )
        return float(score)
