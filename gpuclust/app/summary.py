"""What a run found, as figures to store and as text for the terminal."""

from typing import Any

import numpy as np

from gpuclust import ExplainableClustering, metrics
from gpuclust.app.settings import data_name
from gpuclust.backends import Backend
from gpuclust.explainable import LabelRules

TOP_MERGES = 5
MOST_SIZES = 30


def heading(settings: dict[str, Any], X: Any, backend: Backend) -> str:
    data, model = settings["data"], settings["model"]
    work = (
        f"{model['linkage']} linkage, {model['metric']}"
        if "linkage" in model
        else f"{model['method']} tree, {model['objective']}"
    )
    return (
        f"data     {data_name(data)}: {X.shape[0]:,} rows, {X.shape[1]:,} features\n"
        f"model    {work}, k = {settings['k']:g}\n"
        f"backend  {backend.name} on {backend.device}"
    )


def figures(model: Any, X: Any, rules: LabelRules | None) -> dict[str, Any]:
    shared = {
        "n_rows": X.shape[0],
        "n_features": X.shape[1],
        "n_clusters": model.n_clusters_,
        "cluster_sizes": np.bincount(model.labels_).tolist(),
    }
    if not isinstance(model, ExplainableClustering):
        rows = {} if model.prototypes_ is None else {"prototypes": model.prototypes_.tolist()}
        if rules:
            shared["fidelity"] = rules.fidelity
            shared["cluster_fidelity"] = list(rules.cluster_fidelity.values())
        return shared | {"top_merges": _top_merges(model.linkage_)} | rows
    return shared | {
        "method": model.method_,
        "cost": model.cost_,
        "reference_cost": model.reference_cost_,
        "price": model.price_,
        "n_leaves": model.tree_.n_leaves,
        "depth": model.tree_.depth,
        "feature_importances": model.feature_importances_.tolist(),
        "wad": metrics.wad(model.tree_, X),
        "waes": metrics.waes(model.tree_, X),
    }


def _top_merges(Z: np.ndarray) -> list[dict[str, Any]]:
    sizes = np.concatenate([np.ones(len(Z) + 1), Z[:, 3]]).astype(int)
    return [
        {"height": height, "sizes": sorted(sizes[[int(a), int(b)]].tolist(), reverse=True)}
        for a, b, height, _ in Z[::-1][:TOP_MERGES].tolist()
    ]


def findings(model: Any, figures: dict[str, Any], rules: LabelRules | None) -> str:
    if isinstance(model, ExplainableClustering):
        compared = "are {:.6g} apart, single linkage's {:.6g}"
        if model.objective != "spacing":
            compared = "cost {:.6g}, the reference centres {:.6g}"
        compared = compared.format(model.cost_, model.reference_cost_)
        return f"\n{model.rules()}\n\nprice {model.price_:.4f}: the tree's clusters {compared}"
    sizes = figures["cluster_sizes"]
    shown = "  ".join(f"{size:,}" for size in sizes[:MOST_SIZES])
    more = f"  and {len(sizes) - MOST_SIZES:,} more" if len(sizes) > MOST_SIZES else ""
    merges = [
        f"  at height {merge['height']:<12.6g} {merge['sizes'][0]:,} + {merge['sizes'][1]:,} rows"
        for merge in figures["top_merges"]
    ]
    lines = ["", f"cluster sizes: {shown}{more}", "", "top merges:", *merges]
    return "\n".join(lines + (["", "rules for these clusters:", str(rules)] if rules else []))


def duration(timings: dict[str, float]) -> str:
    compiling = f", {timings['compile']:.1f} s of it compiling" if timings["compile"] else ""
    return f"fitted in {timings['fit']:.2f} s{compiling}"
