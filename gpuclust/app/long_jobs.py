"""Give a model the cluster that the keys name, and a sweep's linkage a checkpoint."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from gpuclust import AgglomerativeClustering
from gpuclust.app.settings import Settings
from gpuclust.backends.sizes import is_small
from gpuclust.base import ClientMixin
from gpuclust.distances.input import Route, check_input
from gpuclust.distances.metric import check_metric
from gpuclust.distances.row_sets import has_formula
from gpuclust.distributed.clients import connected, gpus_for_workers, local_cluster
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
    if "experiment" in settings or not isinstance(model, ClientMixin | None):
        raise ValueError(f"dask.{min(keys)} is for gpuclust's own trees and linkages")


def _takes_checkpoint(model: AgglomerativeClustering, X: Any) -> bool:
    metric = check_metric(model.metric, model.p, model.metric_params)
    if is_small(X.shape[0]) or not (metric.has_norm or has_formula(metric)):
        return False
    route = Route.TILES if metric.has_norm else check_input(X, metric).route
    return not why_not_shared(model.linkage, route, model.connectivity is not None)


@contextmanager
def cluster(settings: Settings, given: Any = None) -> Iterator[Any]:
    """Yield a Client for the cluster that the keys name, or else the `given` one, or None."""
    keys = settings.get("dask", {})
    # Dask prints its own errors. Through Hydra's log, it would also print every connection.
    logging.getLogger("distributed").propagate = False
    opened: AbstractContextManager[Any]
    if count := keys.get("workers"):
        count = max(len(gpus_for_workers(settings["backend"])), 1) if count == "auto" else count
        opened = local_cluster(count, settings["backend"])
    else:
        given = str(keys["address"]) if "address" in keys else given
        opened = nullcontext() if given is None else connected(given)
    with opened as client:
        yield client


@contextmanager
def equipped(model: Any, X: Any, settings: Settings, checkpoint: Path | None) -> Iterator[None]:
    """Set the model's client and checkpoint for one fit."""
    with ExitStack() as stack:
        if isinstance(model, AgglomerativeClustering):
            stack.callback(model.set_params, checkpoint=None)
            model.set_params(checkpoint=_checkpoint_for(model, X, checkpoint))
        if isinstance(model, ClientMixin):
            stack.callback(model.set_params, client=None)
            model.set_params(client=stack.enter_context(cluster(settings, model.client)))
        yield


def _checkpoint_for(model: AgglomerativeClustering, X: Any, offered: Path | None) -> Path | None:
    # The key +model.checkpoint comes first.
    if model.checkpoint:
        offered = check_path(model.checkpoint)
    elif offered and not _takes_checkpoint(model, X):
        return None
    if offered and holds_work(offered):
        warnings.warn("this job went on from a checkpoint, so its time is too short", stacklevel=1)
    return offered
