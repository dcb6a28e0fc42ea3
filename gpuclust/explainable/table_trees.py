"""Grow a tree on a prepared table, and write it in the table's own columns and units."""

import math
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from gpuclust.backends.layout import Array, FlatTree
from gpuclust.distributed.chunked.on_host import combined, mapped
from gpuclust.explainable.builders.tree_builder import shortest_between
from gpuclust.explainable.fitting import FittedTree, fit_tree
from gpuclust.explainable.methods import TreeMethod
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.tree.nodes import CATEGORY_THRESHOLD
from gpuclust.explainable.tree.threshold_tree import ThresholdTree
from gpuclust.tables.preparation import Preparation, Prepared, chosen

ALL_SETS_UP_TO = 5  # categories; a column with more has too many sets to try them all
MOST_SETS = 24  # for one column
# A set's feature is multiplied by this, so that it can be cut but adds nothing to a cost.
WEIGHTLESS = 2.0**-40


class CategorySets:
    """Further features to cut, each of which tells whether a row's category is in some set.

    They are numbered after the table's own features.
    """

    def __init__(self, table: Prepared, columns: Any, labels: Array) -> None:
        """Choose sets of these columns that part the `labels` of the table's counted rows."""
        self._how, self.sets = table.how, list[tuple[int, Any]]()
        if columns := sorted(table.how.categories.keys() & set(columns)):
            widths = [len(table.how.categories[column]) for column in columns]
            count = partial(_count_categories, columns, int(labels.max()) + 1, max(widths))
            counts = combined(np.add, count, chosen(table.values, table.counted), labels)
            for column, own, width in zip(columns, counts, widths, strict=True):
                self.sets += [(column, places) for places in _promising_sets(own[:, :width])]

    def appended(self, features: np.ndarray, factor: float) -> np.ndarray:
        """Append to rows or centres, for each set, `factor` times the sum of its features."""
        firsts = self._how.columns.searchsorted([column for column, _ in self.sets])
        sums = [
            factor * features[:, first + np.array(places)].sum(axis=1)
            for first, (_, places) in zip(firsts, self.sets, strict=True)
        ]
        return np.column_stack([features, *sums])

    def tests(self) -> list[tuple[int, tuple[int, ...] | None]]:
        """List each feature's column, with the places of its categories if it has any."""
        return feature_tests(self._how) + self.sets


def _count_categories(
    columns: list[int], n_labels: int, width: int, values: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    counts = np.zeros((len(columns), n_labels, width))
    for column, own in zip(columns, counts, strict=True):
        np.add.at(own, (labels, values[:, column].astype(np.int64)), 1)
    return counts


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
    method: TreeMethod, problem: TreeProblem, table: Prepared, points: Array
) -> FittedTree:
    """Do as fit_tree does for the table's points. The centres stay scaled."""
    backend, n_features, seen = problem.data.backend, table.points.shape[1], table.points
    takes_sets = not (method.is_user_function or problem.data.objective.is_spacing)
    columns = table.how.columns[problem.features].tolist() if takes_sets else []
    sets = CategorySets(table, columns, problem.nearest)
    if sets.sets:
        seen = mapped(partial(sets.appended, factor=WEIGHTLESS), seen)
        data, features = copy(problem.data), np.r_[problem.features, n_features : seen.shape[1]]
        points = backend.asarray(seen)
        data.X = points if table.counted is None else backend.asarray(seen[table.counted])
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
    how, sets, cuts = table.how, {}, np.flatnonzero(tree.feature >= 0).tolist()
    columns = np.array([column for column, _ in tests])[tree.feature]
    nodes = FlatTree(tree.feature, tree.threshold, tree.left, tree.right)
    gaps = combined(np.maximum, partial(_gaps, nodes, columns), seen, table.values)
    is_whole = np.zeros(how.n_columns, bool)
    if how.categories:
        is_whole = combined(np.logical_and, partial(_whole_columns, how), table.values)
    for node in cuts:
        column, places = tests[tree.feature[node]]
        tree.feature[node] = column
        if places is not None:
            sets[node] = tuple(how.categories[column][place] for place in places)
            tree.threshold[node] = CATEGORY_THRESHOLD
        elif how.steps is not None:
            between = whole_between if is_whole[column] else shortest_between
            tree.threshold[node] = between(float(gaps[node, 0]), -float(gaps[node, 1]))
    tree.n_features, tree.feature_names = how.n_columns, how.names
    tree.categories, tree.category_sets, tree.fill_values = how.categories, sets, how.fills
    return tree


def _gaps(tree: FlatTree, columns: np.ndarray, seen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Find each cut's largest value on the left, and minus its least on the right, unscaled."""
    gaps, rows = np.full((len(columns), 2), -np.inf), {0: np.arange(len(seen))}
    for node in np.flatnonzero(tree.feature >= 0).tolist():
        here = rows.pop(node)
        goes_left = seen[here, tree.feature[node]].astype(np.float64) <= tree.threshold[node]
        rows[tree.left[node]], rows[tree.right[node]] = here[goes_left], here[~goes_left]
        own = values[here, columns[node]]
        gaps[node] = own[goes_left].max(initial=-np.inf), -own[~goes_left].min(initial=np.inf)
    return gaps


def _whole_columns(how: Preparation, values: np.ndarray) -> np.ndarray:
    fills = [
        np.nan if c in how.categories else how.fills.get(c, np.nan) for c in range(how.n_columns)
    ]
    return np.array(
        [((own % 1 == 0) | (own == fill)).all() for own, fill in zip(values.T, fills, strict=True)]
    )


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
    found = combined(_first_found, partial(_of_equal_rows, centers), before, after)
    return _first_found(found, converted)


def _first_found(found: np.ndarray, later: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(found), later, found)


def _of_equal_rows(centers: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the entry of `after` where `before` first has each centre's value, or else NaN."""
    found = np.full(centers.shape, np.nan)
    for feature, values in enumerate(centers.T):
        rows = np.flatnonzero(np.isin(before[:, feature], values))
        distinct, firsts = np.unique(before[rows, feature], return_index=True)
        has_row = np.isin(values, distinct)
        own = rows[firsts[distinct.searchsorted(values[has_row])]]
        found[has_row, feature] = after[own, feature]
    return found
