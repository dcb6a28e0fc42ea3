"""Fit the model of a run, and collect what it found."""

import warnings
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from gpuclust import AgglomerativeClustering, ExplainableClustering, metrics
from gpuclust.app import summary
from gpuclust.app.foreign import NOISE, ForeignClusterer
from gpuclust.app.meter import Meter
from gpuclust.app.models import Model, make_explainer, make_model
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings, load_dataset, scale_of
from gpuclust.app.sweeps.references import SharedCenters
from gpuclust.backends import Backend, backend_holding, get_backend, is_sparse, to_host
from gpuclust.backends.sizes import SMALL_ROWS
from gpuclust.data import Dataset, units
from gpuclust.explainable.points import check_tree_points, tree_backend

WARM_UP_ROWS = SMALL_ROWS + 1  # The fewest rows that take the code path of large input.
WARM_UP_EFFORT = 0.01
TOP_MERGES = 5


@dataclass
class _Fit:
    """The data that a model was fitted to, and what is needed to measure it afterwards."""

    data: Dataset
    X: Any  # The points after scaling.
    meter: Meter
    shared: SharedCenters


def fit(settings: Settings, meter: Meter, shared: SharedCenters) -> Outcome:
    """Load the data and fit the model.

    The size of the data decides the backend, and `meter.backend` is set to that one.
    """
    model, explain, scale = make_model(settings), make_explainer(settings), scale_of(settings)
    with meter.timing("load"):
        data = load_dataset(settings)
        X = units.scaled(data.points, scale)
        backend_holding(X).synchronize()
    backend = meter.backend = get_backend(settings["backend"], X, X.shape[0])
    if is_sparse(X) and isinstance(model, ExplainableClustering):
        backend = meter.backend = tree_backend(settings["backend"], X, check_tree_points(X))
    if settings["k"] > X.shape[0] and "distance_threshold" not in settings["model"]:
        raise ValueError(f"k must be between 1 and the {X.shape[0]} rows; got {settings['k']}")
    print(summary.heading(settings, X.shape, backend), flush=True)
    if settings["data"]["name"] == "file" and scale == "none" and _takes_points(model):
        _warn_of_swamping(X)

    if settings["warm_up"]:
        with meter.timing("compile"):
            _warm_up(make_model(settings), X, settings["k"], backend)
    if isinstance(model, ExplainableClustering) and model.objective != "spacing":
        shared.give_to(model, X, meter)
    with meter.watching_memory(), meter.timing("fit"):
        model.fit(X)

    outcome = _outcome(model, _Fit(data, X, meter, shared))
    if explain:
        outcome.rules = explain(data.points, outcome.labels)
    return outcome


def _takes_points(model: Model) -> bool:
    return getattr(model, "metric", None) != "precomputed"


def _warn_of_swamping(X: Any) -> None:
    if not is_sparse(X) and (names := units.swamping_columns(X)):
        warnings.warn(
            f"the scale of {', '.join(map(repr, names))} swamps the other columns, which hardly "
            "count; set data.scale=standard to weigh all alike, or data.id for a column of ids",
            stacklevel=1,
        )


def _warm_up(trial: Model, X: Any, k: int, backend: Backend) -> None:
    """Fit a few rows, to pay the one-off costs that the meter cannot see, such as CuPy's own."""
    rows = slice(max(WARM_UP_ROWS, k))
    if isinstance(trial, ExplainableClustering):
        trial.set_params(effort=WARM_UP_EFFORT)
    with warnings.catch_warnings(action="ignore"), backend.activate():
        trial.fit(X[rows] if _takes_points(trial) else np.asarray(X)[rows, rows])


@singledispatch
def _outcome(model: Any, fit: _Fit) -> Outcome:
    """Collect the labels, the files and the figures of a fitted model."""
    raise NotImplementedError(type(model))


@_outcome.register
def _tree_outcome(model: ExplainableClustering, fit: _Fit) -> Outcome:
    tree, X, points = model.tree_, fit.X, fit.data.points
    figures = {
        "method": model.method_,
        "cost": model.cost_,
        "reference_cost": model.reference_cost_,
        "price": model.price_,
        "n_leaves": tree.n_leaves,
        "depth": tree.depth,
        "feature_importances": to_host(model.feature_importances_).tolist(),
        "wad": metrics.wad(tree, X),
        "waes": metrics.waes(tree, X),
    }
    tree = tree if X is points else units.in_own_units(tree, X, points)
    return Outcome(fit.data, X, to_host(model.labels_), tree, figures=figures)


@_outcome.register
def _linkage_outcome(model: AgglomerativeClustering, fit: _Fit) -> Outcome:
    Z = model.linkage_
    sizes = np.concatenate([np.ones(len(Z) + 1), Z[:, 3]]).astype(int)
    merges = [
        {"height": height, "sizes": sorted(sizes[[int(a), int(b)]].tolist(), reverse=True)}
        for a, b, height, _ in Z[::-1][:TOP_MERGES].tolist()
    ]
    figures: dict[str, Any] = {"top_merges": merges}
    if model.prototypes_ is not None:
        figures["prototypes"] = model.prototypes_.tolist()
    return Outcome(fit.data, fit.X, to_host(model.labels_), linkage=Z, figures=figures)


@_outcome.register
def _foreign_outcome(model: ForeignClusterer, fit: _Fit) -> Outcome:
    outcome = Outcome(fit.data, fit.X, model.labels_)
    if tree := model.tree(fit.X):
        fit.shared.give_to(model.reference, fit.X, fit.meter)
        outcome = _tree_outcome(model.measured(tree, fit.X), fit)
        outcome.figures["method"] = type(model.estimator).__name__
    elif _takes_points(model):
        outcome.figures["cost"] = model.cost(fit.X)

    outcome.figures["n_clusters"] = model.n_clusters_
    if model.classes_ != list(range(len(model.classes_))):
        outcome.classes = outcome.figures["cluster_labels"] = model.classes_
        if outcome.tree:
            outcome.tree.classes = model.classes_
    if NOISE in model.classes_:
        outcome.figures["n_noise"] = int(np.sum(model.labels_ == model.classes_.index(NOISE)))
    return outcome
