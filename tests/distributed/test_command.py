from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust.distributed import clients, replicas
from gpuclust.hierarchical import checkpoint

pytest.importorskip("distributed", reason="Dask is an extra")
KEYS = "data=blobs", "data.n=2500", "model=ward", "explain.enabled=false"


@pytest.mark.slow
def test_a_local_cluster_and_an_address(run, result, monkeypatch):
    counts, original = [], replicas.Replicas.share

    def share(*arguments):
        counts.append(len(parts := original(*arguments)))
        return parts

    monkeypatch.setattr(replicas.Replicas, "share", share)
    run(*KEYS, out="alone")
    assert "tcp://" not in run(*KEYS, "dask.workers=2", out="local")
    assert set(counts) == {2}
    with clients.local_cluster(1, "numpy") as client:
        run(*KEYS, f"dask.address={client.scheduler.address}", out="given")
    assert counts[-1] == 1
    for folder in "local", "given":
        assert_array_equal(np.load(f"{folder}/linkage.npy"), np.load("alone/linkage.npy"))
        assert result(folder)["fingerprint"] == result("alone")["fingerprint"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["+experiment=large_k", "dask.workers=2"], "dask.address are for gpuclust's own"),
        (["model=ward", "dask.workers=0"], "dask.workers must be"),
        (["model=ward", "dask.workers=2", "dask.address=x"], "or dask.workers for a new one"),
        (["model=ward", "dask.address="], "address looks like tcp://"),
        (["model=ward", "dask=2"], "dask must be a group of keys"),
    ],
)
def test_bad_keys(run, keys, message):
    with pytest.raises(SystemExit, match=message):
        run(*keys)


@pytest.mark.slow
def test_a_wait_for_workers_is_announced_once(monkeypatch, capsys):
    monkeypatch.setattr(clients, "QUIET_SECONDS", 0)
    with clients.local_cluster(1, "numpy") as client:
        clients.wait_for_workers(client)
        assert capsys.readouterr().err == ""
        client.retire_workers(list(client.nthreads()), close_workers=True)
        monkeypatch.setattr(clients, "WORKER_WAIT_SECONDS", 1)
        with pytest.raises(TimeoutError):
            clients.wait_for_workers(client)
    assert capsys.readouterr().err.count("has no running worker; waiting up to 1 s") == 1


def test_a_checkpoint_of_ones_own(run):
    run(*KEYS, "+model.checkpoint=mine")
    assert Path("mine").stat().st_size > np.load("out/linkage.npy").nbytes


def test_a_sweeps_job_goes_on(run, worked, result, monkeypatch):
    monkeypatch.setattr(checkpoint, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "MOST_BYTES_PER_SECOND", np.inf)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(checkpoint.Checkpoint, "finish", lambda *_: 1 / 0)
        run("-m", *KEYS)
    [saved] = Path("out").rglob("*.checkpoint")
    monkeypatch.setattr(checkpoint.CheckpointFile, "add", lambda *_: pytest.fail("searched again"))
    run("-m", *KEYS)
    assert "went on from a checkpoint" in result("out/0")["warnings"][0]
    assert not saved.exists()
    run(*KEYS, out="alone")
    assert_array_equal(np.load("out/0/linkage.npy"), np.load("alone/linkage.npy"))
