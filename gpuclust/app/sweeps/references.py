"""Compute reference centres once for all the jobs with the same data, k and seed."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuclust import ExplainableClustering
from gpuclust.app import run_folder
from gpuclust.app.inputs import FINGERPRINT_DIGITS, digest
from gpuclust.app.meter import Meter
from gpuclust.app.sweeps.locks import locked
from gpuclust.tables.preparation import Table, TableOptions
from gpuclust.writing import write_whole

# Two models with the same values of these have the same reference centres.
DECIDING_PARAMETERS = ("n_clusters", "objective", "reference", "n_init", "random_state")


class SharedCenters(NamedTuple):
    """The store of reference centres that a job shares with the rest of its sweep."""

    sweep: Path | None  # The sweep's folder, or None for a single run.
    data: Any  # Any JSON value that tells this job's points from other jobs'.

    def give_to(self, model: ExplainableClustering, X: Any, meter: Meter) -> None:
        """Set the model's centres. Each job reports the time the first took to find them."""
        if model.centers is not None or model.objective == "spacing":
            return
        found = self._load(model, X, meter) if self.sweep else _compute(model, X, meter)
        meter.seconds["reference"] = found["seconds"]
        # With fewer distinct rows than clusters, the fit finds that out and explains it.
        if len(found["centers"]) == model.n_clusters:
            model.set_params(centers=np.array(found["centers"]))

    def _load(self, model: ExplainableClustering, X: Any, meter: Meter) -> dict[str, Any]:
        parameters = [getattr(model, key) for key in DECIDING_PARAMETERS]
        # A table's centres are in its own units, and those of its points are scaled.
        parameters += [isinstance(X, Table), TableOptions.of(model)]
        name = f"centers-{digest([self.data, parameters])[:FINGERPRINT_DIGITS]}"
        file = Path(str(self.sweep), run_folder.SHARED, f"{name}.json")
        with locked(file.parents[1], name):
            with suppress(FileNotFoundError, ValueError):  # The file is missing or cut short.
                return json.loads(file.read_bytes())
            found = _compute(model, X, meter)
            write_whole(file, json.dumps(found).encode())
        return found


def _compute(model: ExplainableClustering, X: Any, meter: Meter) -> dict[str, Any]:
    with meter.timing("reference"):
        centers = model.compute_reference(X)
    return {"centers": centers.tolist(), "seconds": meter.seconds["reference"]}
