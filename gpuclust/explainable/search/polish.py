"""Judge and refine a tree on all the rows, exactly, with the backend's primitives."""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.layout import Array, Columns, FlatTree, Measure, SplitCriterion, Terms
from gpuclust.explainable.builders.best_first import descend
from gpuclust.explainable.builders.tree_builder import TreeBuilder, upload
from gpuclust.explainable.problem import FIXED_RANGE, TreeProblem, scale_for


class ScoredTree(NamedTuple):
    tree: TreeBuilder
    centers: np.ndarray  # by label
    value: float  # the cost, and the price of the explanations


class Polisher:
    def __init__(self, task: TreeProblem, moves_centers: bool, per_condition: float) -> None:
        self._task, self._backend = task, task.sample.backend
        self._moves_centers, self._per_condition = moves_centers, per_condition

    def judge(self, tree: TreeBuilder) -> ScoredTree:
        """Without its light leaves, and with its labels numbered from 0 or made the best."""
        task, backend, sample = self._task, self._backend, self._task.sample
        tree = self._without_light_leaves(tree)
        leaves = backend.route(task.cut_rows, upload(backend, tree.flat()))
        labels, is_leaf = np.array(tree.label), np.array(tree.feature) < 0
        if self._moves_centers:
            labels[is_leaf] = np.unique(labels[is_leaf], return_inverse=True)[1]
            own = backend.asarray(labels, np.int32)[leaves]
            centers = sample.best_centers(own, labels[is_leaf].max() + 1)
        else:
            means = sample.recenter(leaves, np.zeros((len(labels), sample.X.shape[1])))[is_leaf]
            centers = task.centers
            found = backend.nearest_centers(
                backend.asarray(means), backend.asarray(centers), sample.norm
            )
            labels[is_leaf] = backend.to_host(found[0])
        tree.label = (labels * is_leaf).tolist()
        rows = backend.xp.arange(len(leaves), dtype=np.int32)
        costs = self._costs(tree, backend.asarray(centers), rows, leaves)
        return ScoredTree(tree, centers, sample.total(costs))

    def sweep(self, start: ScoredTree, columns: Columns) -> ScoredTree:
        """From the top, give each node the best cut for the subtrees and centres that it has."""
        task, backend, tree = self._task, self._backend, start.tree.pruned()
        centers, n_leaves = backend.asarray(start.centers), tree.summed(np.array(tree.feature) < 0)
        changes, origin = backend.xp.zeros((len(task.cut_rows), 1)), backend.xp.zeros(1)
        for node, own in descend(backend, tree, columns):
            if tree.feature[node] < 0:
                continue
            rows, children = own.members, (tree.left[node], tree.right[node])
            X = task.cut_rows.take(rows, axis=0)
            on_left, on_right = (
                self._costs(tree, centers, rows, backend.route(X, self._from(tree, child)))
                for child in children
            )
            changes.ravel()[rows] = on_left - on_right
            weighted = (on_left - on_right) * task.weights[rows]
            scale = float(scale_for(float(abs(weighted).sum())))
            limits = backend.asarray([scale]), backend.asarray([FIXED_RANGE])
            left, right = (min(task.least_mass * int(n_leaves[child]), 2**61) for child in children)
            terms, masses = Terms(changes, task.weights, *limits), task.sample.masses
            cuts = backend.best_split(
                own, terms, origin, masses, SplitCriterion.LEFT_SUM, (left, right)
            )
            is_left = X[:, tree.feature[node]].astype(np.float64) <= tree.threshold[node]
            if cuts.scores[0] < float((weighted * is_left).sum()) * scale - 1e-12 * FIXED_RANGE:
                tree.feature[node], tree.threshold[node] = int(cuts.features[0]), cuts.thresholds[0]
        return self.judge(tree)

    def _from(self, tree: TreeBuilder, node: int) -> FlatTree:
        """The tree, with this node as its root."""
        flat = tree.flat()
        for field in flat:
            field[0] = field[node]
        return upload(self._backend, flat)

    def _costs(self, tree: TreeBuilder, centers: Array, rows: Array, leaves: Array) -> Array:
        backend, sample = self._backend, self._task.sample
        labels = backend.asarray(tree.label, np.int32)[leaves]
        costs = backend.pair_distances(sample.X, rows, centers, labels, Measure(sample.norm))
        if self._per_condition:
            costs += backend.asarray(self._per_condition * tree.explanation_sizes())[leaves]
        return costs

    def _without_light_leaves(self, tree: TreeBuilder) -> TreeBuilder:
        task, backend = self._task, self._backend
        while True:
            leaves = backend.route(task.cut_rows, upload(backend, tree.flat()))
            weights = None if task.min_samples_leaf == 1 else task.sample.host_weights
            sizes = tree.summed(np.bincount(backend.to_host(leaves), weights, len(tree.feature)))
            if not sizes.all():
                tree = tree.pruned(sizes == 0)
            elif len(sizes) > 1 and sizes.min() < task.least_weight * (1 - 1e-12):
                is_leaf = np.array(tree.feature) < 0
                lightest = np.where(is_leaf, sizes, np.inf).argmin()
                tree = tree.pruned(np.arange(len(sizes)) == lightest)
            else:
                return tree.pruned()
