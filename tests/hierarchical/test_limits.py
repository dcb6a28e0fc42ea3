"""Memory limits, thread counts, progress and interruption."""

import os
import re
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from gpuclust import MemoryLimitError, linkage, progress, show_progress
from gpuclust.backends import get_backend, threads
from gpuclust.backends.layout import Link, Measure, Members, Norm
from gpuclust.backends.memory import parse_size
from gpuclust.data import blobs
from gpuclust.hierarchical.clusters import members
from tests.hierarchical.test_linkage import METHODS, SHAPES
from tests.oracles import assert_same_tree

pytestmark = pytest.mark.engines


def least_limit(y, *arguments, **options):
    with pytest.raises(MemoryLimitError, match="memory_limit is 1KB") as refusal:
        linkage(y, *arguments, memory_limit=1000, **options)
    return re.search(r"needs at least (\S+),", str(refusal.value))[1]


@pytest.mark.parametrize("method", ["average", "complete", "weighted"])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_the_tree_does_not_depend_on_when_the_matrix_is_built(backend, monkeypatch, method, metric):
    X = blobs(701, 13, 3)
    expected = hierarchy.linkage(X, method, metric)
    for entry_cost in (0, 50, np.inf):
        monkeypatch.setattr(members, "MATRIX_ENTRY_COST", entry_cost)
        assert_same_tree(linkage(X, method, metric, backend=backend), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("n", "d", "dtype"), [(9000, 2, "f8"), (3000, 200, "f8"), (6000, 16, "f4")]
)
def test_the_least_limit_named_is_kept(method, n, d, dtype):
    X = blobs(n, d).astype(dtype)
    limit, unlimited = least_limit(X, method), linkage(X, method)
    tracemalloc.start()
    Z = linkage(X, method, memory_limit=limit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= parse_size(limit) < 8 * n * n
    if dtype == "f8":
        assert_same_tree(Z, unlimited)


def test_jobs_that_need_a_matrix_are_refused_with_its_size():
    X = blobs(2000, 2)
    assert parse_size(least_limit(pdist(X), "average")) > 8 * 2000**2
    assert parse_size(least_limit(X, optimal_ordering=True)) > 8 * 2000**2


def test_a_job_too_large_for_the_device_is_refused(emulation):
    emulation.memory = 10**6
    with pytest.raises(MemoryLimitError, match="is free on CUDA emulator"):
        linkage(blobs(2000, 2), backend="cuda", memory_limit="1GB")
    assert emulation.counts["launches"] <= 1  # the probe of the device


@pytest.mark.parametrize("method", METHODS)
def test_ties_fall_the_same_way_on_any_number_of_threads(use_threads, random, method):
    X = SHAPES["binary"](random, 3000)
    expected = linkage(X, method)
    for count in (1, 5):
        use_threads(count)
        np.testing.assert_array_equal(linkage(X, method), expected)


def test_an_interrupt_drops_the_remaining_tasks():
    started = []

    def interrupted(start, stop):
        started.append(start)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.in_parallel(interrupted, 10**4, 10**12)
    assert len(started) <= threads.thread_count()


def test_ctrl_c_stops_a_single_long_task():
    """Two clusters of a million points would take many minutes."""
    n, host = 2_000_000, get_backend("numpy")
    members = Members(np.arange(n, dtype=np.int32), np.int32([0, 9, 18, n // 2, n]), np.ones(n))
    measure, points = Measure(Norm.CITYBLOCK, link=Link.MAX), np.ones((n, 4))
    host.group_distances(points, members, np.int32([0]), np.int32([1]), measure)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        host.group_distances(points, members, np.int32([2]), np.int32([3]), measure)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("wanted", [True, False])
def test_progress(monkeypatch, capsys, wanted):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with show_progress(wanted):
        linkage(blobs(500, 2), "ward")
    assert ("ward linkage" in capsys.readouterr().err) == wanted
