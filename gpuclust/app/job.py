"""Do one run: load the data, cluster it, save the folder and print a summary."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba.core import event

from gpuclust import ExplainableClustering, show_progress
from gpuclust.app import experiments, own_code, run_folder, summary
from gpuclust.app.applying import apply_tree
from gpuclust.app.fingerprint import fingerprints, with_keys
from gpuclust.app.fitting import fit
from gpuclust.app.large_runs import run_in_chunks
from gpuclust.app.long_jobs import check_dask_keys
from gpuclust.app.meter import CompileNotice, Meter
from gpuclust.app.models import make_explainer, make_model
from gpuclust.app.reports.run_page import run_page
from gpuclust.app.settings import (
    Settings,
    input_files,
    is_read_in_chunks,
    load_dataset,
    with_scale_decided,
)
from gpuclust.app.sweeps.references import SharedCenters
from gpuclust.backends import Job, backend_holding, get_backend
from gpuclust.options import naming_keys

# The library's advice names Python arguments, where the command has keys.
_ARGUMENT, _KEY = "pass metric='precomputed'", "set model.metric=precomputed"


def run(
    settings: Settings, folder: Path, sweep: Path | None = None, device: str | None = None
) -> None:
    """Do the run that the keys describe, and save it in `folder`.

    `sweep` is the folder in which a sweep's jobs share their reference centres. `device`, if given,
    overrides the key `backend`.
    """
    outputs = (folder / name for name in run_folder.FILES)
    run_folder.check_inputs_are_safe(outputs, input_files(settings), "hydra.run.dir")
    # A sweep has hashed the input already, but it may have changed while the job waited for a GPU.
    document = {"config": settings, **fingerprints(settings)}
    settings = settings | {"backend": device or settings["backend"]}
    with (
        _warnings(has_log=sweep is not None) as said,
        own_code.importable(settings),
        show_progress(),
        naming_keys(),
        event.install_listener("numba:compile", CompileNotice()),
    ):
        # With backend=auto, a fit starts on the CPU, and opens a GPU only if its data is large.
        is_fit = "experiment" not in settings and settings["tree"] is None
        job = Job.NONE if settings["tree"] is None else Job.TREES
        backend = get_backend(settings["backend"], None, 0 if is_fit else None, job)
        document |= {"backend": backend.name, "device": backend.device, "warnings": said}
        meter, dataset = Meter(backend), None
        # A bad key fails here, before a long read.
        check_dask_keys(settings, make_model(settings) if is_fit else None)
        is_in_chunks = is_read_in_chunks(settings)
        if is_fit and not is_in_chunks:
            make_explainer(settings)
            with meter.timing("load"):
                dataset = load_dataset(settings)
                backend_holding(dataset.points).synchronize()
        config = document["config"] = with_scale_decided(document["config"], dataset)
        document |= with_keys(document, config)
        settings = config | {"backend": settings["backend"]}
        if "experiment" in settings:
            run_folder.save(folder, document | experiments.run(settings), {})
            return
        checkpoint = sweep and sweep / run_folder.SHARED / f"{document['fingerprint']}.checkpoint"
        shared = SharedCenters(sweep, [settings["data"], document["input"], backend.name])
        if is_in_chunks:
            outcome = run_in_chunks(settings, meter, shared, folder)
        elif dataset is not None:
            outcome = fit(settings, dataset, meter, shared, checkpoint)
        else:
            outcome = apply_tree(settings, backend, meter)
        document |= {"backend": meter.backend.name, "device": meter.backend.device}
        if "dask" in settings and isinstance(outcome.model, ExplainableClustering):
            document |= {"backend": outcome.model.backend_, "device": "Dask's workers"}
        document |= {"format": run_folder.FORMAT, "figures": summary.figures(outcome)}
        document |= {"timings": dict(meter.seconds), "memory": meter.memory}
        files = outcome.files(newick="newick" in settings)
        if settings["report"]["enabled"]:
            files["report.html"] = run_folder.text(run_page(document, outcome, settings["backend"]))
    run_folder.save(folder, document, files)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    print(summary.findings(document, outcome))
    print(f"\n{summary.duration(document)}; saved in {folder}", flush=True)


@contextmanager
def _warnings(*, has_log: bool) -> Iterator[list[str]]:
    """Print each distinct warning as one line, and collect them in a list.

    With `has_log`, the standard output is job.log, so the warnings are printed there too.
    """
    said: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        message = str(message).replace(_ARGUMENT, _KEY)
        if message not in said:
            said.append(message)
            print(f"warning: {message}", file=sys.stderr)
            if has_log:
                print(f"warning: {message}", flush=True)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield said
