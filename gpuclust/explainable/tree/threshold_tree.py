"""The threshold tree."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpuclust.backends import backend_holding, to_host
from gpuclust.backends.layout import Array, FlatTree
from gpuclust.explainable.builders.tree_builder import upload
from gpuclust.explainable.tree import export, storage
from gpuclust.explainable.tree.checks import checked_names, checked_nodes
from gpuclust.explainable.tree.conditions import Condition, Explanation, printable, tightest
from gpuclust.validation import check_count, check_points


class ThresholdTree:
    """A binary tree that sends a row left where X[feature] <= threshold, compared in float64.

    Node 0 is the root, and children come after their parents. Trees are made by
    ExplainableClustering.fit, explain_labels or from_json.

    Attributes
    ----------
    feature, left, right : int arrays of shape (n_nodes,), -1 at a leaf
    threshold : float array of shape (n_nodes,)
    label : int array of shape (n_nodes,), -1 except at a leaf
    n_rows : int array of shape (n_nodes,), the training rows that reach each node
    n_features : int
    feature_names : list of str, or None
    classes : list, or None
        For a tree from explain_labels, the given label that each value of `label` stands for.
    """

    center_indices: np.ndarray | None = None

    def __init__(
        self,
        nodes: FlatTree,
        label: np.ndarray,
        n_rows: np.ndarray,
        n_features: int,
        feature_names: Sequence[str] | None = None,
        classes: list[Any] | None = None,
    ) -> None:
        self.feature, self.threshold, self.left, self.right = nodes
        self.label = label
        self.n_rows = n_rows
        self.n_features = n_features
        self.feature_names = None if feature_names is None else list(feature_names)
        self.classes = classes

    @classmethod
    def from_arrays(
        cls,
        feature: Any,
        threshold: Any,
        left: Any,
        right: Any,
        label: Any,
        n_features: int,
        feature_names: Sequence[str] | None = None,
    ) -> "ThresholdTree":
        """Build a tree from arrays with an entry for each node."""
        n_features = check_count("n_features", n_features)
        nodes, label = checked_nodes(feature, threshold, left, right, label, n_features)
        names = checked_names(feature_names, n_features)
        return cls(nodes, label, np.zeros(len(label), np.int64), n_features, names)

    @classmethod
    def leaf(cls, label: int, n_features: int) -> "ThresholdTree":
        """Build a tree that gives every row the same label."""
        return cls.from_arrays([-1], [0], [-1], [-1], [label], n_features)

    @classmethod
    def split(
        cls, feature: int, threshold: float, left_tree: "ThresholdTree", right_tree: "ThresholdTree"
    ) -> "ThresholdTree":
        """Join two trees under a new cut."""
        for name, tree in (("left_tree", left_tree), ("right_tree", right_tree)):
            if not isinstance(tree, ThresholdTree):
                raise TypeError(f"{name} must be a ThresholdTree; got {type(tree).__name__}")
            if tree.classes is not None:
                raise ValueError(f"{name} has classes, which a joined tree cannot keep")
        names = left_tree.feature_names or right_tree.feature_names
        same_names = right_tree.feature_names in (None, names)
        if left_tree.n_features != right_tree.n_features or not same_names:
            raise ValueError("left_tree and right_tree must have the same features")
        right_root = 1 + len(left_tree.feature)

        def joined(on_left: np.ndarray, on_right: np.ndarray, at_root: Any) -> list[Any]:
            return [at_root, *on_left.tolist(), *on_right.tolist()]

        def shifted(children: np.ndarray, root: int) -> np.ndarray:
            return np.where(children < 0, -1, children + root)

        return cls.from_arrays(
            joined(left_tree.feature, right_tree.feature, feature),
            joined(left_tree.threshold, right_tree.threshold, threshold),
            joined(shifted(left_tree.left, 1), shifted(right_tree.left, right_root), 1),
            joined(shifted(left_tree.right, 1), shifted(right_tree.right, right_root), right_root),
            joined(left_tree.label, right_tree.label, -1),
            left_tree.n_features,
            names,
        )

    @property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.feature < 0)

    @property
    def n_leaves(self) -> int:
        return len(self.leaves)

    @property
    def depth(self) -> int:
        """The most cuts on the way to a leaf."""
        return int(storage.depths(self.left, self.right).max())

    @cached_property
    def names(self) -> list[str]:
        """The feature names, or x0, x1, ... where there are none."""
        return self.feature_names or list(map(self.feature_name, range(self.n_features)))

    def feature_name(self, feature: int) -> str:
        """One of `names`, without making the rest."""
        return self.feature_names[feature] if self.feature_names else f"x{feature}"

    @cached_property
    def parents(self) -> np.ndarray:
        parents = np.full(len(self.feature), -1)
        cuts = np.flatnonzero(self.feature >= 0)
        parents[self.left[cuts]] = parents[self.right[cuts]] = cuts
        return parents

    def class_of(self, label: int) -> Any:
        """What `predict` gives for a value of `label`."""
        return int(label) if self.classes is None else self.classes[label]

    def name_of(self, label: int) -> str:
        return printable(str(self.class_of(label)))

    def path(self, node: int) -> list[Condition]:
        """The tests on the way from the root to a node."""
        steps = []
        while (parent := self.parents[node]) >= 0:
            feature, above = int(self.feature[parent]), bool(self.right[parent] == node)
            name = self.feature_name(feature)
            steps.append(Condition(feature, name, above, float(self.threshold[parent])))
            node = parent
        return steps[::-1]

    def explanation(self, leaf: int) -> Explanation:
        conditions = Explanation(tightest(self.path(leaf)))
        conditions.label = self.class_of(self.label[leaf])
        return conditions

    def explain(self, X: Any) -> Explanation | list[Explanation]:
        """The conditions that each row meets; for a single 1-D row, just its own."""
        is_single = (X.ndim if hasattr(X, "ndim") else np.ndim(X)) == 1
        if is_single:
            X = X.to_frame().T if hasattr(X, "to_frame") else [to_host(X)]
        leaves = to_host(self.apply(X)).tolist()
        by_leaf = {leaf: self.explanation(leaf) for leaf in set(leaves)}
        return by_leaf[leaves[0]] if is_single else [by_leaf[leaf] for leaf in leaves]

    def apply(self, X: Any) -> Array:
        """The leaf that each row reaches. Runs where X is, on the host or its GPU."""
        return self._look_up(np.arange(len(self.feature)), X)

    def predict(self, X: Any) -> Array:
        """Each row's cluster. Runs where X is, on the host or its GPU; strings come to the host."""
        by_node = self.label if self.classes is None else np.array(self.classes)[self.label]
        if by_node.dtype.kind in "UO":
            return by_node[to_host(self.apply(X))]
        return self._look_up(by_node, X)

    def _look_up(self, by_node: np.ndarray, X: Any) -> Array:
        points = check_points(X)
        if points.shape[1] != self.n_features:
            raise ValueError(
                f"X has {points.shape[1]} features, but the tree has {self.n_features}"
            )
        columns = list(getattr(X, "columns", ()))
        if self.feature_names and any(isinstance(column, str) for column in columns):
            for column, name in zip(columns, self.feature_names, strict=True):
                if column != name:
                    raise ValueError(f"X has the column {column!r} where the tree has {name!r}")
        backend = backend_holding(points)
        nodes = FlatTree(self.feature, self.threshold, self.left, self.right)
        with backend.activate():
            return backend.asarray(by_node)[backend.route(points, upload(backend, nodes))]

    def rules(self) -> export.Rules:
        """The rule of each cluster, as text."""
        return export.rules(self)

    def to_sql(self) -> str:
        """One CASE expression that gives a row's label."""
        return export.sql(self)

    def to_dot(self) -> str:
        """The tree in Graphviz's language."""
        return export.dot(self)

    def to_json(self) -> str:
        return storage.dump(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "ThresholdTree":
        return cls(*storage.load(text))

    def __repr__(self) -> str:
        return f"ThresholdTree(n_leaves={self.n_leaves}, depth={self.depth})"
