"""Experiments: jobs that each store many runs, and a table of them all.

An experiment is a module with FORMAT, plan(settings) and report(documents, folder).
"""

from pathlib import Path
from typing import Any

from gpuclust.app.experiments import explainable_table, large_k, linkage_table, lower_bounds
from gpuclust.app.settings import Settings
from gpuclust.data import DataUnavailableError
from gpuclust.validation import check_choice

_EXPERIMENTS: dict[str, Any] = {
    "explainable_table": explainable_table,
    "linkage_table": linkage_table,
    "lower_bounds": lower_bounds,
    "large_k": large_k,
}


def run(settings: Settings) -> dict[str, Any]:
    """The fields of its result.json."""
    name = settings["experiment"].get("name") if isinstance(settings["experiment"], dict) else None
    check_choice("experiment.name", name, _EXPERIMENTS)
    experiment = _EXPERIMENTS[str(name)]
    planned = experiment.plan(settings)
    try:
        return {"format": experiment.FORMAT, "runs": planned(), "missing": None}
    except DataUnavailableError as error:
        return {"format": experiment.FORMAT, "runs": [], "missing": str(error)}


def report(documents: list[dict[str, Any]], folder: Path) -> str:
    """Writes one experiment's tables and figures. Of two runs that are alike, the last counts."""
    lines = ["No data set could be loaded."]
    if any(stored["runs"] for stored in documents):
        lines = _EXPERIMENTS[documents[0]["config"]["experiment"]["name"]].report(documents, folder)
    missing = {stored["config"]["data"]["name"]: stored["missing"] for stored in documents}
    if reasons := sorted(filter(None, missing.values())):
        lines += ["", "Not loaded:", *(f"  {reason}" for reason in reasons)]
    return "\n".join(lines)
