"""Name a model for headings, tables and plots. Nothing here imports what a config names."""

from typing import Any

from gpuclust.app.settings import Settings, model_kind


def method_name(model: Settings) -> str:
    """Return a short name, such as imm, ward or DBSCAN(eps=0.3)."""
    if model_kind(model) != "custom":
        return str(model.get("method", model.get("linkage")))
    if model.get("name") is not None:
        return str(model["name"])
    return _as_call(model["estimator"], with_modules=False)


def estimator_name(model: Settings) -> str:
    """Return a name that no other estimator has, such as sklearn.cluster.DBSCAN(eps=0.3)."""
    return _as_call(model["estimator"], with_modules=True)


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
