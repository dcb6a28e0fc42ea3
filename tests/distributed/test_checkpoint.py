import errno
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from gpuclust import AgglomerativeClustering, choose_k, linkage
from gpuclust.backends.tiled.parts import Found
from gpuclust.hierarchical import checkpoint, checkpoint_file
from gpuclust.hierarchical.checkpoint_file import CheckpointFile
from scripts.bench.products import embedding_like
from tests.distributed.cases import CASES

X = embedding_like(1500, 40)


class Cut(Exception):
    pass


@pytest.fixture
def saves(monkeypatch):
    """Counts the searches that are computed and saved, and cuts the run off after `most`."""
    state, original = {"count": 0, "most": np.inf}, CheckpointFile.add

    def add(file, key, arrays):
        original(file, key, arrays)
        state["count"] += isinstance(arrays, Found)
        if state["count"] >= state["most"]:
            raise Cut

    monkeypatch.setattr(CheckpointFile, "add", add)
    monkeypatch.setattr(checkpoint, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "MOST_BYTES_PER_SECOND", np.inf)
    return state


def cut_off(saves, most, *arguments, **options):
    saves.update(count=0, most=most)
    with pytest.raises(Cut):
        linkage(*arguments, **options)
    saves.update(count=0, most=np.inf)


@pytest.mark.parametrize("part_work", [checkpoint.PART_WORK, 2**18])
@pytest.mark.parametrize(("points", "method", "metric"), CASES[::2])
def test_it_goes_on_to_the_same_tree(
    saves, tmp_path, monkeypatch, random, no_matrix, points, method, metric, part_work
):
    monkeypatch.setattr(checkpoint, "PART_WORK", part_work)
    given = points(random, 800), method, metric
    linkage(*given, checkpoint=tmp_path / "whole")
    n_searches = saves["count"]
    cut_off(saves, done := (n_searches + 1) // 2, *given, checkpoint=tmp_path / "cut")
    monkeypatch.setattr(checkpoint, "thread_count", lambda: 7)  # as on another kind of node
    assert_array_equal(linkage(*given, checkpoint=tmp_path / "cut"), linkage(*given))
    assert saves["count"] == n_searches - done


@pytest.mark.parametrize("harm", ["short", "changed"])
def test_a_torn_record_is_computed_again(saves, tmp_path, harm):
    linkage(X, "ward", checkpoint=tmp_path / "whole")
    n_searches, file = saves["count"], tmp_path / "cut"
    cut_off(saves, 2, X, "ward", checkpoint=file)
    file.write_bytes(file.read_bytes()[:-500] + (bytes(500) if harm == "changed" else b""))
    assert_array_equal(linkage(X, "ward", checkpoint=file), linkage(X, "ward"))
    assert saves["count"] == n_searches - 1


def test_a_finished_one_holds_just_the_tree(saves, tmp_path):
    file = tmp_path / "new folder" / "saved"
    Z = AgglomerativeClustering(checkpoint=file).fit(X).linkage_
    saves["count"] = 0
    assert_array_equal(linkage(X, "ward", checkpoint=str(file)), Z)
    assert saves["count"] == 0
    assert file.stat().st_size < Z.nbytes + 1000
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    "change",
    [
        {"y": np.vstack([X[:-1], X[:1]])},
        {"method": "complete"},
        {"metric": "minkowski", "p": 3},
        {"metric_params": {"V": np.full(40, 2.0)}},
        {"sample_weight": np.arange(1, len(X) + 1)},
    ],
)
def test_other_input_is_refused(saves, tmp_path, change):
    given = {"y": X, "method": "average", "checkpoint": tmp_path / "saved"}
    given |= {"metric": "seuclidean"} if "metric_params" in change else {}
    cut_off(saves, 1, **given)
    before = given["checkpoint"].read_bytes()
    with pytest.raises(ValueError, match="checkpoint of other points"):
        linkage(**given | change)
    assert given["checkpoint"].read_bytes() == before


def test_another_file_is_left_alone(tmp_path):
    (file := tmp_path / "points.csv").write_text("1,2\n")
    with pytest.raises(ValueError, match="is not a checkpoint"):
        linkage(X, checkpoint=file)
    assert file.read_text() == "1,2\n"


@pytest.mark.parametrize("given", [True, "", "new/", "pipe"])
def test_what_is_not_a_file(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    with pytest.raises((TypeError, ValueError), match="checkpoint must"):
        linkage(X, checkpoint=given)
    assert [each.is_fifo() for each in tmp_path.iterdir()] == [True]


def test_a_link_stays_a_link(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "scratch")
    linkage(X, checkpoint=link)
    assert link.is_symlink()
    assert checkpoint_file.holds_work(tmp_path / "scratch")


def test_a_full_disk_costs_only_a_warning(saves, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.warns(UserWarning, match="cannot save to .*saved: No space"):
        Z = linkage(X, "ward", checkpoint=tmp_path / "saved")
    assert_array_equal(Z, linkage(X, "ward"))
    assert not list(tmp_path.iterdir())


def test_one_run_at_a_time(tmp_path):
    held = CheckpointFile(tmp_path / "saved", bytes(32))
    with pytest.raises(ValueError, match="another run is using"):
        linkage(X, checkpoint=tmp_path / "saved")
    assert (tmp_path / "saved").exists()
    held.close()


def test_a_refused_job_leaves_no_file(tmp_path):
    with pytest.raises(MemoryError):
        linkage(X, checkpoint=tmp_path / "saved", memory_limit="1kB")
    assert not list(tmp_path.iterdir())


def test_sparse_indices_of_another_width(tmp_path):
    rows = scipy.sparse.csr_array(X[:200])
    Z = linkage(rows, checkpoint=tmp_path / "saved")
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    assert_array_equal(linkage(rows, checkpoint=tmp_path / "saved"), Z)


def test_choosing_k_does_not_use_it(tmp_path):
    choose_k(AgglomerativeClustering(checkpoint=tmp_path / "saved"), X[:300], [2, 3])
    assert not list(tmp_path.iterdir())


KILLED = """
import os, sys, numpy, gpuclust
from gpuclust.hierarchical import checkpoint, clusters
clusters.shared.LEAST_SHARED_WORK = checkpoint.LEAST_SECONDS = 0
checkpoint.MOST_BYTES_PER_SECOND, calls = numpy.inf, []
def add(*given, original=checkpoint.CheckpointFile.add):
    calls.append(original(*given))
    if len(calls) == 3:
        os.kill(os.getpid(), 9)
checkpoint.CheckpointFile.add = add
gpuclust.linkage(numpy.load("X.npy"), "ward", checkpoint="cut")
"""


@pytest.mark.slow
def test_after_kill_9(saves, tmp_path):
    np.save(tmp_path / "X.npy", points := embedding_like(4000, 40))
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path).returncode == -9
    Z = linkage(points, "ward", checkpoint=tmp_path / "whole")
    n_searches, saves["count"] = saves["count"], 0
    assert_array_equal(linkage(points, "ward", checkpoint=tmp_path / "cut"), Z)
    assert saves["count"] == n_searches - 3
