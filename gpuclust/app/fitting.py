"""Fit the model of a run, and collect what it found."""

import warnings
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path
from typing import Any

import numpy as np

from gpuclust import AgglomerativeClustering, ExplainableClustering
from gpuclust.app import summary
from gpuclust.app.foreign import NOISE, ForeignClusterer
from gpuclust.app.long_jobs import equipped
from gpuclust.app.meter import Meter
from gpuclust.app.models import Model, make_explainer, make_model
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings, preparation, prepared
from gpuclust.app.sweeps.references import SharedCenters
from gpuclust.backends import Backend, Job, get_backend, is_sparse, to_host
from gpuclust.backends.sizes import SMALL_ROWS
from gpuclust.choosing import AUTO_INITS, choose_k
from gpuclust.data import Dataset
from gpuclust.data.units import swamping_columns
from gpuclust.distances.metric import check_metric
from gpuclust.explainable.points import check_tree_points, tree_backend
from gpuclust.explainable.table_trees import feature_tests, in_own_terms
from gpuclust.metrics.explanation_size import wad_of_counts, waes_of_counts
from gpuclust.tables.preparation import Prepared
from gpuclust.validation import column_names

WARM_UP_ROWS = SMALL_ROWS + 1  # The fewest rows that take the code path of large input.
WARM_UP_EFFORT = 0.01
TOP_MERGES = 5


@dataclass
class _Fit:
    """The data that a model was fitted to, and what is needed to measure it afterwards."""

    data: Dataset
    table: Prepared | None
    X: Any  # The points after any preparation.
    meter: Meter
    shared: SharedCenters


def fit(
    settings: Settings,
    data: Dataset,
    meter: Meter,
    shared: SharedCenters,
    checkpoint: Path | None = None,
) -> Outcome:
    """Fit the model. The size of the data decides the backend, and `meter.backend` is set to it."""
    with meter.timing("load"):
        options, table = preparation(settings, data), prepared(settings, data)
    X = data.points if table is None else table.points
    model, explain, n = table_model(settings, options), make_explainer(settings), X.shape[0]
    # A tree prepares the table itself, and so learns how to treat new rows.
    given = data.points if isinstance(model, ExplainableClustering) else X
    backend = meter.backend = _backend_of(model, X, settings["backend"])
    needs_k = "distance_threshold" not in settings["model"]
    if needs_k and settings["k"] != "auto" and settings["k"] > n:
        raise ValueError(f"k must be between 1 and the {n} rows; got {settings['k']}")
    print(summary.heading(settings, data.points.shape, backend), flush=True)
    if settings["data"]["name"] == "file" and options["scale"] == "none" and _takes_points(model):
        warn_of_swamping(data.points)

    choice = None
    if needs_k and settings["k"] == "auto":
        with meter.timing("choose_k"):
            choice = choose_k(model, given)
        settings = settings | {"k": choice.best}
        if settings["model"].get("n_init") == "auto":
            settings["model"] = settings["model"] | {"n_init": AUTO_INITS}
        model = table_model(settings, options)
    if settings["warm_up"]:
        with meter.timing("compile"):
            _warm_up(
                table_model(settings, options), given, settings["k"] if needs_k else 0, backend
            )
    with equipped(model, given, settings, checkpoint):
        if isinstance(model, ExplainableClustering) and model.objective != "spacing":
            shared.give_to(model, given, meter)
        with meter.watching_memory(), meter.timing("fit"):
            model.fit(given)
    # If the GPU's result failed its check, the CPU has done the fit.
    if getattr(model, "backend_", None) == "numpy" and backend.name == "cuda":
        meter.backend = get_backend("numpy")

    outcome = _outcome(model, _Fit(data, table, X, meter, shared))
    outcome.model, outcome.choice = model, choice
    if explain:
        of_table = {key: options[key] for key in ("missing", "categorical")}
        outcome.rules = explain(data.points, outcome.labels, **of_table)
    if outcome.tree and is_sparse(X):
        outcome.tree.feature_names = column_names(X)
    return outcome


def _backend_of(model: Model, X: Any, name: str) -> Backend:
    """Choose as the fit will, so that any self-check comes before the heading and the timing."""
    if isinstance(model, ExplainableClustering):
        return tree_backend(name, X, check_tree_points(X) if is_sparse(X) else X)
    job = Job.NONE
    if isinstance(model, AgglomerativeClustering):
        job = check_metric(model.metric, model.p, model.metric_params).job(X)
    return get_backend(name, X, X.shape[0], job)


def table_model(settings: Settings, table_options: dict[str, Any]) -> Model:
    """Make the model. A custom tree keeps any option of the table that it was given."""
    model = make_model(settings)
    if isinstance(model, ExplainableClustering):
        defaults = ExplainableClustering().get_params()
        unset = (key for key in table_options if getattr(model, key) == defaults[key])
        model.set_params(**{key: table_options[key] for key in unset})
    return model


def _takes_points(model: Model) -> bool:
    return getattr(model, "metric", None) != "precomputed"


def warn_of_swamping(X: Any) -> None:
    if not is_sparse(X) and (names := swamping_columns(X.select_dtypes("number"))):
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
    labels = to_host(model.labels_)
    return Outcome(fit.data, fit.X, labels, model.tree_, figures=tree_figures(model))


def tree_figures(model: ExplainableClustering) -> dict[str, Any]:
    tree = model.tree_
    return {
        "method": model.method_,
        "cost": model.cost_,
        "reference_cost": model.reference_cost_,
        "price": model.price_,
        "n_leaves": tree.n_leaves,
        "depth": tree.depth,
        "feature_importances": to_host(model.feature_importances_).tolist(),
        "wad": wad_of_counts(tree, tree.n_rows),
        "waes": waes_of_counts(tree, tree.n_rows),
    }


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
        if fit.table and outcome.tree:
            in_own_terms(outcome.tree, fit.X, fit.table, feature_tests(fit.table.how))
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
