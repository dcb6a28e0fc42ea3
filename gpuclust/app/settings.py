"""From the command's keys to data and a model."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from gpuclust import AgglomerativeClustering, ExplainableClustering, data
from gpuclust.data.published import SOURCES
from gpuclust.explainable import LabelRules, explain_labels
from gpuclust.validation import check_amount, check_choice, check_count, check_seed

Settings = dict[str, Any]

_LOADERS: dict[str, Callable[..., Any]] = {
    "blobs": data.blobs,
    "file": data.read_points,
    **{name: partial(data.load, name) for name in SOURCES},
}


def _whole(value: Any) -> Any:
    """Hydra reads 1e6 as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def make_model(settings: Settings) -> ExplainableClustering | AgglomerativeClustering:
    k, seed = check_count("k", _whole(settings["k"])), check_seed(settings["seed"])
    options = {key: _whole(value) for key, value in settings["model"].items()}
    is_linkage = "linkage" in options
    model: Any = (
        AgglomerativeClustering() if is_linkage else ExplainableClustering(random_state=seed)
    )
    return model.set_params(n_clusters=k, backend=settings["backend"]).set_params(**options)


def make_explainer(settings: Settings) -> Callable[[Any, Any], LabelRules | None] | None:
    """What finds the rules of a linkage's clusters, if they are wanted."""
    options, model = settings["explain"], settings["model"]
    if not isinstance(options, dict) or not isinstance(options["enabled"], bool):
        raise ValueError("to do without the rules of a linkage, set explain.enabled=false")
    if not options["enabled"] or "linkage" not in model or model["metric"] == "precomputed":
        return None
    most, effort = _whole(options["max_leaves"]), check_amount("explain.effort", options["effort"])
    most = None if most is None else check_count("explain.max_leaves", most)
    shared = {"backend": settings["backend"], "random_state": settings["seed"]}

    def explain(X: Any, labels: Any) -> LabelRules | None:
        try:
            return explain_labels(X, labels, most, effort=effort, **shared)
        except MemoryError as error:
            warnings.warn(f"the clusters get no rules: {error}", stacklevel=1)
            return None

    return explain


def listed(settings: Settings, key: str, example: str) -> list[Any]:
    """One of the experiment's lists, with no repeats."""
    values = settings["experiment"][key]
    if not isinstance(values, list) or not values or not all(isinstance(v, str) for v in values):
        raise ValueError(f"experiment.{key} must be a list, as in {example}")
    return list(dict.fromkeys(values))


def sizes_in(key: str, values: Any) -> list[int]:
    if not isinstance(values, list):
        raise ValueError(f"{key} must be a list of whole numbers, as in [4,8]")
    return [check_count(f"each of {key}", _whole(value)) for value in values]


def data_name(options: Settings) -> str:
    return str(options.get("path", options["name"]))


def load_data(options: Settings) -> Any:
    check_choice("data.name", options["name"], _LOADERS)
    loader = _LOADERS[options["name"]]
    arguments = {key: _whole(value) for key, value in options.items() if key not in ("name", "k")}
    if unknown := arguments.keys() - inspect.signature(loader).parameters.keys():
        raise ValueError(f"data={options['name']} has no key {min(unknown)!r}")
    if loader is data.read_points:
        if arguments["path"] is None:
            raise ValueError("data=file needs a file, as in data.path=points.csv")
        arguments["path"] = str(arguments["path"])
    return loader(**arguments)
