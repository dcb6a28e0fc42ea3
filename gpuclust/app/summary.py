"""Summarise a run, as figures to store and as text for the terminal."""

from typing import Any

import numpy as np

from gpuclust.app.names import method_name
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings, data_name, model_kind, objective_of
from gpuclust.backends import Backend
from gpuclust.explainable.tree.conditions import printable

MAX_SIZES_SHOWN = 30
_DESCRIPTIONS = {
    "tree": "{method} tree, {objective}, k = {k}",
    "linkage": "{linkage} linkage, {metric}, {cut}",
    "custom": "{method}",  # It may choose its own number of clusters.
}


def work(settings: Settings) -> str:
    """Describe the run's model in a few words."""
    model = settings["model"]
    if settings["tree"] is not None:
        return f"the saved tree {settings['tree']}"
    words = model | {"method": printable(method_name(model)), "k": settings["k"]}
    words["cut"] = (
        "below {distance_threshold}" if "distance_threshold" in model else "k = {k}"
    ).format_map(words)
    return _DESCRIPTIONS[model_kind(model)].format_map(words)


def heading(settings: Settings, shape: tuple[int, int], backend: Backend) -> str:
    name = printable(data_name(settings["data"]))
    return (
        f"data     {name}: {shape[0]:,} rows, {shape[1]:,} features\n"
        f"model    {work(settings)}\n"
        f"backend  {backend.name} on {backend.device}"
    )


def figures(outcome: Outcome) -> dict[str, Any]:
    """Collect the `figures` of result.json."""
    sizes = np.bincount(
        outcome.labels, minlength=outcome.tree.label.max() + 1 if outcome.tree else 0
    )
    found: dict[str, Any] = {
        "n_rows": len(outcome.labels),
        "n_features": outcome.data.points.shape[1],
        "n_clusters": int(np.count_nonzero(sizes)),
        "cluster_sizes": sizes.tolist(),
    }
    if (kept := outcome.data.kept) is not None:
        found["n_dropped"] = int(np.count_nonzero(~kept))
    if choice := outcome.choice:
        table = choice.table.reset_index().to_dict("list")
        found["choice"] = {"k": choice.best, "is_clear": choice.is_clear, "reason": choice.reason}
        found["choice"]["table"] = table
    if rules := outcome.rules:
        found["fidelity"] = rules.fidelity
        found["cluster_fidelity"] = list(rules.cluster_fidelity.values())
    return found | outcome.figures | _agreement(outcome)


def _agreement(outcome: Outcome) -> dict[str, float]:
    """Compare the clusters with the true classes, over the rows that have a class."""
    if (classes := outcome.data.classes) is None:
        return {}
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score  # A slow import.

    codes = classes.factorize()[0][slice(None) if outcome.data.kept is None else outcome.data.kept]
    pair = codes[codes >= 0], outcome.labels[codes >= 0]
    return {"ari": adjusted_rand_score(*pair), "nmi": normalized_mutual_info_score(*pair)}


def verdicts(document: dict[str, Any]) -> list[str]:
    """Say how good the clustering is, in a sentence for each measure that it has."""
    found, settings, lines = document["figures"], document["config"], []
    units = "" if settings["data"]["scale"] in ("none", None) else ", in scaled units"
    if "price" in found:
        compared = "cost {cost:.6g}, the reference centres {reference_cost:.6g}"
        if objective_of(settings["model"]) == "spacing":
            compared = "are {cost:.6g} apart, single linkage's {reference_cost:.6g}"
        lines.append(f"price {{price:.4f}}: the tree's clusters {compared}{units}".format(**found))
    elif "cost" in found:
        lines.append(f"the {settings['model']['objective']} cost is {found['cost']:.6g}{units}")
    if "n_noise" in found:
        lines.append(
            "noise, labelled -1: {n_noise:,} of {n_rows:,} rows, "
            "which every measure counts as one more cluster".format(**found)
        )
    if "ari" in found:
        lines.append("against the true classes: ARI {ari:.4f}, NMI {nmi:.4f}".format(**found))
    return lines


def findings(document: dict[str, Any], outcome: Outcome) -> str:
    """Write what the run prints: its rules or its cluster sizes, and then the verdicts."""
    found = document["figures"]
    parts = [str(outcome.tree.rules()) if outcome.tree else _sizes(found["cluster_sizes"])]
    if outcome.choice:
        parts.insert(0, outcome.choice.reason)
    if "top_merges" in found:
        parts.append(_merges(found["top_merges"]))
    if outcome.rules:
        parts.append(f"rules for these clusters:\n{outcome.rules}")
    return "\n" + "\n\n".join(filter(None, [*parts, "\n".join(verdicts(document))]))


def _sizes(sizes: list[int]) -> str:
    shown = "  ".join(f"{size:,}" for size in sizes[:MAX_SIZES_SHOWN])
    n_hidden = len(sizes) - MAX_SIZES_SHOWN
    return f"cluster sizes: {shown}" + (f"  and {n_hidden:,} more" if n_hidden > 0 else "")


def _merges(merges: list[dict[str, Any]]) -> str:
    lines = [
        f"  at height {merge['height']:<12.6g} {merge['sizes'][0]:,} + {merge['sizes'][1]:,} rows"
        for merge in merges
    ]
    return "\n".join(["top merges:", *lines])


def duration(document: dict[str, Any]) -> str:
    timings = document["timings"]
    done = "fitted" if document["config"]["tree"] is None else "applied"
    text = f"{done} in {timings['fit']:.2f} s"
    if "reference" in timings:
        text += f", after {timings['reference']:.2f} s for the reference centres"
    return text
