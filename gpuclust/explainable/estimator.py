"""Explainable clustering as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpuclust.backends import backend_holding, get_backend, to_host
from gpuclust.backends.layout import Array
from gpuclust.base import Clusterer, placed_like
from gpuclust.explainable import methods
from gpuclust.explainable.builders.tree_builder import TreeBuilder, count_rows, finish, upload
from gpuclust.explainable.importances import feature_importances
from gpuclust.explainable.problem import TreeProblem, check_memory
from gpuclust.explainable.reference import (
    REFERENCES,
    compute_centers,
    given_centers,
    import_cuml,
)
from gpuclust.explainable.scorings import random_cuts
from gpuclust.explainable.scorings.spacing import SpanningTree, grow_spacing
from gpuclust.explainable.tree.conditions import Explanation
from gpuclust.explainable.tree.export import Rules
from gpuclust.explainable.tree.threshold_tree import ThresholdTree
from gpuclust.explainable.user_method import GrowFunction, function_name, grow_with
from gpuclust.metrics.costs import Sample, check_range, cost_ratio, distinct_centers, positive_rows
from gpuclust.validation import check_amount, check_choice, check_count, check_points, check_weights

DEFAULT_CLUSTERS = 8


class ExplainableClustering(Clusterer):
    """A clustering that is a small tree of `feature <= threshold` tests.

    Parameters
    ----------
    n_clusters : int
        With `centers`, leave it at its default or make it their number.
    objective : "kmeans", "kmedians", "kcenter" or "spacing"
    method : "auto", "search", "imm", "emn", "greedy", "shallow", "exkmc", "bisect" or "random"
        "auto" is the best method at hand, now "search", and may improve between releases.
    centers : array of shape (n_clusters, n_features), a fitted k-means, or None
        The reference centres. None computes them.
    reference : "builtin", "sklearn" or "cuml"
        What computes them.
    n_init : int or "auto"
        The runs of k-means to take the best of; "auto" is 1.
    max_leaves : int or None
        For "search" and "exkmc", whose leaves may share a cluster. None is n_clusters.
    max_depth : int or None
        Cuts are kept balanced enough for n_clusters leaves to fit, or else 2 ** max_depth.
    min_samples_leaf : int
        For "search" and "bisect": the fewest rows in a leaf, where a weight counts as copies.
    features : column names, numbers, a mask, or None for all
        Those that cuts may use. Costs count every column.
    depth_factor : float or None
        What shorter explanations are worth. "search" minimises price + depth_factor * WAES, and
        None is 0. "shallow" pays this share of a node's cost for a condition, and None is 0.03.
    effort : float
        The work of "search", as a multiple of the default. It is counted in steps, not seconds.
    random_cuts : "auto", "uniform", "filtered" or "squared_gaps"
        The form of "random"; "auto" is the last for k-means and otherwise the first.
    backend : "auto", "numpy", "cuda" or "cuda:<device>"
    random_state : int, numpy.random.RandomState or None
        With None, computed centres and random cuts differ from run to run, but the search does not.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
    tree_ : ThresholdTree
    cluster_centers_ : array of shape (n_clusters_, n_features)
        Each cluster's mean; its median for k-medians; its reference centre for k-center.
    reference_centers_ : array of shape (at most n_clusters, n_features)
    cost_, reference_cost_ : float
        Of the tree's clusters about their centres, and of the rows at their nearest reference
        centres. For spacing, the least distance between the tree's and single linkage's clusters.
    price_ : float, cost_ / reference_cost_, with 0 / 0 as 1; for spacing, the reciprocal
    feature_importances_ : array of shape (n_features,), shares of the sum of squares explained
    n_clusters_ : int, the labels in use
    method_, backend_ : str, what ran
    """

    def __init__(
        self,
        n_clusters: int = DEFAULT_CLUSTERS,
        *,
        objective: str = "kmeans",
        method: str | GrowFunction = "auto",
        centers: Any = None,
        reference: str = "builtin",
        n_init: int | str = "auto",
        max_leaves: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        features: Any = None,
        depth_factor: float | None = None,
        effort: float = 1.0,
        random_cuts: str = "auto",
        backend: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.objective = objective
        self.method = method
        self.centers = centers
        self.reference = reference
        self.n_init = n_init
        self.max_leaves = max_leaves
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.features = features
        self.depth_factor = depth_factor
        self.effort = effort
        self.random_cuts = random_cuts
        self.backend = backend
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the tree. A row of weight 0 gets a label but does not shape the tree."""
        self._check_options()
        points = self._check_input(X, fitting=True)
        backend = get_backend(self.backend, X, len(points))
        weights = check_weights(sample_weight, len(points))
        features, given = self._cut_features(), self._given_centers()
        n_counted = int(np.count_nonzero(weights))
        k = check_count("n_clusters", self.n_clusters, n_counted) if given is None else len(given)
        method, max_leaves = methods.choose_method(
            self.objective, self.method, k, self.max_leaves, self.min_samples_leaf
        )
        check_memory(
            backend,
            points,
            0 if callable(method) or method in ("imm", "emn", "bisect", "random") else k,
        )

        with backend.activate():
            points = backend.asarray(points)
            sample = positive_rows(backend, points, weights, self.objective)
            check_range(sample.X, *([] if given is None else [given]))
            spanning = SpanningTree(sample) if self.objective == "spacing" else None
            centers, nearest, reference_cost = self._reference(sample, k, given, spanning)
            is_fixed = method == "search" and self.random_state is None
            task = TreeProblem(
                sample=sample,
                centers=centers,
                nearest=nearest,
                features=features,
                cut_rows=_columns(sample, features),
                max_leaves=max_leaves,
                max_depth=self.max_depth,
                min_samples_leaf=self.min_samples_leaf,
                effort=float(self.effort),
                depth_factor=self.depth_factor,
                random_cuts=self.random_cuts,
                random=check_random_state(0 if is_fixed else self.random_state),
            )
            if callable(method):
                sapling = grow_with(method, task)
            else:
                sapling = (
                    grow_spacing(task, spanning) if spanning else methods.GROWERS[method](task)
                )
            self.tree_, sapling_labels, leaves, labels = self._finish(sapling, task, points)
            self.n_clusters_ = len(sapling_labels)

            counted = backend.asarray(self.tree_.label, np.int32).take(leaves)
            if self.objective == "kcenter":
                own_centers, self.tree_.center_indices = centers[sapling_labels], sapling_labels
            else:
                own_centers = sample.best_centers(counted, self.n_clusters_)
            cost = spanning.spacing(counted) if spanning else sample.cost(counted, own_centers)
            importances = feature_importances(self.tree_, sample, leaves)

        self.labels_ = placed_like(labels, X)
        self.cluster_centers_ = placed_like(own_centers, X)
        self.reference_centers_ = placed_like(centers if given is None else given, X)
        self.feature_importances_ = placed_like(importances, X)
        self.cost_, self.reference_cost_ = map(sample.unscaled, (cost, reference_cost))
        self.price_ = (
            cost_ratio(reference_cost, cost) if spanning else cost_ratio(cost, reference_cost)
        )
        self.method_ = function_name(method) if callable(method) else method
        self.backend_ = backend.name
        if self.n_clusters_ < min(k, max_leaves):
            message = f"found {self.n_clusters_} clusters instead of {k}, because "
            warnings.warn(message + self._why_fewer(task, k), ConvergenceWarning, stacklevel=2)
        return self

    def compute_reference(self, X: Any, sample_weight: Any = None) -> np.ndarray:
        """The centres that `fit` would compute, to give to several models as their `centers`."""
        self._check_options()
        if self.objective == "spacing":
            raise ValueError("spacing has no reference centres: its reference is single linkage")
        points = check_points(X)
        backend = get_backend(self.backend, X, len(points))
        weights = check_weights(sample_weight, len(points))
        k = check_count("n_clusters", self.n_clusters, int(np.count_nonzero(weights)))
        check_memory(backend, points, 0)
        with backend.activate():
            sample = positive_rows(backend, backend.asarray(points), weights, self.objective)
            check_range(sample.X)
            return distinct_centers(self._computed_centers(sample, k))

    def predict(self, X: Any) -> Array:
        """Each row's cluster. Runs where X is, on the host or its GPU."""
        check_is_fitted(self)
        return self.tree_.predict(self._check_input(X, fitting=False))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the cost of X at the centres of the clusters that the tree gives it.

        For spacing, where more is better, the least distance between those clusters.
        """
        check_is_fitted(self)
        points = self._check_input(X, fitting=False)
        backend = backend_holding(points)
        with backend.activate():
            weights = check_weights(sample_weight, len(points))
            sample = positive_rows(backend, points, weights, self.objective)
            labels = self.tree_.predict(sample.X).astype(np.int32)
            if self.objective == "spacing":
                return SpanningTree(sample).spacing(labels)
            return -sample.unscaled(sample.cost(labels, to_host(self.cluster_centers_)))

    def rules(self) -> Rules:
        """A line of text for each cluster: its size, and the conditions that select its rows."""
        check_is_fitted(self)
        return self.tree_.rules()

    def explain(self, X: Any) -> Explanation | list[Explanation]:
        """The conditions that put each row in its cluster; for a single 1-D row, just its own."""
        check_is_fitted(self)
        return self.tree_.explain(X)

    def _check_options(self) -> None:
        methods.check_pair(self.objective, self.method)
        check_amount("effort", self.effort)
        if self.depth_factor is not None:
            check_amount("depth_factor", self.depth_factor)
        check_choice("reference", self.reference, REFERENCES)
        if self.reference == "cuml":
            import_cuml()
        check_choice("random_cuts", self.random_cuts, ("auto", *random_cuts.FORMS))
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth)
            if callable(self.method):
                raise ValueError("a function as method is not given max_depth; leave it at None")
        if self.objective == "spacing" and (
            self.centers is not None or self.reference != "builtin"
        ):
            raise ValueError("spacing takes no centers or reference: its own is single linkage")

    def _cut_features(self) -> np.ndarray:
        if self.features is None:
            return np.arange(self.n_features_in_)
        names = getattr(self, "feature_names_in_", None)
        return np.unique(methods.feature_numbers(self.features, self.n_features_in_, names))

    def _given_centers(self) -> np.ndarray | None:
        if self.centers is None:
            return None
        names = getattr(self, "feature_names_in_", None)
        centers = given_centers(self.centers, self.n_features_in_, names)
        if self.n_clusters not in (len(centers), DEFAULT_CLUSTERS):
            raise ValueError(
                f"n_clusters is {self.n_clusters}, but there are {len(centers)} centers"
            )
        return centers

    def _reference(
        self, sample: Sample, k: int, centers: np.ndarray | None, spanning: SpanningTree | None
    ) -> tuple[np.ndarray, Array, float]:
        """The unrestricted clustering: its distinct centres, its labels and its cost."""
        if spanning:
            labels = spanning.best_labels(k)
            centers = sample.best_centers(labels, int(labels.max()) + 1)
            return centers, labels, spanning.spacing(labels)
        centers = distinct_centers(
            self._computed_centers(sample, k) if centers is None else centers
        )
        labels, costs = sample.nearest(centers)
        return centers, labels, sample.total(costs)

    def _computed_centers(self, sample: Sample, k: int) -> np.ndarray:
        n_init = 1 if self.n_init == "auto" else check_count("n_init", self.n_init)
        return compute_centers(sample, k, self.reference, n_init, self.random_state)

    def _finish(
        self, sapling: TreeBuilder, task: TreeProblem, points: Array
    ) -> tuple[ThresholdTree, np.ndarray, Array, Array]:
        """The tree, the sapling's label for each of its own, the sample's leaves, all labels."""
        backend = task.sample.backend
        nodes, labels, leaves = finish(backend, sapling, task.cut_rows)
        is_leaf = nodes.feature < 0
        nodes.feature[~is_leaf] = task.features[nodes.feature[~is_leaf]]
        used, labels[is_leaf] = np.unique(labels[is_leaf], return_inverse=True)
        is_whole = task.sample.X is points
        all_leaves = leaves if is_whole else backend.route(points, upload(backend, nodes))
        names = getattr(self, "feature_names_in_", None)
        n_rows = count_rows(backend, nodes, all_leaves)
        tree = ThresholdTree(nodes, labels, n_rows, self.n_features_in_, names)
        return tree, used, leaves, backend.asarray(labels).take(all_leaves)

    def _why_fewer(self, task: TreeProblem, k: int) -> str:
        distinct = len(task.centers)
        if distinct < k and self.centers is None:
            return f"X has only {distinct} distinct rows"
        if distinct < k:
            return f"some centers are identical: only {distinct} are distinct"
        if callable(self.method):
            return f"the tree from {self.method_} gives its rows only that many labels"
        if self.max_depth is not None and k > 2 ** min(self.max_depth, 62):
            return f"max_depth={self.max_depth} has room for only {2**self.max_depth} leaves"
        if self.min_samples_leaf > 1:
            return f"no more cuts leave min_samples_leaf={self.min_samples_leaf} rows on each side"
        if self.tree_.n_leaves > self.n_clusters_:
            return "some leaves share their best centre; raise max_leaves"
        if len(np.unique(task.cut_centers, axis=0)) < k:
            return "some centres are identical in the chosen features"
        return "the tree leaves some reference centres with no rows of their own"


def _columns(sample: Sample, features: np.ndarray) -> Array:
    if len(features) == sample.X.shape[1]:
        return sample.X
    return sample.backend.asarray(sample.X[:, sample.backend.asarray(features)])
