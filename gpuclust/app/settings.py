"""Check the command's keys, and load the data that they name."""

import inspect
import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from gpuclust import data
from gpuclust.backends import is_sparse, to_host
from gpuclust.backends.memory import host_memory
from gpuclust.data.chunks import PieceReader, pieces_of
from gpuclust.data.parquet import PARQUET
from gpuclust.data.published import SOURCES, stored_copy
from gpuclust.data.table import Choice, warn_of_gaps
from gpuclust.explainable.problem import BYTES_PER_ENTRY, row_bytes
from gpuclust.tables.preparation import MISSING, SCALES, Prepared, prepare
from gpuclust.validation import check_choice, check_count

Settings = dict[str, Any]

LARGE_ROWS = 2**20 - 1  # A spreadsheet cannot open the labels of more rows.
CUSTOM = "custom"  # The model.method of model=custom.
CUSTOM_KEYS = {"estimator", "name"}  # Every model accepts these keys, but only that one reads them.
# The first release lacks these keys. At these defaults they are left out of a job's keys, so that
# its sweeps still count as finished.
LATER_KEYS = {
    "newick": False,
    "model.distance_threshold": None,
    "data.categorical": None,
    "data.transpose": False,
    "data.thousands": None,
    "dask.address": None,
    "dask.workers": None,
}
_KIND_BY_KEY = {"estimator": "custom", "linkage": "linkage"}
_LOADERS: dict[str, Callable[..., Any]] = {
    "blobs": data.blobs,
    "file": data.read_dataset,
    **{name: partial(data.load, name) for name in SOURCES},
}


def tidy(config: Any) -> Settings:
    """Check the resolved keys that every job reads, and return them as a job stores them."""
    settings = _with_integers(config)
    for group in ("data", "model", "explain", "report"):
        if not isinstance(settings.get(group), dict) or settings[group].keys() <= CUSTOM_KEYS:
            raise ValueError(f"{group} must be a group of keys; --help lists them")
    model = settings["model"]
    if model.get("method") == CUSTOM:
        # An estimator gets its arguments as they were typed, since 1.0 and 1 may differ to it.
        model["estimator"] = config["model"].get("estimator")
        if not isinstance(model["estimator"], dict):
            raise ValueError("model.estimator is a group of keys; set model.estimator._target_")
    else:
        # These keys do nothing here, and must not change the job's fingerprint.
        settings["model"] = {key: value for key, value in model.items() if key not in CUSTOM_KEYS}
    if settings["data"].get("scale") == "auto" and not _may_have_categories(settings):
        settings["data"]["scale"] = "none"
    report = settings["report"]
    switches = {"report.enabled": report["enabled"], "warm_up": settings["warm_up"]}
    switches["explain.enabled"] = settings["explain"]["enabled"]
    switches["newick"] = settings.get("newick", False)
    switches["report.criteria, if not auto,"] = report["criteria"] == "auto" or report["criteria"]
    for key, value in switches.items():
        if not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false; got {value!r}")
    if not isinstance(settings.get("dask", {}), dict):
        raise ValueError("dask is a group of keys; set dask.address or dask.workers")
    settings = _without_later_defaults(settings)
    return {key: value for key, value in settings.items() if key != "dask" or value}


def _may_have_categories(settings: Settings) -> bool:
    is_fit_to_file = settings["data"].get("name") == "file" and settings["tree"] is None
    return is_fit_to_file and settings["model"].get("metric") != "precomputed"


