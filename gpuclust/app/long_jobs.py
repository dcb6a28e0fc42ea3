"""Give a linkage the cluster that the keys name, and in a sweep a checkpoint."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from gpuclust import AgglomerativeClustering
from gpuclust.app.settings import Settings
from gpuclust.backends.sizes import is_small
from gpuclust.distances.input import Route, check_input
from gpuclust.distances.metric import check_metric
from gpuclust.distances.row_sets import has_formula
from gpuclust.distributed.clients import gpus_for_workers, local_cluster
from gpuclust.hierarchical.checkpoint_file import check_path, holds_work
from gpuclust.hierarchical.methods import why_not_shared
from gpuclust.validation import check_count


def check_dask_keys(settings: Settings, model: Any) -> None:
    """`model` is None for a run that fits none."""
    if not (keys := settings.get("dask")):
        return
    if len(keys) > 1:
        raise ValueError("set dask.address for a running cluster or dask.workers for a new one")
    if keys.get("workers", "auto") != "auto":
        check_count("dask.workers, if not auto,", keys["workers"])
    if not isinstance(model, AgglomerativeClustering):
        raise ValueError(f"dask.{min(keys)} is for fitting a linkage, such as model=ward")


def _takes_checkpoint(model: AgglomerativeClustering, X: Any) -> bool:
    metric = check_metric(model.metric, model.p, model.metric_params)
    if is_small(X.shape[0]) or not (metric.has_norm or has_formula(metric)):
        return False
    route = Route.TILES if metric.has_norm else check_input(X, metric).route
    return not why_not_shared(model.linkage, route, model.connectivity is not None)


@contextmanager
def equipped(model: Any, X: Any, settings: Settings, checkpoint: Path | None) -> Iterator[None]:
    """Set the model's client and checkpoint for one fit."""
    if not isinstance(model, AgglomerativeClustering):
        yield
        return
    keys = settings.get("dask", {})
    if checkpoint and not _takes_checkpoint(model, X):
        checkpoint = None
    # The keys +model.checkpoint and +model.client come first.
    checkpoint = check_path(model.checkpoint) if model.checkpoint else checkpoint
    if checkpoint and holds_work(checkpoint):
        warnings.warn("this job went on from a checkpoint, so its time is too short", stacklevel=1)
    # Dask prints its own errors. Through Hydra's log, it would also print every connection.
    logging.getLogger("distributed").propagate = False
    with ExitStack() as stack:
        client = str(keys["address"]) if "address" in keys else model.client
        if count := keys.get("workers"):
            count = max(len(gpus_for_workers(model.backend)), 1) if count == "auto" else count
            client = stack.enter_context(local_cluster(count, model.backend))
        stack.callback(model.set_params, client=None, checkpoint=None)
        model.set_params(client=client, checkpoint=checkpoint)
        yield
