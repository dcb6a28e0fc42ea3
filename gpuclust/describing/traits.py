"""What sets each cluster apart from the whole, and its most typical row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuclust.describing.columns import Columns
from gpuclust.tables.preparation import Preparation, scaling_steps

MOST_TRAITS = 5
LEAST_EFFECT = 0.2  # Cohen calls a difference of this many standard deviations small.


class Trait(NamedTuple):
    """A column's mean, or the share of the rows in one of its categories."""

    feature: str
    category: Any
    value: float
    overall: float
    effect: float  # the difference, over the root of the mean of the two variances


class Profiles:
    """Compares the rows of a cluster with all the rows."""

    def __init__(self, columns: Columns, scale: str) -> None:
        self._columns, self._features = columns, columns.values
        how = self._how = Preparation(None, columns.count, columns.categories, {})
        self._is_category = np.isin(how.columns, list(columns.categories))
        self._spans: Any = 1
        if not columns.is_sparse:
            self._features = how.features(columns.values)
            if columns.categories:
                self._features[np.isnan(columns.values)[:, how.columns]] = np.nan
        self._mean, self._variance = _moments(self._features)
        if not columns.is_sparse:
            filled = np.where(np.isnan(self._features), self._mean, self._features)
            steps = scaling_steps(how, filled, scale, None)
            self._spans = 1 if steps is None else steps[1] * steps[3]

    def of(self, rows: np.ndarray) -> tuple[list[Trait], int]:
        """Return the traits of these rows, and the one that is nearest to their mean."""
        own = self._features[rows]
        mean, variance = _moments(own)
        if self._columns.is_sparse:
            distances = own.power(2).sum(axis=1) - 2 * (own @ mean)
        else:
            # A missing value is as far off as the cluster's values are on average.
            squares = np.where(np.isnan(own), variance, (own - mean) ** 2)
            distances = np.nansum(squares / self._spans**2, axis=1)
        return list(self._traits(mean, variance)), int(rows[distances.argmin()])

    def _traits(self, mean: np.ndarray, variance: np.ndarray) -> Iterator[Trait]:
        spreads = np.sqrt((variance + self._variance) / 2)
        effects = np.nan_to_num((mean - self._mean) / np.where(spreads > 0, spreads, np.inf))
        # A rare category or word is told by the common ones, so only those are named.
        strengths = (
            effects
            if self._columns.is_sparse and self._mean.min() >= 0
            else np.where(self._is_category, effects, abs(effects))
        )
        # Even a telling word is rare, so sparse rows always get their strongest.
        least = (
            np.clip(strengths.max(), 1e-9, LEAST_EFFECT)
            if self._columns.is_sparse
            else LEAST_EFFECT
        )
        strong = np.flatnonzero(strengths >= least)
        for feature in strong[np.argsort(-strengths[strong], kind="stable")[:MOST_TRAITS]]:
            column = int(self._how.columns[feature])
            known, place = (
                self._columns.categories.get(column),
                feature - self._how.columns.searchsorted(column),
            )
            figures = (float(values[feature]) for values in (mean, self._mean, effects))
            yield Trait(self._columns.name(column), known[place] if known else None, *figures)


def _moments(features: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's mean and variance over the rows that have a value."""
    if not isinstance(features, np.ndarray):
        mean = features.sum(axis=0) / features.shape[0]
        return mean, np.maximum(features.power(2).sum(axis=0) / features.shape[0] - mean**2, 0)
    # Taken about a value of their own, equal numbers have a variance of exactly 0.
    origin = np.fmin.reduce(features, axis=0).astype(np.float64)
    offsets, counts = features - origin, (~np.isnan(features)).sum(axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = np.nansum(offsets, axis=0) / counts
        return origin + mean, np.nansum((offsets - mean) ** 2, axis=0) / counts
