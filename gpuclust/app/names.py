"""Describe the keys that any release stored. Nothing here imports what they name."""

from typing import Any

import pandas as pd

Stored = dict[str, Any]
_KIND_BY_KEY = {"estimator": "custom", "linkage": "linkage"}


def flattened(keys: Stored, prefix: str = "") -> dict[str, Any]:
    """Flatten nested keys to dotted ones, and write each list as it would be typed."""
    flat: dict[str, Any] = {}
    for key, value in keys.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            is_list = isinstance(value, list)
            flat[f"{prefix}{key}"] = f"[{','.join(map(str, value))}]" if is_list else value
    return flat


def data_name(data: Stored) -> str:
    return str(data.get("path", data["name"]))


def model_kind(model: Stored) -> str:
    """Tell from a model's keys whether it is a "tree", a "linkage" or "custom"."""
    return next((kind for key, kind in _KIND_BY_KEY.items() if key in model), "tree")


def objective_of(model: Stored) -> str | None:
    """Return the model's objective. A custom estimator's own argument comes before the key."""
    return model.get("estimator", {}).get("objective", model.get("objective"))


def method_name(model: Stored) -> str:
    """Return a short name, such as imm, ward or DBSCAN(eps=0.3)."""
    if model_kind(model) != "custom":
        return str(model.get("method", model.get("linkage")))
    if model.get("name") is not None:
        return str(model["name"])
    return _as_call(model["estimator"], with_modules=False)


def name_fields(model: Stored) -> dict[str, str]:
    """Name a custom estimator in an experiment's run: in short, and as no other is named."""
    full = _as_call(model["estimator"], with_modules=True)
    return {"method": method_name(model), "estimator": full}


def with_distinct_names(runs: pd.DataFrame) -> pd.DataFrame:
    """Give an estimator its full name wherever another method has the same short one."""
    if "estimator" not in runs:
        return runs
    is_shared = runs["estimator"].fillna("").groupby(runs["method"]).transform("nunique") > 1
    is_renamed = is_shared & runs["estimator"].notna()
    return runs.assign(method=runs["method"].mask(is_renamed, runs["estimator"]))


def _as_call(value: Any, *, with_modules: bool) -> str:
    """Write a config as the Python call that Hydra makes of it."""
    if isinstance(value, list):
        return f"[{', '.join(_as_call(item, with_modules=with_modules) for item in value)}]"
    if not isinstance(value, dict):
        return str(value)
    target = str(value.get("_target_", "dict"))
    name = target if with_modules else target.rpartition(".")[2]
    arguments = [_as_call(item, with_modules=with_modules) for item in value.get("_args_", ())]
    arguments += [
        f"{key}={_as_call(value[key], with_modules=with_modules)}"
        for key in sorted(value, key=str)
        if key not in ("_target_", "_args_", "_partial_")
    ]
    return f"{name}({', '.join(arguments)})" if arguments else name
