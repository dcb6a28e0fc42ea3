"""The unrestricted clustering that a tree is measured against."""

from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from gpuclust.backends import BackendUnavailableError, to_host
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.layout import Array
from gpuclust.explainable.lloyd import fit_centers
from gpuclust.explainable.weighted_rows import WeightedRows, distinct_centers
from gpuclust.validation import check_points


class Reference(NamedTuple):
    """The unrestricted clustering of the rows."""

    centers: np.ndarray  # (k, n_features), all distinct
    labels: Array  # (n_rows,)
    cost: float  # in the scaled weights of WeightedRows; for the spacing objective, the spacing


def reference_clustering(data: WeightedRows, centers: np.ndarray) -> Reference:
    """Assign each row to the nearest of these centres."""
    centers = distinct_centers(centers)
    labels, costs = data.nearest(centers)
    return Reference(centers, labels, data.total(costs))


def single_linkage_reference(data: WeightedRows, k: int) -> Reference:
    """Find the k clusters with the largest spacing. Their means stand in as centres."""
    labels = data.spanning_tree.best_labels(k)
    centers = data.best_centers(labels, int(labels.max()) + 1)
    return Reference(centers, labels, data.spanning_tree.spacing(labels))


def given_centers(centers: Any) -> np.ndarray:
    """Check the user's centres, an array or a fitted k-means, and return a float64 copy."""
    if hasattr(centers, "fit"):
        if not hasattr(centers, "cluster_centers_"):
            raise ValueError(
                "centers is an estimator with no cluster_centers_: fit it first, and wrap it in "
                "sklearn.frozen.FrozenEstimator if this model will be cloned"
            )
        centers = centers.cluster_centers_
    return np.array(to_host(check_points(centers, "centers")), np.float64)


def check_center_columns(centers: Any, width: int, n_features: int, names: Any) -> None:
    own_names = getattr(centers, "feature_names_in_", getattr(centers, "columns", None))
    if width != n_features:
        raise ValueError(f"centers has {width} features, but X has {n_features}")
    named = names is not None and own_names is not None and isinstance(own_names[0], str)
    if named and not np.array_equal(own_names, names):  # type: ignore[arg-type]
        raise ValueError("centers and X must have the same columns, in the same order")


def compute_centers(
    data: WeightedRows, k: int, reference: str, n_init: int, random_state: Any
) -> np.ndarray:
    """Compute up to k centres with the implementation that `reference` names."""
    if reference not in data.objective.references:
        raise ValueError(
            f"reference={reference!r} does k-means only; use 'builtin' for {data.objective.name}"
        )
    return np.asarray(REFERENCES[reference](data, k, n_init, random_state), np.float64)


def _builtin_centers(data: WeightedRows, k: int, n_init: int, random_state: Any) -> np.ndarray:
    fit = _farthest_first if data.objective.is_radius else fit_centers
    return fit(data, k, n_init, check_random_state(random_state))


def _farthest_first(
    data: WeightedRows, k: int, n_init: int, random: np.random.RandomState
) -> np.ndarray:
    """Run Gonzalez's farthest-first traversal, whose radius is at most twice the optimum."""
    runs = []
    for _ in range(n_init):
        centers = [data.rows(random.randint(len(data.X), size=1))]
        costs = data.nearest(centers[0])[1]
        while len(centers) < k and costs.any():
            centers.append(data.rows(np.array([int(costs.argmax())])))
            costs = data.backend.xp.minimum(costs, data.nearest(centers[-1])[1])
        runs.append((float(costs.max()), np.concatenate(centers)))
    return min(runs, key=lambda run: run[0])[1]


def _sklearn_centers(data: WeightedRows, k: int, n_init: int, random_state: Any) -> np.ndarray:
    from sklearn.cluster import KMeans  # slow to import, and often not needed

    model = KMeans(k, n_init=n_init, random_state=random_state)
    weights = data.host_weights if data.is_weighted else None
    X = data.X.matrix if isinstance(data.X, SparsePoints) else data.backend.to_host(data.X)
    model.fit(X, sample_weight=weights)
    return model.cluster_centers_


def import_cuml() -> None:
    """Import cuML if it is installed. Call this before a device is activated.

    The import replaces CuPy's memory allocator, which must not change in the middle of a fit.
    """
    with suppress(ImportError):  # reported later, if cuML is needed
        import_module("cuml.cluster")


def _cuml_centers(data: WeightedRows, k: int, n_init: int, random_state: Any) -> np.ndarray:
    try:
        from cuml.cluster import KMeans
    except ImportError as error:
        raise BackendUnavailableError(
            "reference='cuml' needs a GPU and cuML; install gpuclust with its cuml extra, "
            "or under CUDA 12 with cuml-cuda12"
        ) from error
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    model = KMeans(n_clusters=k, n_init=n_init, random_state=seed, output_type="numpy")
    weights = data.weights.astype(data.X.dtype) if data.is_weighted else None
    data.backend.synchronize()  # cuML has a stream of its own
    model.fit(data.X, sample_weight=weights)
    return model.cluster_centers_


REFERENCES = {"builtin": _builtin_centers, "sklearn": _sklearn_centers, "cuml": _cuml_centers}
