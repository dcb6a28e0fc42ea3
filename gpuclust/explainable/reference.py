"""The unrestricted clustering that a tree is measured against."""

from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gpuclust.backends import BackendUnavailableError, to_host
from gpuclust.explainable.lloyd import fit_centers
from gpuclust.metrics.costs import Sample
from gpuclust.validation import check_points

REFERENCES = ("builtin", "sklearn", "cuml")


def given_centers(centers: Any, n_features: int, names: np.ndarray | None) -> np.ndarray:
    """The user's centres as a float64 copy, from an array or a fitted k-means."""
    own_names = getattr(centers, "feature_names_in_", getattr(centers, "columns", None))
    if hasattr(centers, "fit"):
        if not hasattr(centers, "cluster_centers_"):
            raise ValueError(
                "centers is an estimator with no cluster_centers_: fit it first, and wrap it in "
                "sklearn.frozen.FrozenEstimator if this model will be cloned"
            )
        centers = centers.cluster_centers_
    values = np.array(to_host(check_points(centers, "centers")), np.float64)
    if values.shape[1] != n_features:
        raise ValueError(f"centers has {values.shape[1]} features, but X has {n_features}")
    named = names is not None and own_names is not None and isinstance(own_names[0], str)
    if named and not np.array_equal(own_names, names):  # type: ignore[arg-type]
        raise ValueError("centers and X must have the same columns, in the same order")
    return values


def compute_centers(
    sample: Sample, k: int, reference: str, n_init: int, random_state: Any
) -> np.ndarray:
    if reference == "builtin":
        fit_builtin = _farthest_first if sample.objective == "kcenter" else fit_centers
        return fit_builtin(sample, k, n_init, check_random_state(random_state))
    if sample.objective != "kmeans":
        raise ValueError(
            f"reference={reference!r} does k-means only; use 'builtin' for {sample.objective}"
        )
    fit = _sklearn_centers if reference == "sklearn" else _cuml_centers
    return np.array(fit(sample, k, n_init, random_state), np.float64)


def _farthest_first(
    sample: Sample, k: int, n_init: int, random: np.random.RandomState
) -> np.ndarray:
    """Gonzalez's traversal from a random row, which is within twice the least radius."""
    runs = []
    for _ in range(n_init):
        centers = [sample.rows(random.randint(len(sample.X), size=1))]
        costs = sample.nearest(centers[0])[1]
        while len(centers) < k and costs.any():
            centers.append(sample.rows(np.array([int(costs.argmax())])))
            costs = sample.backend.xp.minimum(costs, sample.nearest(centers[-1])[1])
        runs.append((float(costs.max()), np.concatenate(centers)))
    return min(runs, key=lambda run: run[0])[1]


def _sklearn_centers(sample: Sample, k: int, n_init: int, random_state: Any) -> np.ndarray:
    from sklearn.cluster import KMeans  # slow to import, and often not needed

    model = KMeans(k, n_init=n_init, random_state=random_state)
    model.fit(sample.backend.to_host(sample.X), sample_weight=sample.host_weights)
    return model.cluster_centers_


def import_cuml() -> None:
    """Before a device is active, since the import sets CuPy's allocator, which a fit holds."""
    with suppress(ImportError):  # reported later, if cuML is needed
        import_module("cuml.cluster")


def _cuml_centers(sample: Sample, k: int, n_init: int, random_state: Any) -> np.ndarray:
    try:
        from cuml.cluster import KMeans
    except ImportError as error:
        raise BackendUnavailableError(
            "reference='cuml' needs a GPU and cuML; install gpuclust with its cuml extra"
        ) from error
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    model = KMeans(n_clusters=k, n_init=n_init, random_state=seed, output_type="numpy")
    weights = sample.weights.astype(sample.X.dtype)
    sample.backend.synchronize()  # cuML has a stream of its own
    model.fit(sample.X, sample_weight=weights)
    return model.cluster_centers_
