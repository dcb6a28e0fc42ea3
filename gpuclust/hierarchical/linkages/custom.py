"""Linkage by how badly a model fits the union of two clusters."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuclust.backends import get_backend
from gpuclust.backends.memory import budget
from gpuclust.hierarchical.engines.generic import merge_one_by_one
from gpuclust.hierarchical.merges import Merges


@dataclass(frozen=True)
class GaussianMisfit:
    """A linkage: the entropy that a Gaussian fitted to the rows has beyond that of noise.

    That is log det(I + covariance / noise^2) / 2, in nats. It grows with a cluster's volume rather
    than its length, so it follows thin clusters. `noise` is the standard deviation, in the data's
    units, below which spread hardly counts.
    """

    noise: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.noise, numbers.Real) and 0 < self.noise < math.inf):
            raise ValueError(f"noise must be a positive number; got {self.noise!r}")

    def __call__(self, rows: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        weights = np.ones(len(rows)) if sample_weight is None else sample_weight
        shares = weights / weights.sum()
        offsets = (rows - rows[0]).astype(np.float64, copy=False) / self.noise
        centered = (offsets - shares @ offsets) * np.sqrt(shares)[:, None]
        return float(np.log1p(np.linalg.svd(centered, compute_uv=False) ** 2).sum() / 2)


def link_by_misfit(
    X: np.ndarray,
    weights: np.ndarray | None,
    misfit: Callable[..., Any],
    stop_at: float | None,
    memory_limit: float | str | None,
) -> Merges:
    n = len(X)
    job = f"linkage of {n:,} points by a function"
    budget(get_backend("numpy"), memory_limit, 8 * n * n + X.nbytes, job)
    limit = math.inf if stop_at is None else stop_at
    return merge_one_by_one(_Unions(X, weights, misfit), n, "linkage", limit)


class _Unions:
    """Scores each union once."""

    def __init__(
        self, X: np.ndarray, weights: np.ndarray | None, misfit: Callable[..., Any]
    ) -> None:
        self._X, self._weights, self._misfit = X, weights, misfit
        self._members = list(np.arange(len(X))[:, None])
        self._scores = np.full((len(X), len(X)), np.nan)

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        scores = self._scores[slot]
        for other in others[np.isnan(scores[others])]:
            scores[other] = self._score(self._union(slot, other))
        return scores[others]

    def merge(self, a: int, b: int) -> None:
        self._members[a], self._members[b] = self._union(a, b), np.empty(0, np.int64)
        self._scores[a] = np.nan

    def _union(self, a: int, b: int) -> np.ndarray:
        return np.sort(np.concatenate([self._members[a], self._members[b]]))

    def _score(self, rows: np.ndarray) -> float:
        weighted = {} if self._weights is None else {"sample_weight": self._weights[rows]}
        score = self._misfit(self._X[rows], **weighted)
        if np.ndim(score) or np.asarray(score).dtype.kind not in "fiub" or np.isnan(score):
            shown = np.array2string(rows, threshold=10)
            raise ValueError(
                f"the linkage function must return a number, but gave {score!r} for rows {shown}"
            )
        return float(score)
