"""From the command's keys to data and a model."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gpuclust import AgglomerativeClustering, ExplainableClustering, data
from gpuclust.backends import to_host
from gpuclust.data import units
from gpuclust.data.published import SOURCES, stored_copy
from gpuclust.explainable import LabelRules, explain_labels
from gpuclust.validation import check_amount, check_choice, check_count, check_seed

Settings = dict[str, Any]

_LOADERS: dict[str, Callable[..., Any]] = {
    "blobs": data.blobs,
    "file": data.read_dataset,
    **{name: partial(data.load, name) for name in SOURCES},
}


def tidy(config: Any) -> Settings:
    """The resolved keys, once those that every job reads are checked."""
    settings = _whole(config)
    for group in ("data", "model", "explain", "report"):
        if not isinstance(settings.get(group), dict):
            raise ValueError(f"{group} must be a group of keys; --help lists them")
    report = settings["report"]
    switches = {"report.enabled": report["enabled"], "warm_up": settings["warm_up"]}
    switches["explain.enabled"] = settings["explain"]["enabled"]
    switches["report.criteria, if not auto,"] = report["criteria"] == "auto" or report["criteria"]
    for key, value in switches.items():
        if not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false; got {value!r}")
    return settings


def _whole(value: Any) -> Any:
    """Hydra reads 1e6 as a float."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def flattened(settings: Settings, prefix: str = "") -> dict[str, Any]:
    """By dotted key, with lists as they are typed."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            is_list = isinstance(value, list)
            flat[f"{prefix}{key}"] = f"[{','.join(map(str, value))}]" if is_list else value
    return flat


def make_model(settings: Settings) -> ExplainableClustering | AgglomerativeClustering:
    k, seed = check_count("k", settings["k"]), check_seed(settings["seed"])
    options = settings["model"]
    is_linkage = "linkage" in options
    model: Any = (
        AgglomerativeClustering() if is_linkage else ExplainableClustering(random_state=seed)
    )
    return model.set_params(n_clusters=k, backend=settings["backend"]).set_params(**options)


def make_explainer(settings: Settings) -> Callable[[Any, Any], LabelRules | None] | None:
    """What finds the rules of a linkage's clusters, if they are wanted."""
    options, model = settings["explain"], settings["model"]
    if not options["enabled"] or "linkage" not in model or model["metric"] == "precomputed":
        return None
    most, effort = options["max_leaves"], check_amount("explain.effort", options["effort"])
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
    return [check_count(f"each of {key}", value) for value in values]


def data_name(options: Settings) -> str:
    return str(options.get("path", options["name"]))


def scale_of(settings: Settings) -> str:
    scale = settings["data"]["scale"] or "none"
    check_choice("data.scale", scale, units.SCALES)
    if scale != "none" and settings["model"].get("metric") == "precomputed":
        raise ValueError("data.scale is for columns of features, not for precomputed distances")
    return scale


def tree_file(given: Any) -> Path:
    """In a run's folder, its own tree or else the rules of its linkage."""
    path = Path(str(given)).expanduser()
    if not path.is_dir():
        return path
    return path / ("tree.json" if (path / "tree.json").exists() else "rules.json")


def input_files(settings: Settings) -> list[Path]:
    options, files = settings["data"], []
    if options.get("path") is not None:
        files.append(Path(str(options["path"])).expanduser())
    if options.get("dir") is not None:
        files.append(stored_copy(options["name"], options["dir"]))
    return files if settings["tree"] is None else [*files, tree_file(settings["tree"])]


def load_dataset(settings: Settings, **overrides: Any) -> data.Dataset:
    """In its own units."""
    options = settings["data"] | overrides
    check_choice("data.name", options["name"], _LOADERS)
    loader = _LOADERS[options["name"]]
    arguments = {key: value for key, value in options.items() if key not in ("name", "k", "scale")}
    if loader is data.blobs and arguments.pop("on_device"):
        arguments["backend"] = settings["backend"]
    if unknown := arguments.keys() - inspect.signature(loader).parameters.keys():
        raise ValueError(f"data={options['name']} has no key {min(unknown)!r}")
    if loader is not data.read_dataset:
        return data.Dataset(loader(**arguments))
    if arguments["path"] is None:
        raise ValueError("data=file needs a file, as in data.path=points.csv")
    return loader(**arguments | {"path": str(arguments["path"])})


def load_points(settings: Settings) -> Any:
    """Scaled and on the host, as the experiments use them."""
    return units.scaled(to_host(load_dataset(settings).points), scale_of(settings))
