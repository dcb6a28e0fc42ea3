"""Reach a Dask cluster, or start one on this machine."""

import importlib.util
import logging
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpuclust.backends import BackendUnavailableError, device_index, gpus_to_choose_from
from gpuclust.backends.threads import thread_count

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 600  # for a first worker, or a new one; a batch queue can take minutes
QUIET_SECONDS = 2  # A longer wait is announced.
POLL_SECONDS = 0.2


def import_extra(module: str, asker: str) -> Any:
    """Import a module of the dask extra."""
    if importlib.util.find_spec(package := module.partition(".")[0]) is None:
        raise BackendUnavailableError(
            f"{asker} needs the package {package}; install gpuclust with its dask extra, "
            'as in pip install "/path/to/gpuclust[dask]"'
        )
    return importlib.import_module(module)


def _distributed() -> Any:
    return import_extra("distributed", "a cluster")


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """Yield the user's Client, or one of our own for the address of a scheduler."""
    distributed = _distributed()
    if isinstance(client, distributed.Client):
        if client.status != "running":
            raise ValueError(f"this Dask client is {client.status}")
        yield client
    elif isinstance(client, str):
        if not re.fullmatch(r".+:\d+/?", client):
            raise ValueError(f"a scheduler's address looks like tcp://node1:8786; got {client!r}")
        try:
            own = distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError as error:
            raise ConnectionError(f"no Dask scheduler answers at {client}") from error
        with own:
            yield own
    else:
        raise TypeError(
            "client must be a distributed.Client or a scheduler's address; "
            f"got {type(client).__name__}"
        )


def default_client() -> Any:
    """Return the Client on which Dask would compute a collection, if there is one."""
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler

    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, _distributed().Client) else None


def running_workers(client: Any) -> dict[str, Any]:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return {worker: facts for worker, facts in workers.items() if facts["status"] == "running"}


def wait_for_workers(client: Any) -> dict[str, Any]:
    """Return the running workers, once there is one."""
    started, is_announced = time.monotonic(), False
    while not (workers := running_workers(client)):
        if (waited := time.monotonic() - started) > WORKER_WAIT_SECONDS:
            raise TimeoutError(f"the cluster has had no worker for {WORKER_WAIT_SECONDS} s")
        if waited >= QUIET_SECONDS and not is_announced:
            is_announced = True
            # This is no warning, since it says nothing of the result and must show every time.
            print(
                f"the Dask cluster at {client.scheduler.address} has no running worker; "
                f"waiting up to {WORKER_WAIT_SECONDS} s for one to join",
                file=sys.stderr,
                flush=True,
            )
        time.sleep(POLL_SECONDS)
    return workers


def gpus_for_workers(backend: str) -> list[str]:
    """Return the GPUs that this backend may use, as a new process must be told them."""
    index = device_index(backend)
    indices = range(gpus_to_choose_from(backend)) if index is None else [index]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [visible.split(",")[index] if visible else str(index) for index in indices]


@contextmanager
def local_cluster(n_workers: int, backend: str) -> Iterator[Any]:
    """Start worker processes, which share the cores and take the GPUs in turn. Yield a Client."""
    distributed, gpus = _distributed(), gpus_for_workers(backend)
    # Dask serves a few pages even with no dashboard, and by default to the whole network.
    private = {"host": LOOPBACK, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}

    def worker(number: int) -> dict[str, Any]:
        env = {"CUDA_VISIBLE_DEVICES": gpus[number % len(gpus)]} if gpus else {}
        threads = max(thread_count() // n_workers, 1)
        # A task's error is raised on the client, so the worker need not print it too.
        options = {"nthreads": threads, "env": env, "silence_logs": logging.CRITICAL}
        return {"cls": distributed.Nanny, "options": private | options}

    scheduler = {"cls": distributed.Scheduler, "options": private | {"port": 0}}
    workers = {number: worker(number) for number in range(n_workers)}
    # Dask would otherwise give up on a worker whose new process is slow to start.
    patience = {"distributed.deploy.lost-worker-timeout": WORKER_WAIT_SECONDS}
    with (
        import_extra("dask", "a cluster").config.set(patience),
        distributed.SpecCluster(workers, scheduler, silence_logs=logging.ERROR) as cluster,
        distributed.Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        yield client
