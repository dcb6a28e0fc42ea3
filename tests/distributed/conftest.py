import os
import subprocess
import sys

import numpy as np
import pytest

from gpuclust.backends import sizes
from gpuclust.distributed import clients
from gpuclust.hierarchical.clusters import blocks, members, shared
from tests.distributed.watching import eventually, holds_nothing


@pytest.fixture(autouse=True)
def _every_search_is_shared(monkeypatch):
    monkeypatch.setattr(sizes, "SMALL_ROWS", 0)
    monkeypatch.setattr(shared, "LEAST_SHARED_WORK", 0)


@pytest.fixture
def no_matrix(monkeypatch):
    """Keeps the searches of members going to the end, where small input would soon leave them."""
    for module in blocks, members:
        monkeypatch.setattr(module, "MATRIX_ENTRY_COST", np.inf)


@pytest.fixture(scope="module")
def pair():
    with clients.local_cluster(2, "numpy") as client:
        yield client


@pytest.fixture
def client(pair):
    pair.wait_for_workers(2)
    yield pair
    eventually(lambda: holds_nothing(pair))


@pytest.fixture
def by_commands(tmp_path):
    """Starts a scheduler by Dask's own command. Gives its client, and a way to add a worker."""
    import distributed

    started, file = [], tmp_path / "scheduler.json"

    def start(*arguments, **variables):
        private = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *private, "--scheduler-file", file]
        started.append(subprocess.Popen(command, env=os.environ | variables, cwd=tmp_path))

    def add_worker(**variables):
        count = len(client.nthreads())
        start("worker", "--nthreads", "1", "--no-nanny", **variables)
        client.wait_for_workers(count + 1, timeout=120)

    try:
        start("scheduler", "--port", "0")
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        with distributed.Client(scheduler_file=str(file), set_as_default=False) as client:
            yield client, add_worker
    finally:
        for process in started:
            process.kill()
            process.wait()
