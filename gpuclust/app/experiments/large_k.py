"""An open question: are the linkages' diameters within O(log n) of the optimum when k is large?

The lower bound comes from a farthest-first traversal, and is at least half of the optimal maximum
diameter. So each ratio here is one to two times the true ratio.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuclust import linkage, metrics, theory
from gpuclust.app.config import Config
from gpuclust.app.names import data_name
from gpuclust.app.reports.exhibits import Exhibits
from gpuclust.app.steps.preparing import load_points
from gpuclust.report.tables import PaperTable, cells_of, side_by_side
from gpuclust.validation import check_choice, check_count

FORMAT = "gpuclust.diameters"
MIN_ROWS = 8


@dataclass
class Keys:
    methods: list[str]
    metric: str
    rows: list[int]


def plan(config: Config, keys: Keys) -> Callable[[], list[dict]]:
    methods, metric, backend = dict.fromkeys(keys.methods), keys.metric, config.backend
    sizes = [check_count("each of experiment.rows", size) for size in keys.rows]
    check_choice("experiment.metric", metric, ("euclidean", "cityblock", "chebyshev"))

    def run() -> list[dict]:
        points = np.unique(np.asarray(load_points(config)), axis=0)
        np.random.default_rng(config.seed).shuffle(points)
        if min([len(points), *sizes]) < MIN_ROWS:
            raise ValueError(f"this experiment needs at least {MIN_ROWS} distinct rows")
        runs = []
        for n in sorted({min(size, len(points)) for size in sizes}):
            X, ks = points[:n], [n >> halvings for halvings in range(1, n.bit_length() - 1)]
            bounds = theory.diameter_lower_bound(X, ks, metric)
            for method in methods:
                Z = linkage(X, method, metric, backend=backend)
                found = metrics.profile(X, Z, ks, metric, backend=backend)[["max_diam"]]
                found = found.reset_index().assign(n=n, method=method, lower_bound=bounds)
                runs += found.to_dict("records")
        return runs

    return run


def report(documents: list[dict[str, Any]]) -> Exhibits:
    from gpuclust.plot.growth import diameter_growth  # This loads matplotlib.

    rows = pd.DataFrame(
        run | {"data": data_name(stored["config"]["data"])}
        for stored in documents
        for run in stored["runs"]
    )
    rows["ratio"] = rows["max_diam"] / rows["lower_bound"]
    large = rows[rows["k"] ** 2 >= rows["n"]]
    worst = large.pivot_table("ratio", ["data", "n"], "method", "max", sort=False)
    caption = "The worst max_diam over a lower bound on its optimum, for k from sqrt(n) to n/2"
    cells = cells_of(worst.stack(), ".2f", best="min", within=["data", "n"])
    cells = side_by_side(cells, ["method"])
    text = worst.rename_axis(columns=None).reset_index().to_string(index=False, float_format="%.2f")
    return Exhibits(
        text=f"{caption}:\n{text}",
        tables=[PaperTable("large_k", "Diameters at large k", f"{caption}.", cells)],
        spreadsheets={"large_k": rows},
        figures={"large_k": diameter_growth(rows, worst)},
    )
