"""How a run's criteria change with the number of clusters, where that is cheap to find."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gpuclust import ExplainableClustering, metrics
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings

# A few seconds on two cores. They count steps, so that a page does not depend on the machine.
MOST_PAIR_WORK = 2e10  # rows squared times features
MOST_TREE_WORK = 2e7  # rows times features times clusters, and more for each cut
N_TREES = 8
LEVELS = 30


def against_k(settings: Settings, outcome: Outcome) -> tuple[pd.DataFrame | None, str]:
    """A table with k as its index, and its caption; or None, and why."""
    wanted, (n, d), k = settings["report"]["criteria"], outcome.clustered.shape, settings["k"]
    if wanted is False or settings["tree"] is not None or n < 4:
        return None, ""
    if outcome.linkage is not None:
        is_cheap = (
            n * n * (8 if settings["model"]["metric"] == "precomputed" else d + 8) <= MOST_PAIR_WORK
        )
    elif settings["model"]["objective"] == "spacing":
        is_cheap = N_TREES * n * n * (d + 8) <= MOST_PAIR_WORK
    else:
        is_cheap = (n * d + 2000 * k) * k <= MOST_TREE_WORK
    if wanted == "auto" and not is_cheap:
        return (
            None,
            "Left out, since they would take long for this much data. Set report.criteria=true.",
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # they would be about other runs than this
            return (_trees if outcome.linkage is None else _levels)(settings, outcome)
    except (MemoryError, ValueError) as error:  # no reason to lose the run
        return None, f"Left out: {error}"


def _levels(settings: Settings, outcome: Outcome) -> tuple[pd.DataFrame, str]:
    X, model, k = outcome.clustered, settings["model"], settings["k"]
    most = min(max(2 * k, LEVELS), len(X) - 1)
    ks = np.unique([*np.geomspace(2, most, 2 * LEVELS).round().astype(int), np.clip(k, 2, most)])
    options: Any = {"p": model["p"], "backend": settings["backend"]}
    profile = metrics.profile(X, outcome.linkage, ks, model["metric"], **options)
    return profile, "The same dendrogram, cut at each k. The dashed line is this run."


def _trees(settings: Settings, outcome: Outcome) -> tuple[pd.DataFrame, str]:
    X, model, k = outcome.clustered, settings["model"], settings["k"]
    method = outcome.figures["method"].replace("search", "shallow")  # a search takes seconds
    options = {key: model[key] for key in ("objective", "features")}
    options |= {"method": method, "backend": settings["backend"], "random_state": settings["seed"]}
    most, rows = min(max(2 * k, N_TREES + 1), len(X) - 1), {}
    for count in sorted({*np.linspace(2, most, N_TREES).round().astype(int), np.clip(k, 2, most)}):
        fitted = ExplainableClustering(count, **options).fit(X)
        name = "min_spacing" if fitted.objective == "spacing" else f"{fitted.objective}_cost"
        rows[count] = {name: fitted.cost_, "price": fitted.price_}
        rows[count]["waes"] = metrics.waes(fitted.tree_, X)
    caption = (
        f"A new {method} tree for each k, with default options; waes is the mean number of "
        "conditions in a row's rule. The dashed line is this run's k."
    )
    return pd.DataFrame.from_dict(rows, orient="index"), caption
