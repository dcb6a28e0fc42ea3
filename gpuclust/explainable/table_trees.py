"""Grow a tree on a prepared table, and write it in the table's own columns and units."""

import math
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from gpuclust.backends.layout import Array
from gpuclust.explainable.builders.tree_builder import shortest_between
from gpuclust.explainable.fitting import FittedTree, fit_tree
from gpuclust.explainable.methods import TreeMethod
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.tree.nodes import CATEGORY_THRESHOLD
from gpuclust.explainable.tree.threshold_tree import ThresholdTree
from gpuclust.tables.preparation import Preparation, Prepared

ALL_SETS_UP_TO = 5  # categories; a column with more has too many sets to try them all
MOST_SETS = 24  # for one column
# A set's feature is multiplied by this, so that it can be cut but adds nothing to a cost.
WEIGHTLESS = 2.0**-40


class CategorySets:
    """Further features to cut, each of which tells whether a row's category is in some set.

    They are numbered after the table's own features.
    """

    def __init__(self, table: Prepared, columns: Any, labels: np.ndarray, rows: Any) -> None:
        """Choose sets of these columns that part the `labels` of the given rows."""
        self._table, self.sets = table, []
        for column in sorted(table.how.categories.keys() & set(columns)):
            codes = table.values[rows, column].astype(np.int64)
            counts = np.zeros((labels.max() + 1, len(table.how.categories[column])))
            np.add.at(counts, (labels, codes), 1)
            self.sets += [(column, places) for places in _promising_sets(counts)]

    def feature_groups(self) -> list[np.ndarray]:
        firsts = self._table.how.columns.searchsorted([column for column, _ in self.sets])
        return [first + np.array(own) for first, (_, own) in zip(firsts, self.sets, strict=True)]

    def appended(self, features: np.ndarray, factor: float) -> np.ndarray:
        """Append to rows or centres, for each set, `factor` times the sum of its features."""
        return _with_sums(self.feature_groups(), factor, features)

    def tests(self) -> list[tuple[int, tuple[int, ...] | None]]:
        """List each feature's column, with the places of its categories if it has any."""
        return feature_tests(self._table.how) + self.sets


def _with_sums(groups: list[np.ndarray], factor: float, features: np.ndarray) -> np.ndarray:
    return np.column_stack([features, *(factor * features[:, own].sum(axis=1) for own in groups)])


def feature_tests(how: Preparation) -> list[tuple[int, Any]]:
    """Do as CategorySets.tests does, for the table's own features alone."""
    places = np.arange(len(how.columns)) - how.columns.searchsorted(how.columns)
    own = zip(how.columns.tolist(), places.tolist(), strict=True)
    return [(column, (place,) if column in how.categories else None) for column, place in own]


def _promising_sets(counts: np.ndarray) -> list[tuple[int, ...]]:
    """Return sets of two or more categories, given the rows of each label in each category.

    Of a set and its complement, which make the same cut, the smaller is kept.
    """
    m = counts.shape[1]
    if m <= ALL_SETS_UP_TO:
        masks = [np.isin(np.arange(m), pair) for pair in combinations(range(m), 2)]
    else:
        shares = counts / np.maximum(counts.sum(axis=0), 1)
        overall = counts.sum(axis=1) / counts.sum()
        masks = []
        for label in np.argsort(-overall, kind="stable"):
            masks += [shares.argmax(axis=0) == label, shares[label] > overall[label]]
    smaller = (~mask if 2 * mask.sum() + (not mask[0]) > m else mask for mask in masks)
    sets = (tuple(np.flatnonzero(mask).tolist()) for mask in smaller if mask.sum() > 1)
    return list(dict.fromkeys(sets))[:MOST_SETS]


