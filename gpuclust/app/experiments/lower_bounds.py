"""Measure each hard instance's ratio as it grows, and the price of trees on the hypercube."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpuclust import ExplainableClustering, theory
from gpuclust.app.config import Config
from gpuclust.app.reports.exhibits import Exhibits
from gpuclust.report.tables import PaperTable, cells_of
from gpuclust.validation import check_choice, check_count

FORMAT = "gpuclust.ratios"
INSTANCES: dict[str, Callable[[int], theory.Instance]] = {
    "single_diameter": theory.single_diameter,
    "single_average_diameter": theory.single_average_diameter,
    "complete_diameter": theory.complete_diameter,
    "average_separation": theory.average_separation,
    "average_diameter": theory.average_diameter,
    "shared_separation": theory.shared_separation,
    "single_separation": theory.single_separation,
    "complete_separation": theory.complete_separation,
}


@dataclass
class Keys:
    seeds: int
    most_features: int
    sizes: dict[str, list[int]]


def plan(config: Config, keys: Keys) -> Callable[[], list[dict]]:
    for name, own in keys.sizes.items():
        check_choice("a key of experiment.sizes", name, (*INSTANCES, "hypercube"))
        for size in own:
            check_count(f"each of experiment.sizes.{name}", size)
    most_features = check_count("experiment.most_features", keys.most_features)
    seeds = range(config.seed, config.seed + check_count("experiment.seeds", keys.seeds))
    backend = config.backend

    def runs_of(name: str, size: int) -> Iterator[dict]:
        if name == "hypercube":
            yield from _prices(size, min(size**3, most_features), seeds, backend)
            return
        made = INSTANCES[name](size)
        ratio = made.ratio(backend=backend)
        fields = {"method": made.method, "criterion": made.criterion, "n": len(made.data)}
        yield fields | {"k": made.k, "ratio": ratio, "rate": made.rate, "predicted": made.predicted}

    return lambda: [
        {"instance": name, "size": size} | run
        for name, own in keys.sizes.items()
        for size in own
        for run in runs_of(name, size)
    ]


def _prices(k: int, d: int, seeds: range, backend: str) -> Iterator[dict]:
    for seed in seeds:
        X, centers, _ = theory.hypercube(k, d, seed)
        for method in ("imm", "random"):
            model = ExplainableClustering(k, objective="kmedians", method=method, centers=centers)
            price = model.set_params(backend=backend, random_state=seed).fit(X).price_
            fields = {"method": method, "criterion": "k-medians cost", "n": len(X), "k": k}
            yield fields | {"ratio": price, "rate": "log k", "predicted": math.log(k)}


def report(documents: list[dict[str, Any]]) -> Exhibits:
    from gpuclust.plot.growth import ratio_growth  # This loads matplotlib.

    runs = pd.DataFrame([run for stored in documents for run in stored["runs"]])
    keys = [column for column in runs if column != "ratio"]
    table = runs.groupby(keys, sort=False, as_index=False).mean()
    shown = table.drop(columns="predicted")
    ratios = shown.set_index([key for key in keys if key != "predicted"])["ratio"]
    caption = "Each method's ratio on its hard instance, beside the rate at which it should grow."
    cells = cells_of(ratios, ".3f").to_frame("ratio")
    return Exhibits(
        text=shown.to_string(index=False, float_format="%.3f"),
        tables=[PaperTable("lower_bounds", "Lower bounds", caption, cells)],
        spreadsheets={"lower_bounds": table},
        figures={"lower_bounds": ratio_growth(table)},
    )
