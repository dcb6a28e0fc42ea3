"""Experiments: jobs that each store their runs, and a report on all of them at the end.

An experiment is a module with FILE, FORMAT, plan(settings) and report(documents, folder).
"""

import json
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback

from gpuclust.app import explainable_table, large_k, linkage_table, lower_bounds, run_folder
from gpuclust.app.settings import Settings
from gpuclust.backends import get_backend
from gpuclust.data import DataUnavailableError
from gpuclust.validation import check_choice

_EXPERIMENTS: dict[str, Any] = {
    "explainable_table": explainable_table,
    "linkage_table": linkage_table,
    "lower_bounds": lower_bounds,
    "large_k": large_k,
}


def run_job(settings: Settings, folder: Path) -> None:
    name = settings["experiment"].get("name") if isinstance(settings["experiment"], dict) else None
    check_choice("experiment.name", name, _EXPERIMENTS)
    backend, experiment = get_backend(settings["backend"]), _EXPERIMENTS[str(name)]
    run = experiment.plan(settings)
    try:
        found = {"runs": run(), "missing": None}
    except DataUnavailableError as error:
        found = {"runs": [], "missing": str(error)}
    run_folder.save_document(folder / experiment.FILE, experiment.FORMAT, settings, backend, found)


def gather(name: str, folder: Path, jobs: str) -> str:
    """The report on the jobs that match a pattern, oldest first."""
    experiment = _EXPERIMENTS[name]
    files = sorted(folder.glob(jobs + experiment.FILE), key=lambda file: file.stat().st_mtime)
    documents = [json.loads(file.read_text()) for file in files]
    lines = ["No data set could be loaded."]
    if any(stored["runs"] for stored in documents):
        lines = experiment.report(documents, folder)
    missing = {stored["config"]["data"]["name"]: stored["missing"] for stored in documents}
    if reasons := sorted(filter(None, missing.values())):
        lines += ["", "Not loaded:", *(f"  {reason}" for reason in reasons)]
    return "\n".join(lines)


class PrintTable(Callback):
    """Hydra calls this in the launching process, whatever ran the jobs."""

    def on_multirun_end(self, config: Any, **_: Any) -> None:
        print("", gather(config.experiment.name, Path(config.hydra.sweep.dir), "*/"), sep="\n")

    def on_run_end(self, config: Any, **_: Any) -> None:
        print(gather(config.experiment.name, Path(config.hydra.run.dir), ""))
