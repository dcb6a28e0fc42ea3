"""The table of Laber, Murtinho and Oliveira (2023): each method's mean price on 16 data sets.

One job takes one data set, so that its methods share each seed's reference centres.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from gpuclust import ExplainableClustering, metrics, show_progress
from gpuclust.app import run_folder
from gpuclust.app.settings import Settings, listed, load_points, make_model
from gpuclust.progress import Progress
from gpuclust.validation import check_count

FORMAT = "gpuclust.prices"
PUBLISHED = pd.DataFrame.from_dict(
    {
        "anuran": [1.16, 1.21, 1.15, 1.28, 1.32, 1.71],
        "avila": [1.05, 1.13, 1.05, 1.07, 1.18, 1.35],
        "beer": [1.16, 1.07, 1.19, 1.83, 1.27, 1.55],
        "bng": [1.05, 1.01, 1.02, 1.04, 1.03, 1.05],
        "cifar10": [1.16, 1.15, 1.17, 1.22, 1.19, 1.26],
        "collins": [1.18, 1.16, 1.17, 1.23, 1.23, 1.42],
        "covtype": [1.03, 1.10, 1.03, 1.03, 1.13, 1.34],
        "digits": [1.19, 1.19, 1.21, 1.23, 1.22, 1.42],
        "iris": [1.04, 1.10, 1.04, 1.04, 1.04, 1.45],
        "letter": [1.19, 1.30, 1.23, 1.30, 1.36, 1.53],
        "mice": [1.07, 1.09, 1.09, 1.12, 1.15, 1.37],
        "newsgroups": [1.05, 1.01, 1.01, 1.01, 1.01, 1.01],
        "pendigits": [1.14, 1.18, 1.14, 1.24, 1.32, 1.70],
        "poker": [1.10, 1.11, 1.10, 1.10, 1.12, 1.14],
        "sensorless": [1.02, 1.05, 1.02, 1.03, 1.07, 1.32],
        "vowel": [1.21, 1.21, 1.25, 1.36, 1.29, 1.50],
    },
    orient="index",
    columns=["shallow", "bisect", "greedy", "imm", "exkmc", "random"],
)


def plan(settings: Settings) -> Callable[[], list[dict]]:
    model = make_model(settings)
    if not isinstance(model, ExplainableClustering):
        raise ValueError("this experiment is about trees; choose them with experiment.methods")
    first, count = (
        settings["seed"],
        check_count("experiment.seeds", settings["experiment"]["seeds"]),
    )
    methods = listed(settings, "methods", "[imm,greedy]")

    def run() -> list[dict]:
        X, runs = load_points(settings), []
        with show_progress(), Progress(settings["data"]["name"], count, "seeds") as progress:
            for seed in range(first, first + count):
                with show_progress(False), warnings.catch_warnings():
                    # exkmc often has fewer than k clusters. Each run records its number.
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    runs += _runs(model, X, seed, methods)
                progress.advance()
        return runs

    return run


def _runs(model: ExplainableClustering, X: Any, seed: int, methods: list[str]) -> list[dict]:
    model.set_params(random_state=seed, centers=None)
    runs = []
    for method in methods:
        tree = model.set_params(method=method).fit(X).tree_
        if len(model.reference_centers_) == model.n_clusters:
            model.set_params(centers=model.reference_centers_)
        sizes = {
            "n_clusters": model.n_clusters_,
            "wad": metrics.wad(tree, X),
            "waes": metrics.waes(tree, X),
        }
        runs.append({"seed": seed, "method": method, "price": model.price_, **sizes})
    return runs


def report(documents: list[dict[str, Any]], folder: Path) -> list[str]:
    """Write explainable_table.csv, and return the table as text. The last of a run counts."""
    runs = []
    for stored in documents:
        name, k = stored["config"]["data"]["name"], stored["config"]["k"]
        runs += [
            run | {"data": name, "k": k, "price": float(run["price"])} for run in stored["runs"]
        ]
    latest = pd.DataFrame(runs).drop_duplicates(["data", "k", "method", "seed"], keep="last")
    table = latest.groupby(["data", "k", "method"], sort=False).agg(
        seeds=("seed", "size"),
        price=("price", "mean"),
        wad=("wad", "mean"),
        waes=("waes", "mean"),
    )
    published = PUBLISHED.stack()
    table["published"] = [published.get((name, method)) for name, _, method in table.index]
    run_folder.save_derived(
        folder, {"explainable_table.csv": run_folder.spreadsheet(table.reset_index())}
    )
    cells = table["price"].map("{:.3f}".format) + [
        "" if pd.isna(price) else f" ({price:.2f})" for price in table["published"]
    ]
    wide = cells.unstack("method")[list(latest["method"].unique())].rename_axis(columns=None)
    return [
        "Mean price, with the published one in brackets:",
        wide.reset_index().to_string(index=False),
        f"Saved in {folder / 'explainable_table.csv'}",
    ]