def fit_table_tree(
    method: TreeMethod, problem: TreeProblem, table: Prepared, points: Array, weights: Any
) -> FittedTree:
    """Do as fit_tree does for the table's points. The centres stay scaled."""
    how, n_features = table.how, table.points.shape[1]
    rows = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
    takes_sets = not (method.is_user_function or problem.data.objective.is_spacing)
    columns = how.columns[problem.features].tolist() if takes_sets else []
    sets = CategorySets(table, columns, problem.data.on_host(problem.nearest), rows)
    seen = sets.appended(table.points, WEIGHTLESS) if sets.sets else table.points
    if sets.sets:
        data, features = copy(problem.data), np.r_[problem.features, n_features : seen.shape[1]]
        widen = partial(_with_sums, sets.feature_groups(), WEIGHTLESS)
        data.X = data.converted(data.X, widen)
        points = data.X if isinstance(rows, slice) else data.converted(points, widen)
        centers = sets.appended(problem.centers, WEIGHTLESS)
        wider = {"centers": centers, "features": features, "cut_rows": data.columns(features)}
        problem = replace(problem, data=data, **wider)
    fitted, tests = fit_tree(method, problem, points, None), sets.tests()
    return fitted._replace(
        tree=in_own_terms(fitted.tree, seen, table, tests),
        centers=fitted.centers[:, :n_features],
        importances=np.bincount([column for column, _ in tests], fitted.importances),
    )


def in_own_terms(
    tree: ThresholdTree, seen: np.ndarray, table: Prepared, tests: list[tuple[int, Any]]
) -> ThresholdTree:
    """Change a tree of the features `seen` into one that splits the table in the same way.

    Each threshold is chosen anew between its two neighbouring values. Inverting the scaling would
    round it, and could move a row to the other side.
    """
    how, rows, sets = table.how, {0: np.arange(len(seen))}, {}
    for node in np.flatnonzero(tree.feature >= 0).tolist():
        here, (column, places) = rows.pop(node), tests[tree.feature[node]]
        goes_left = seen[here, tree.feature[node]].astype(np.float64) <= tree.threshold[node]
        rows[tree.left[node]], rows[tree.right[node]] = here[goes_left], here[~goes_left]
        tree.feature[node], values = column, table.values[here, column]
        if places is not None:
            sets[node] = tuple(how.categories[column][place] for place in places)
            tree.threshold[node] = CATEGORY_THRESHOLD
        elif how.steps is not None:
            low, high = float(values[goes_left].max()), float(values[~goes_left].min())
            is_whole = how.categories and _is_whole(table.values[:, column], how.fills.get(column))
            tree.threshold[node] = (whole_between if is_whole else shortest_between)(low, high)
    tree.n_features, tree.feature_names = how.n_columns, how.names
    tree.categories, tree.category_sets, tree.fill_values = how.categories, sets, how.fills
    return tree


def _is_whole(values: np.ndarray, fill: float | None) -> bool:
    return bool(((values % 1 == 0) | (values == fill)).all())


def whole_between(low: float, high: float) -> float:
    """Return a whole number from `low` up and below `high`, unless a fill value leaves no room."""
    threshold = shortest_between(low, high)
    whole = max(math.floor(threshold), math.ceil(low))
    return float(whole) if whole < high else threshold


def own_centers(table: Prepared, centers: np.ndarray) -> np.ndarray:
    """Convert scaled centres to the table's units, where a category has its share of the rows."""
    return _snapped(table.how.unscaled(centers), centers, table.points, table.features)


def scaled_centers(table: Prepared, centers: np.ndarray) -> np.ndarray:
    return _snapped(table.how.scaled(centers), centers, table.features, table.points)


def _snapped(
    converted: np.ndarray, centers: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Where a centre had a row's value, give it that row's new one, or a cut could part them."""
    if before is after:
        return converted
    for feature, values in enumerate(centers.T):
        rows = np.flatnonzero(np.isin(before[:, feature], values))
        distinct, firsts = np.unique(before[rows, feature], return_index=True)
        has_row = np.isin(values, distinct)
        converted[has_row, feature] = after[
            rows[firsts[distinct.searchsorted(values[has_row])]], feature
        ]
    return converted
