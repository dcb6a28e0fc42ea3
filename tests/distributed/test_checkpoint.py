import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust import AgglomerativeClustering, choose_k, linkage
from gpuclust.hierarchical import checkpoint
from scripts.bench.products import embedding_like
from tests.distributed.cases import CASES

X = embedding_like(1500, 40)


class Cut(Exception):
    pass


@pytest.fixture
def saves(monkeypatch):
    """Counts the searches that are computed and saved, and cuts the run off after `most`."""
    state, original = {"count": 0, "most": np.inf}, checkpoint._write

    def write(path, mode, content):
        original(path, mode, content)
        state["count"] += mode == "ab"
        if mode == "ab" and state["count"] >= state["most"]:
            raise Cut

    monkeypatch.setattr(checkpoint, "_write", write)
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


def test_choosing_k_does_not_use_it(tmp_path):
    choose_k(AgglomerativeClustering(checkpoint=tmp_path / "saved"), X[:300], [2, 3])
    assert not list(tmp_path.iterdir())


KILLED = """
import os, sys, numpy, gpuclust
from gpuclust.hierarchical import checkpoint, clusters
clusters.shared.LEAST_SHARED_WORK = checkpoint.LEAST_SECONDS = 0
checkpoint.MOST_BYTES_PER_SECOND, calls = numpy.inf, []
os.fsync = lambda _: calls.append(1) or len(calls) < 4 or os.kill(os.getpid(), 9)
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
