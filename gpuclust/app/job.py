"""One run: load the data, fit the model, save the folder and print a summary."""

import sys
import time
from pathlib import Path
from typing import Any

from numba.core import event

from gpuclust import show_progress
from gpuclust.app import run_folder, summary
from gpuclust.app.settings import Settings, load_data, make_explainer, make_model
from gpuclust.backends import get_backend


class _CompileNotice(event.TimingListener):
    """Explains the wait of a first run, and times it."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced:
            self.announced = True
            print("compiling loops for this CPU; later runs reuse them", file=sys.stderr)
        super().on_start(started)


def run_job(settings: Settings, folder: Path) -> None:
    backend = get_backend(settings["backend"])
    model, explain = make_model(settings), make_explainer(settings)
    run_folder.check_input_is_safe(folder, settings["data"].get("path"))

    started = time.perf_counter()
    X = load_data(settings["data"])
    if settings["k"] > len(X):
        raise ValueError(f"k must be between 1 and the {len(X)} rows; got {model.n_clusters}")
    loaded = time.perf_counter()
    print(summary.heading(settings, X, backend), flush=True)
    with show_progress(), event.install_listener("numba:compile", _CompileNotice()) as compiling:
        model.fit(X)
        fitted = time.perf_counter()
        compile_seconds = compiling.duration if compiling.done else 0.0
        rules = explain(X, model.labels_) if explain else None
        figures = summary.figures(model, X, rules)
    timings = {"load": loaded - started, "fit": fitted - loaded, "compile": compile_seconds}

    run_folder.save(folder, model, rules, settings, figures, timings, backend)
    print(summary.findings(model, figures, rules))
    print(f"\n{summary.duration(timings)}; saved in {folder}", flush=True)
