"""The keys of a job as version 0.1.0 stored them, so that its sweeps can be resumed and widened."""

from collections.abc import Iterator
from typing import Any

# It left these out at their defaults, or did not have them. Each default is null or false.
_LATER_KEYS = {
    *("newick", "report.ids", "model.distance_threshold", "dask", "dask.address", "dask.workers"),
    *("data.categorical", "data.transpose", "data.thousands", "data.day_first"),
    *("data.roles", "data.column_weights"),
}
_FILE_DEFAULTS = {"k": ("auto", 8), "missing": ("auto", "error"), "encoding": (None, "utf-8-sig")}


def comparable(keys: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the keys in a form that is the same for one job in every release."""
    if prefix == "data." and keys.get("scale") == "auto" and keys.get("name") != "file":
        keys = keys | {"scale": "none"}
    return {
        key: comparable(own, f"{prefix}{key}.") if isinstance(own, dict) else own
        for key, own in keys.items()
        if f"{prefix}{key}" not in _LATER_KEYS or not (own is None or own is False)
    }


def forms(keys: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the keys that the same command may have had. It stored what scale=auto had meant."""
    keys = comparable(keys)
    data = keys["data"]
    if data["name"] == "file":
        data = data | {key: old for key, (new, old) in _FILE_DEFAULTS.items() if data[key] == new}
        if "experiment" in keys and keys["k"] == "auto":  # An experiment chooses no k.
            keys["k"] = data["k"]
    for scale in ("none", "standard") if data["scale"] == "auto" else (data["scale"],):
        yield keys | {"data": data | {"scale": scale}}
