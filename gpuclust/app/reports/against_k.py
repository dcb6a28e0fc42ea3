"""Measure how a run's criteria change with the number of clusters, where that is cheap."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gpuclust import ExplainableClustering, metrics
from gpuclust.app.outcome import Outcome
from gpuclust.app.own_code import dotted_names
from gpuclust.app.settings import Settings
from gpuclust.backends import is_sparse

# These limits are a few seconds on two cores. They count steps and not seconds, so that a page
# does not depend on the machine.
MAX_PAIR_WORK = 2e10  # pairs of rows, times the work of a pair
MAX_TREE_WORK = 2e7  # rows times features times clusters, plus the work of the cuts
PAIR_OVERHEAD = 8  # The work of a pair besides its distance, counted in features.
CUT_OVERHEAD = 2000  # The work of a cut for each cluster, counted in values.
STORED_WORK = 4  # The work of a stored value of a sparse row, counted in features.
MIN_ROWS = 4
N_TREES = 8
N_LEVELS = 30
QUICKER_METHODS = {"search": "shallow"}  # These stand in for methods that take seconds a tree.


def against_k(settings: Settings, outcome: Outcome) -> tuple[pd.DataFrame | None, str]:
    """Return a table of criteria indexed by k and its caption, or else None and the reason."""
    wanted, (n, d), k = settings["report"]["criteria"], outcome.clustered.shape, settings["k"]
    model, is_linkage = settings["model"], outcome.linkage is not None
    if is_sparse(outcome.clustered):
        d = max(STORED_WORK * outcome.clustered.nnz // n, 1) if is_linkage else d
    if wanted is False or settings["tree"] is not None or n < MIN_ROWS:
        return None, ""
    if not is_linkage and dotted_names(settings):  # A user's own method could take any time.
        return None, ""
    if is_linkage:
        distance_work = 0 if model["metric"] == "precomputed" else d
        is_cheap = n * n * (distance_work + PAIR_OVERHEAD) <= MAX_PAIR_WORK
    elif model["objective"] == "spacing":
        is_cheap = N_TREES * n * n * (d + PAIR_OVERHEAD) <= MAX_PAIR_WORK
    else:
        is_cheap = (n * d + CUT_OVERHEAD * k) * k <= MAX_TREE_WORK
    if wanted == "auto" and not is_cheap:
        return (
            None,
            "Left out, since they would take long for this much data. Set report.criteria=true.",
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # They would be about other values of k.
            return (_levels if is_linkage else _trees)(settings, outcome)
    except (MemoryError, ValueError) as error:  # The run itself is still worth saving.
        return None, f"Left out: {error}"


def _levels(settings: Settings, outcome: Outcome) -> tuple[pd.DataFrame, str]:
    X, model, k = outcome.clustered, settings["model"], settings["k"]
    most = min(max(2 * k, N_LEVELS), X.shape[0] - 1)
    ks = np.unique([*np.geomspace(2, most, 2 * N_LEVELS).round().astype(int), np.clip(k, 2, most)])
    options: Any = {"p": model["p"], "backend": settings["backend"]}
    profile = metrics.profile(X, outcome.linkage, ks, model["metric"], **options)
    return profile, "The same dendrogram, cut at each k. The dashed line is this run."


def _trees(settings: Settings, outcome: Outcome) -> tuple[pd.DataFrame, str]:
    X, model, k = outcome.clustered, settings["model"], settings["k"]
    method = QUICKER_METHODS.get(outcome.figures["method"], outcome.figures["method"])
    options = {key: model[key] for key in ("objective", "features")}
    options |= {"method": method, "backend": settings["backend"], "random_state": settings["seed"]}
    most, rows = min(max(2 * k, N_TREES + 1), X.shape[0] - 1), {}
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