def _without_later_defaults(settings: Settings, prefix: str = "") -> Settings:
    return {
        key: _without_later_defaults(value, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in settings.items()
        if f"{prefix}{key}" not in LATER_KEYS or value is not LATER_KEYS[f"{prefix}{key}"]
    }


def _with_integers(value: Any) -> Any:
    """Turn whole floats into integers, because Hydra reads 1e6 as a float."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_integers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def flattened(settings: Settings, prefix: str = "") -> dict[str, Any]:
    """Flatten nested keys to dotted ones, and write each list as it would be typed."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            is_list = isinstance(value, list)
            flat[f"{prefix}{key}"] = f"[{','.join(map(str, value))}]" if is_list else value
    return flat


def model_kind(model: Settings) -> str:
    """Tell from a model's keys whether it is a "tree", a "linkage" or "custom"."""
    return next((kind for key, kind in _KIND_BY_KEY.items() if key in model), "tree")


def objective_of(model: Settings) -> str | None:
    """Return the model's objective. A custom estimator's own argument comes before the key."""
    return model.get("estimator", {}).get("objective", model.get("objective"))


def listed(settings: Settings, key: str, example: str, *, may_be_empty: bool = False) -> list[str]:
    """Check one of the experiment's lists of names, and return it without repeats."""
    values = settings["experiment"][key]
    are_names = isinstance(values, list) and all(isinstance(value, str) for value in values)
    if not are_names or not (values or may_be_empty):
        raise ValueError(f"experiment.{key} must be a list, as in {example}")
    return list(dict.fromkeys(values))


def sizes_in(key: str, values: Any) -> list[int]:
    if not isinstance(values, list):
        raise ValueError(f"{key} must be a list of whole numbers, as in [4,8]")
    return [check_count(f"each of {key}", value) for value in values]


def data_name(options: Settings) -> str:
    return str(options.get("path", options["name"]))


def with_scale_decided(settings: Settings, dataset: data.Dataset | None = None) -> Settings:
    """Replace data.scale=auto by what it means for this file, which is read unless it is given.

    A job on a table of numbers then has the keys that it had before there was an auto.
    """
    if settings["data"]["scale"] != "auto":
        return settings
    if dataset is None:
        stamps = [file.stat().st_mtime_ns for file in input_files(settings) if file.is_file()]
        has_categories = _has_categories(
            json.dumps(settings["data"]), is_read_in_chunks(settings), *stamps
        )
    else:
        has_categories = bool(categorical_columns(dataset))
    return settings | {
        "data": settings["data"] | {"scale": "standard" if has_categories else "none"}
    }


@cache
def _has_categories(options: str, is_in_chunks: bool, *_stamps: int) -> bool:
    settings = {"data": json.loads(options)}
    # The job itself reports any fault of the file.
    with suppress(ValueError, OSError, MemoryError), warnings.catch_warnings(action="ignore"):
        if not is_in_chunks:
            return bool(categorical_columns(load_dataset(settings)))
        first = PieceReader(pieces_of(data_path(settings))[0], column_choice(settings))
        return bool(categorical_columns(data.Dataset(first.template)))
    return False


def categorical_columns(dataset: data.Dataset) -> list[str]:
    dtypes = getattr(dataset.points, "dtypes", {})
    return [name for name, dtype in dtypes.items() if dtype.kind not in "fiub"]


def preparation(settings: Settings, dataset: data.Dataset) -> dict[str, Any]:
    """Return the arguments that prepare the table, as a tree model takes them."""
    scale, missing = settings["data"]["scale"] or "none", settings["data"].get("missing")
    check_choice("data.scale", scale, SCALES)
    if scale != "none" and settings["model"].get("metric") == "precomputed":
        raise ValueError("data.scale is for columns of features, not for precomputed distances")
    if is_sparse(dataset.points):
        if scale != "none":
            raise ValueError(
                "data.scale would fill in a sparse matrix's zeros; scale it before saving"
            )
        missing = "error"
    return {
        "scale": scale,
        "missing": missing if missing in MISSING else "error",
        "categorical": categorical_columns(dataset) or None,
    }


def prepared(settings: Settings, dataset: data.Dataset) -> Prepared | None:
    """Prepare the table, or return None if its numbers are taken as they are."""
    options = preparation(settings, dataset)
    if options["missing"] != "error":
        warn_of_gaps(dataset.points, f"get the column's {options['missing']}")
    return prepare(dataset.points, **options)


def tree_file(given: Any) -> Path:
    """Find the file that the key `tree` means. A run folder gives its tree, or else its rules."""
    path = Path(str(given)).expanduser()
    if not path.is_dir():
        return path
    return path / ("tree.json" if (path / "tree.json").exists() else "rules.json")


def data_path(settings: Settings) -> Path:
    return Path(str(settings["data"]["path"])).expanduser().absolute()


def keys_that_need_all_rows(settings: Settings) -> list[str]:
    found = [f"data.{key}" for key in ("classes", "transpose") if settings["data"].get(key)]
    return found + ["k=auto"] * (settings["k"] == "auto" and settings["tree"] is None)


def column_choice(settings: Settings) -> Choice:
    check_choice("data.missing", settings["data"]["missing"], (*MISSING, "drop"))
    keys = ("columns", "drop", "id", "classes", "categorical", "missing", "thousands")
    return Choice(*map(settings["data"].get, keys), find_id=True)  # type: ignore[misc]


def is_read_in_chunks(settings: Settings) -> bool:
    """A folder always is. A large file is, if there are workers or too little memory."""
    is_tree = settings["tree"] is not None or model_kind(settings["model"]) == "tree"
    is_file = settings["data"]["name"] == "file" and settings["data"]["path"] is not None
    if not (is_tree and is_file) or "experiment" in settings:
        return False
    if (path := data_path(settings)).is_dir():
        return True
    if path.suffix.lower() not in (".npy", *PARQUET) or keys_that_need_all_rows(settings):
        return False
    # The usual reader reports any fault of the file.
    with suppress(ValueError, OSError):
        pieces = pieces_of(path)
        n_rows, width = sum(len(piece.rows) for piece in pieces), pieces[0].width
        is_short = n_rows * (row_bytes(0) + BYTES_PER_ENTRY * width) > host_memory()[1]
        return is_short or (n_rows > LARGE_ROWS and "dask" in settings)
    return False


def input_files(settings: Settings) -> list[Path]:
    options, files = settings["data"], []
    if options.get("path") is not None:
        path = data_path(settings)
        files += sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    if options.get("dir") is not None:
        files.append(stored_copy(options["name"], options["dir"]))
    return files if settings["tree"] is None else [*files, tree_file(settings["tree"])]


def load_dataset(settings: Settings, **overrides: Any) -> data.Dataset:
    """Load the data, without scaling it. Any gaps are left for the model to fill."""
    options = dict(settings["data"])
    if options["name"] == "file":
        check_choice("data.missing", options["missing"], (*MISSING, "drop"))
        options |= {"find_id": True} | (
            {"missing": "keep"} if options["missing"] in MISSING[1:] else {}
        )
    options |= overrides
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
    """Load the points, scaled and on the host, as the experiments use them."""
    dataset = load_dataset(settings)
    if is_sparse(points := to_host(dataset.points)):
        raise ValueError("the experiments need dense points, but this file holds a sparse matrix")
    table = prepared(settings, dataset)
    return points if table is None else table.points
