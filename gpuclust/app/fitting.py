"""The work of a run that fits a tree or a linkage."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from gpuclust import AgglomerativeClustering, ExplainableClustering, metrics
from gpuclust.app import summary
from gpuclust.app.meter import Meter
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings, load_dataset, make_explainer, make_model, scale_of
from gpuclust.app.sweeps.references import SharedCenters
from gpuclust.backends import Backend, backend_holding, get_backend, to_host
from gpuclust.backends.sizes import SMALL_ROWS
from gpuclust.data import units

WARM_UP_ROWS = SMALL_ROWS + 1  # enough to take the path of large input
TOP_MERGES = 5


def fit(settings: Settings, meter: Meter, shared: SharedCenters) -> Outcome:
    """Leaves in `meter.backend` the one that the size of the data called for."""
    model, explain, scale = make_model(settings), make_explainer(settings), scale_of(settings)
    with meter.timing("load"):
        data = load_dataset(settings)
        X = units.scaled(data.points, scale)
        backend_holding(X).synchronize()
    backend = meter.backend = get_backend(settings["backend"], X, len(X))
    if settings["k"] > len(X):
        raise ValueError(f"k must be between 1 and the {len(X)} rows; got {model.n_clusters}")
    print(summary.heading(settings, X.shape, backend), flush=True)
    are_points = getattr(model, "metric", None) != "precomputed"
    if settings["data"]["name"] == "file" and scale == "none" and are_points:
        _warn_of_swamping(X)

    if settings["warm_up"]:
        with meter.timing("compile"):
            _warm_up(model, X, backend, are_points)
    if isinstance(model, ExplainableClustering) and model.objective != "spacing":
        shared.give_to(model, X, meter)
    with meter.watching_memory(), meter.timing("fit"):
        model.fit(X)

    outcome = Outcome(data, X, to_host(model.labels_))
    if isinstance(model, ExplainableClustering):
        is_scaled = X is not data.points
        outcome.tree = units.in_own_units(model.tree_, X, data.points) if is_scaled else model.tree_
        outcome.figures = _tree_figures(model, X)
    else:
        outcome.linkage, outcome.figures = model.linkage_, _linkage_figures(model)
        outcome.rules = explain(data.points, outcome.labels) if explain else None
    return outcome


def _warn_of_swamping(X: Any) -> None:
    if names := units.swamping_columns(X):
        warnings.warn(
            f"the scale of {', '.join(map(repr, names))} swamps the other columns, which hardly "
            "count; set data.scale=standard to weigh all alike, or data.id for a column of ids",
            stacklevel=1,
        )


def _warm_up(model: Any, X: Any, backend: Backend, are_points: bool) -> None:
    """Fit a few rows, for the one-off costs that no event reports, such as CuPy's own kernels."""
    rows, trial = slice(max(WARM_UP_ROWS, model.n_clusters)), clone(model)
    if isinstance(trial, ExplainableClustering):
        trial.set_params(effort=0.01)
    with warnings.catch_warnings(action="ignore"), backend.activate():
        trial.fit(X[rows] if are_points else np.asarray(X)[rows, rows])


def _tree_figures(model: ExplainableClustering, X: Any) -> dict[str, Any]:
    return {
        "method": model.method_,
        "cost": model.cost_,
        "reference_cost": model.reference_cost_,
        "price": model.price_,
        "n_leaves": model.tree_.n_leaves,
        "depth": model.tree_.depth,
        "feature_importances": to_host(model.feature_importances_).tolist(),
        "wad": metrics.wad(model.tree_, X),
        "waes": metrics.waes(model.tree_, X),
    }


def _linkage_figures(model: AgglomerativeClustering) -> dict[str, Any]:
    Z = model.linkage_
    sizes = np.concatenate([np.ones(len(Z) + 1), Z[:, 3]]).astype(int)
    merges = [
        {"height": height, "sizes": sorted(sizes[[int(a), int(b)]].tolist(), reverse=True)}
        for a, b, height, _ in Z[::-1][:TOP_MERGES].tolist()
    ]
    rows = {} if model.prototypes_ is None else {"prototypes": model.prototypes_.tolist()}
    return {"top_merges": merges} | rows
