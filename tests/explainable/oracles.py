"""The tree methods by their definitions. Nothing here uses gpuclust."""

import math
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist


def center_costs(X, centers, objective):
    return cdist(X, centers, "cityblock" if objective == "kmedians" else "sqeuclidean")


def clustering_cost(X, labels, objective):
    middle = np.mean if objective == "kmeans" else np.median
    clusters = [X[labels == label].astype(float) for label in np.unique(labels)]
    return sum(center_costs(rows, [middle(rows, axis=0)], objective).sum() for rows in clusters)


def best_imm_cut(X, centers, labels, weights, own, per_center=False, least=1):
    """(feature, last value on the left) with the fewest mistakes; the lowest of each on ties."""
    candidates = []
    for feature in range(X.shape[1]):
        values, center_values = X[:, feature].astype(float), centers[own, feature]
        for value in np.union1d(values, center_values):
            n_left = np.count_nonzero(center_values <= value)
            if min(n_left, len(own) - n_left) >= least:
                parted = (values <= value) != (centers[labels, feature] <= value)
                divisor = min(n_left, len(own) - n_left) if per_center else 1
                candidates.append((weights[parted].sum() / divisor, feature, value))
    return min(candidates)[1:] if candidates else None


def imm_labels(X, centers, objective="kmeans", per_center=False):
    """The centre whose leaf each row reaches, by recursion on the paper's definition."""
    X = X.astype(float)
    nearest = center_costs(X, centers, objective).argmin(axis=1)
    result = np.empty(len(X), int)

    def grow(rows, own):
        kept = rows[np.isin(nearest[rows], own)]
        cut = best_imm_cut(X[kept], centers, nearest[kept], np.ones(len(kept)), own, per_center)
        if cut is None:
            result[rows] = own[0]
            return
        feature, value = cut
        rows_left, own_left = X[rows, feature] <= value, centers[own, feature] <= value
        grow(rows[rows_left], own[own_left])
        grow(rows[~rows_left], own[~own_left])

    grow(np.arange(len(X)), np.arange(len(centers)))
    return result


def nested_tree_labels(tree, X):
    """For a tree that is a label, or [feature, threshold, left, right]."""
    if not isinstance(tree, list):
        return np.full(len(X), tree)
    feature, threshold, left, right = tree
    goes_left = X[:, feature] <= threshold
    return np.where(goes_left, nested_tree_labels(left, X), nested_tree_labels(right, X))


def explanation_estimate(n_left, n, k_left, k, on_path=(False, False)):
    """ExShallow's E."""
    a, b = float(np.float32(n_left / n)), float(np.float32(k_left / k))

    def depths(h, rows, leaves):
        if leaves == 1 or rows == 0:
            return h * rows
        k1 = min(max(math.ceil(leaves * b), 1), leaves - 1)
        n1 = min(max(math.ceil(rows * a), 1), rows - 1) if rows > 1 else int(k1 > leaves - k1)
        return depths(h + 1, n1, k1) + depths(h + 1, rows - n1, leaves - k1)

    total = depths(1, n_left, k_left) + depths(1, n - n_left, k - k_left)
    return (total - n_left * on_path[0] - (n - n_left) * on_path[1]) / n


def greedy_cuts(X, centers, costs, least=1):
    """Each admissible feature and value, the rows' costs, and the rows and centres on the left."""
    for feature in range(X.shape[1]):
        for value in np.union1d(X[:, feature], centers[:, feature]):
            rows, own = X[:, feature] <= value, centers[:, feature] <= value
            enough_rows = rows.sum() >= own.sum() and (~rows).sum() >= (~own).sum()
            if enough_rows and min(own.sum(), (~own).sum()) >= least:
                paid = np.where(rows, costs[:, own].min(axis=1), costs[:, ~own].min(axis=1))
                yield feature, value, paid, rows, own


def greedy_labels(X, centers, objective="kmeans", depth_factor=0.0):
    points, inverse, counts = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    points, result = points.astype(float), np.empty(len(points), int)
    costs = (
        cdist(points, centers)
        if objective == "kcenter"
        else center_costs(points, centers, objective)
    )

    def grow(rows, own, path):
        local = costs[np.ix_(rows, own)]

        def score(cut):
            feature, _, paid, left, own_left = cut
            total = math.fsum(paid * counts[rows])
            if objective == "kcenter":
                return paid.max(), total
            on_path = (feature, 0) in path, (feature, 1) in path
            size = explanation_estimate(left.sum(), len(rows), own_left.sum(), len(own), on_path)
            return total + depth_factor * size * (local.min(axis=1) @ counts[rows])

        best = min(greedy_cuts(points[rows], centers[own], local), key=score, default=None)
        if best is None:
            result[rows] = own[0]
            return
        feature, _, _, left, own_left = best
        grow(rows[left], own[own_left], path | {(feature, 0)})
        grow(rows[~left], own[~own_left], path | {(feature, 1)})

    grow(np.arange(len(points)), np.arange(len(centers)), set())
    return result[inverse.ravel()]


def splits_of(X, rows):
    for feature in range(X.shape[1]):
        for value in np.unique(X[rows, feature])[:-1]:
            yield rows[X[rows, feature] <= value], rows[X[rows, feature] > value]


def exkmc_labels(X, centers, n_leaves, objective="kmeans", start=None):
    """From one leaf, or from the leaves that `start` labels."""
    costs = center_costs(X, centers, objective)
    labels = np.zeros(len(X), int) if start is None else start.copy()
    leaves = [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def cost(rows):
        return min(map(math.fsum, costs[rows].T))

    while len(leaves) < n_leaves:
        options = [
            (round(cost(left) + cost(right) - cost(rows), 9), place, left, right)
            for place, rows in enumerate(leaves)
            if (costs[rows].argmin(axis=1) != labels[rows]).any()
            for left, right in splits_of(X, rows)
        ]
        if not options:
            break
        _, place, *children = min(options, key=lambda option: option[0])
        leaves = leaves[:place] + leaves[place + 1 :] + children
        for rows in children:
            labels[rows] = costs[rows].sum(axis=0).argmin()
    return labels


def spacing(X, labels):
    return cdist(X, X)[labels[:, None] != labels].min()


def best_tree_spacing(X, k):
    """Over every threshold tree with k leaves."""
    distances = cdist(X, X)

    @cache
    def best(rows, leaves):
        if leaves == 1:
            return np.inf
        options = [-np.inf]
        for left, right in splits_of(X, np.array(rows)):
            apart = distances[np.ix_(left, right)].min()
            for share in range(1, leaves):
                options.append(
                    min(apart, best(tuple(left), share), best(tuple(right), leaves - share))
                )
        return max(options)

    return best(tuple(range(len(X))), k)
