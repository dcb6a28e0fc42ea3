"""Trees on real worker processes."""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from gpuclust import ExplainableClustering, MemoryLimitError
from gpuclust.distributed import clients, runners
from tests.distributed.watching import eventually, holds_nothing
from tests.emulator.switch import STAND_IN

pytest.importorskip("distributed", reason="Dask is an extra")
da = pytest.importorskip("dask.array")
X = np.random.default_rng(0).normal(size=(4000, 4))
LAZY = da.from_array(X, (500, 4))


def tree_of(rows, method="imm", **options):
    model = ExplainableClustering(method=method, centers=X[:5], effort=0.05, **options)
    return model.fit(rows).tree_.to_json()


@pytest.fixture
def before_pass(monkeypatch):
    """Holds, by a pass's number, a function to call once its tasks are on their way."""
    events, original = {}, runners.OnCluster._next_result

    def result(self):
        events.pop(self._figures["passes"], lambda: None)()
        return original(self)

    monkeypatch.setattr(runners.OnCluster, "_next_result", result)
    yield events
    assert not events


@pytest.fixture(params=["held", "half", "read again"])
def held(request, monkeypatch):
    count = {"held": 8, "half": 4, "read again": 0}[request.param]
    monkeypatch.setattr(runners, "_n_held", lambda *_: count)


def test_the_same_trees(client, held):
    for method, objective in ("emn", "kmedians"), ("bisect", "kmeans"):
        options = {"method": method, "objective": objective, "max_depth": 2}
        assert tree_of(LAZY, client=client, **options) == tree_of(X, **options)


def test_the_default_method_and_its_own_centres(client):
    options = {"effort": 0.05, "random_state": 0}
    model = ExplainableClustering(3, client=client.scheduler.address, **options).fit(LAZY)
    assert model.tree_.to_json() == ExplainableClustering(3, **options).fit(X).tree_.to_json()


def test_a_persisted_array_uses_dasks_default_client(client, before_pass):
    before_pass[2] = lambda: None
    with client.as_current():
        assert tree_of(LAZY.persist()) == tree_of(X)


def test_a_table_in_memory(client):
    table = pd.DataFrame(
        {"x": X[:, 0] * 100, "kind": np.array(list("abcde"))[X[:, 1].argsort() % 5]}
    )
    options = {"n_clusters": 4, "method": "greedy", "random_state": 0}
    weights = (X[:, 2] > -1) * 2
    alone = ExplainableClustering(**options).fit(table, sample_weight=weights)
    model = clone(ExplainableClustering(**options, client=client)).fit(table, sample_weight=weights)
    assert model.tree_.to_json() == alone.tree_.to_json()
    assert_array_equal(model.labels_, alone.labels_, strict=True)
    assert model.client is client and pickle.loads(pickle.dumps(model)).client is None


def test_few_rows_travel(client, caplog):
    lazy = da.random.default_rng(0).normal(size=(1_000_000, 8), chunks=(125_000, 8))
    with caplog.at_level("INFO", runners.__name__):
        ExplainableClustering(method="imm", centers=np.eye(3, 8), client=client).fit(lazy)
    [figures] = [record.args for record in caplog.records if "workers did" in record.msg]
    assert 0 < figures["received"] < lazy.nbytes / 10


def test_ctrl_c_leaves_nothing_on_the_workers(client, before_pass, held):
    def interrupt():
        raise KeyboardInterrupt

    before_pass[5] = interrupt
    # The traceback keeps every frame alive, as a notebook's does.
    with pytest.raises(KeyboardInterrupt) as caught:
        tree_of(LAZY, client=client)
    eventually(lambda: holds_nothing(client))
    assert caught.traceback


def test_chunks_that_were_spilled(client, before_pass):
    def spill(dask_worker):
        for key in list(dask_worker.data):
            dask_worker.data[key] = pickle.loads(pickle.dumps(dask_worker.data[key]))

    before_pass[9] = lambda: client.run(spill)
    assert tree_of(LAZY, client=client) == tree_of(X)


def test_a_job_that_cannot_fit(client, monkeypatch):
    facts = client.scheduler_info(n_workers=-1)
    small = {name: each | {"memory_limit": 10**4} for name, each in facts["workers"].items()}
    monkeypatch.setattr(client, "scheduler_info", lambda n_workers: {"workers": small})
    with pytest.raises(
        MemoryLimitError, match=r"needs at least [\d.]+MB on each worker.* has 10KB"
    ):
        tree_of(LAZY, client=client)


def test_a_workers_error_reaches_the_client(client):
    with pytest.raises(ValueError, match="X contains NaN in row 0, column 0"):
        tree_of(LAZY * np.nan, client=client)


@pytest.mark.slow
@pytest.mark.parametrize("n_killed", [1, 2])
def test_killed_workers_cost_only_time(client, before_pass, n_killed):
    pids = list(client.run(os.getpid).values())[:n_killed]
    before_pass[9] = lambda: [os.kill(pid, signal.SIGKILL) for pid in pids]
    assert tree_of(LAZY, "shallow", client=client) == tree_of(X, "shallow")
    assert not set(pids) & set(client.run(os.getpid).values())
    client.wait_for_workers(2)


@pytest.mark.slow
def test_a_worker_that_joins_and_one_that_retires(by_commands, before_pass):
    client, add_worker = by_commands
    add_worker()
    first = list(client.nthreads())
    before_pass[4] = add_worker
    before_pass[9] = lambda: client.retire_workers(first, close_workers=True)
    assert tree_of(LAZY, "exkmc", client=client) == tree_of(X, "exkmc")


@pytest.mark.slow
def test_the_last_worker_goes(by_commands, before_pass, monkeypatch):
    client, add_worker = by_commands
    add_worker()
    [pid] = client.run(os.getpid).values()
    monkeypatch.setattr(clients, "WORKER_WAIT_SECONDS", 0)
    before_pass[3] = lambda: os.kill(pid, signal.SIGKILL)
    with pytest.raises(TimeoutError, match="has had no worker"):
        tree_of(LAZY, client=client)


@pytest.mark.emulated
def test_two_emulated_gpus(by_commands, emulation):
    client, add_worker = by_commands
    for _ in range(2):
        add_worker(PYTHONPATH=os.pathsep.join([STAND_IN, str(Path(__file__).parents[2])]))
    lazy = da.from_array(X[:400], 100)
    for method in "imm", "shallow", "bisect":
        alone = tree_of(X[:400], method, backend="cuda")
        assert tree_of(lazy, method, backend="cuda", client=client) == alone
    assert all(client.run(lambda: "gpuclust.backends.cuda.trees.bin_sums" in sys.modules).values())
