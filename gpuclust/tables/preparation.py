"""Turn a table into points: fill its gaps, give each category a feature, and scale the numbers."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import get_backend, is_sparse
from gpuclust.backends.layout import Array
from gpuclust.backends.memory import require_free
from gpuclust.distributed.chunked.on_host import mapped
from gpuclust.tables import frames
from gpuclust.tables.fills import filled
from gpuclust.tables.frames import Table
from gpuclust.validation import check_choice, check_weights

SCALES = ("auto", "none", "standard", "minmax")
MISSING = ("error", "median", "mean")
# Two rows of different categories differ in two features, which then add 1 to a squared distance.
CATEGORY_SPAN = 2**0.5


@dataclass(frozen=True)
class Preparation:
    """What a fit learns about its table.

    A column of numbers is one feature. A categorical one has a feature of 0 or 1 for each value.
    """

    names: list[str] | None
    n_columns: int
    categories: dict[int, list[Any]]  # by column
    fills: dict[int, Any]  # by column: what stands for a missing value; empty if none may be
    # A feature x is scaled to ((x - low) / span - mean) / spread. These four rows are by feature.
    steps: np.ndarray | None = None

    @cached_property
    def columns(self) -> np.ndarray:
        """The column of each feature."""
        widths = [len(self.categories.get(column, [0])) for column in range(self.n_columns)]
        return np.repeat(np.arange(self.n_columns), widths)

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"

    def feature_names(self) -> list[str]:
        suffixes = {c: [f"={frames.text_of(v)}" for v in own] for c, own in self.categories.items()}
        return [self.name(c) + end for c in range(self.n_columns) for end in suffixes.get(c, [""])]

    def features(self, values: np.ndarray) -> np.ndarray:
        """Return the unscaled features of a Table's values."""
        if not self.categories:
            return values
        job = f"a table of {len(values):,} rows and {len(self.columns):,} numbers and categories"
        require_free(get_backend("numpy"), 24 * len(values) * len(self.columns), job)
        features = values.take(self.columns, axis=1)
        for column, own in self.categories.items():
            features[:, self.columns == column] = values[:, column, None] == np.arange(len(own))
        return features

    def scaled(self, features: np.ndarray) -> np.ndarray:
        if self.steps is None:
            return features
        low, span, mean, spread = self.steps
        points = _above(low, features)
        points /= span
        points -= mean
        points /= spread
        return points.astype(np.float32) if features.dtype == np.float32 else points

    def unscaled(self, points: np.ndarray) -> np.ndarray:
        if self.steps is None:
            return points
        low, span, mean, spread = self.steps
        return (points * spread + mean) * span + low

    def points_of(self, X: Any) -> np.ndarray:
        """Prepare new rows. An unseen category has none of its column's features."""
        frame, everything = frames.as_frame(X), range(self.n_columns)
        places = frames.find_columns(frame, self.names, self.n_columns, everything)
        values = [
            frames.read_fitted_column(
                frame.iloc[:, place], self.name(c), self.categories.get(c), self.fills.get(c)
            )
            for c, place in enumerate(places)
        ]
        return self.scaled(self.features(np.column_stack(values)))


class TableOptions(NamedTuple):
    scale: str = "auto"
    missing: str = "error"
    categorical: Any = None


class Prepared(NamedTuple):
    """A table at each stage, on the host or in chunks."""

    how: Preparation
    values: Array  # as in Table, with the gaps filled
    features: Array
    points: Array
    counted: Array | None  # the rows whose weight is above 0, unless all are


def prepare(
    X: Any,
    scale: str = "auto",
    missing: str = "error",
    categorical: Any = None,
    sample_weight: Any = None,
) -> Prepared | None:
    """Prepare X, or return None if it is numbers that are to be taken as they are."""
    is_asked = asks_for_table(scale, missing, categorical)
    if is_sparse(X) and is_asked:
        raise TypeError("scale, missing and categorical are for dense tables, not sparse rows")
    if not (is_asked or frames.may_have_text(X) or _has_gaps(X)):
        return None
    table = frames.read_table(X, categorical, takes_missing=missing != "error")
    if not (is_asked or table.categories):
        return None
    weights = None if sample_weight is None else check_weights(sample_weight, len(table.values))
    counted = None if weights is None or weights.all() else np.flatnonzero(weights)
    return prepare_table(table, scale, missing, weights, counted)


def asks_for_table(scale: str, missing: str, categorical: Any) -> bool:
    """Check the options, and tell whether they call for preparing even plain numbers."""
    check_choice("scale", scale, SCALES)
    check_choice("missing", missing, MISSING)
    return scale not in ("auto", "none") or missing != "error" or categorical is not None


def prepare_table(
    table: Table, scale: str, missing: str, weights: Array | None, counted: Array | None
) -> Prepared:
    """The table's values and the weights may be in chunks."""
    values, fills = filled(table, missing, weights)
    how = Preparation(table.names, values.shape[1], table.categories, fills)
    features = mapped(how.features, values) if how.categories else values
    steps = scaling_steps(how, chosen(features, counted), scale, chosen(weights, counted))
    how = replace(how, steps=steps)
    points = features if steps is None else mapped(how.scaled, features)
    return Prepared(how, values, features, points, counted)


def chosen(by_row: Array, rows: Array | None) -> Array:
    return by_row if rows is None else by_row[rows]


def _has_gaps(X: Any) -> bool:
    return frames.is_frame(X) and bool(frames.as_frame(X).isna().any(axis=None))


def scaling_steps(
    how: Preparation, features: np.ndarray, scale: str, weights: np.ndarray | None
) -> np.ndarray | None:
    """Return Preparation.steps, or None if the features stay as they are."""
    if not how.categories and scale in ("auto", "none"):
        return None
    steps = _steps(features, "standard" if scale == "auto" else scale, weights)
    steps[:, np.isin(how.columns, list(how.categories))] = [[0], [CATEGORY_SPAN], [0], [1]]
    return steps


def _steps(features: np.ndarray, scale: str, weights: np.ndarray | None) -> np.ndarray:
    """Scaling to [0, 1] comes first, so that the variance neither overflows nor underflows."""
    steps = np.tile([[0.0], [1], [0], [1]], features.shape[1])
    if scale == "none":
        return steps
    steps[0] = features.min(axis=0)
    values = mapped(partial(_above, steps[0].copy()), features)
    steps[1] = _or_one(values.max(axis=0))
    if scale == "standard":
        weights = None if weights is None else weights / weights.max()
        values /= steps[1]
        steps[2] = _mean(values, weights)
        values -= steps[2]
        values *= values
        steps[3] = _or_one(_mean(values, weights) ** 0.5)
    return steps


def _above(low: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.subtract(features, low, dtype=np.float64, order="C")


def _mean(values: Array, weights: Array | None) -> np.ndarray:
    if weights is None:
        return values.sum(axis=0) / len(values)
    return (values * weights[:, None]).sum(axis=0) / weights.sum()


def _or_one(spreads: np.ndarray) -> np.ndarray:
    return np.where(spreads > 0, spreads, 1)
