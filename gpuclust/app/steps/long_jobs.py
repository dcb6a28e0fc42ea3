"""Open the cluster that the keys name, and choose a linkage's checkpoint."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from gpuclust import AgglomerativeClustering
from gpuclust.app.config import AUTO, Config
from gpuclust.backends import get_backend
from gpuclust.distances.input import Route, check_input
from gpuclust.distances.metric import check_metric
from gpuclust.distances.row_sets import has_formula
from gpuclust.distributed.clients import connected, gpus_for_workers, local_cluster
from gpuclust.hierarchical.checkpoint_file import check_path, holds_work
from gpuclust.hierarchical.methods import why_not_shared


def _takes_checkpoint(model: AgglomerativeClustering, X: Any) -> bool:
    metric = check_metric(model.metric, model.p, model.metric_params)
    is_done_at_once = get_backend("numpy", n_rows=X.shape[0]).prefers_matrix
    if is_done_at_once or not (metric.has_norm or has_formula(metric)):
        return False
    route = Route.TILES if metric.has_norm else check_input(X, metric).route
    return not why_not_shared(model.linkage, route, model.connectivity is not None)


@contextmanager
def cluster(config: Config, given: Any = None) -> Iterator[Any]:
    """Yield a Client for the cluster that the keys name, or else the `given` one, or None."""
    # Dask prints its own errors. Through Hydra's log, it would also print every connection.
    logging.getLogger("distributed").propagate = False
    opened: AbstractContextManager[Any]
    if count := config.dask.workers:
        count = max(len(gpus_for_workers(config.backend)), 1) if count == AUTO else count
        opened = local_cluster(int(count), config.backend)
    else:
        given = given if config.dask.address is None else config.dask.address
        opened = nullcontext() if given is None else connected(given)
    with opened as client:
        yield client


def checkpoint_for(model: AgglomerativeClustering, X: Any, offered: Path | None) -> Path | None:
    # The key +model.checkpoint comes first.
    if model.checkpoint:
        offered = check_path(model.checkpoint)
    elif offered and not _takes_checkpoint(model, X):
        return None
    if offered and holds_work(offered):
        warnings.warn("this job went on from a checkpoint, so its time is too short", stacklevel=1)
    return offered
