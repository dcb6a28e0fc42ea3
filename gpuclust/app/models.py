"""Make the model that the command's keys describe."""

import warnings
from collections.abc import Callable
from typing import Any

from gpuclust import AgglomerativeClustering, ExplainableClustering
from gpuclust.app import custom, own_code
from gpuclust.app.foreign import COSTS, ForeignClusterer
from gpuclust.app.settings import Settings, model_kind
from gpuclust.explainable import LabelRules, explain_labels
from gpuclust.validation import check_amount, check_choice, check_count, check_seed

Model = ExplainableClustering | AgglomerativeClustering | ForeignClusterer
MOST_UNASKED_RULES = 200  # A low threshold may give thousands of clusters, and take hours.


def make_model(settings: Settings) -> Model:
    """Make a new model, not yet fitted."""
    if settings["k"] != "auto":
        check_count("k", settings["k"])
    elif model_kind(settings["model"]) == "custom":
        raise ValueError("k=auto is not for model=custom; sweep over k, or call gpuclust.choose_k")
    check_seed(settings["seed"])
    return _MAKERS[model_kind(settings["model"])](settings)


def reference_model(settings: Settings) -> ExplainableClustering:
    """Make a tree model with only the keys that decide the reference centres."""
    options = {key: settings["model"][key] for key in custom.REFERENCE_KEYS}
    return _tree(settings | {"model": options})


def make_custom(settings: Settings, **offered: Any) -> ExplainableClustering | ForeignClusterer:
    """Make the model of model=custom, with the `offered` arguments where it takes them."""
    estimator = custom.build(settings, **offered)
    if isinstance(estimator, ExplainableClustering):
        return estimator
    check_choice("model.objective, for this estimator,", settings["model"]["objective"], COSTS)
    k = custom.clusters_asked_for(settings)
    return ForeignClusterer(estimator, reference_model(settings | {"k": k}))


def _tree(settings: Settings) -> ExplainableClustering:
    model = ExplainableClustering(random_state=settings["seed"])
    return _with_keys(model, settings, "method")


def _linkage(settings: Settings) -> AgglomerativeClustering:
    model = _with_keys(AgglomerativeClustering(), settings, "linkage")
    return model if model.distance_threshold is None else model.set_params(n_clusters=None)


def _with_keys(model: Any, settings: Settings, method_key: str) -> Any:
    model.set_params(n_clusters=settings["k"], backend=settings["backend"])
    model.set_params(**settings["model"])
    return model.set_params(**{method_key: own_code.load_method(getattr(model, method_key))})


_MAKERS: dict[str, Callable[[Settings], Model]] = {
    "tree": _tree,
    "linkage": _linkage,
    "custom": make_custom,
}


def make_explainer(settings: Settings) -> Callable[..., LabelRules | None] | None:
    """Make the function that finds rules for a linkage's clusters, or None if none are wanted."""
    options, model = settings["explain"], settings["model"]
    if not options["enabled"] or model_kind(model) != "linkage" or model["metric"] == "precomputed":
        return None
    max_leaves, effort = options["max_leaves"], check_amount("explain.effort", options["effort"])
    max_leaves = None if max_leaves is None else check_count("explain.max_leaves", max_leaves)
    shared = {"backend": settings["backend"], "random_state": settings["seed"]}

    def explain(X: Any, labels: Any, **table: Any) -> LabelRules | None:
        count = labels.max() + 1
        if "distance_threshold" in model and max_leaves is None and count > MOST_UNASKED_RULES:
            warnings.warn(f"{count:,} clusters get no rules; set explain.max_leaves", stacklevel=1)
            return None
        try:
            return explain_labels(X, labels, max_leaves, effort=effort, **table, **shared)
        except MemoryError as error:
            warnings.warn(f"the clusters get no rules: {error}", stacklevel=1)
            return None

    return explain
