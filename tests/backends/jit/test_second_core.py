"""A first call's second process: when it starts, what it compiles, and that it ends."""

import os
import subprocess
import sys
import time

import numba
import pytest

from gpuclust.backends.jit import compiled, second_core

WAITING = "import os, sys, time; os.mkdir(f'{sys.argv[1]}/{os.getpid()}.pid'); time.sleep(600)"


def double(value):
    return 2 * value


@pytest.fixture
def ahead(tmp_path, monkeypatch):
    monkeypatch.setattr(second_core, "is_worthwhile", lambda: True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "waiting.py").write_text(WAITING)
    return lambda: second_core.compiling_ahead("waiting", str(tmp_path))


def test_it_starts_with_the_first_compiling_and_ends_with_the_block(ahead, tmp_path):
    with pytest.raises(KeyboardInterrupt), ahead():
        assert compiled(double)(2) == 4
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob("*.pid")) and time.monotonic() < deadline:
            time.sleep(0.05)
        raise KeyboardInterrupt
    (mark,) = tmp_path.glob("*.pid")
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.stem), 0)


def test_cached_loops_and_other_libraries_start_nothing(ahead, monkeypatch):
    compiled(double)(2)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("it started"))
    with ahead():
        assert compiled(double)(3) == numba.njit(double)(3) == 6


def test_a_process_that_cannot_start_costs_only_time(ahead, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with ahead():
        assert compiled(double)(2) == 4


@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("average", "minkowski")])
def test_the_rehearsal_merges_without_searching_points(method, metric, monkeypatch):
    from gpuclust.backends import sizes
    from gpuclust.backends.cpu.backend import NumpyBackend
    from gpuclust.hierarchical.rehearsal import rehearse

    merged, merge_matrix = [], NumpyBackend.merge_matrix
    monkeypatch.setattr(sizes, "SMALL_ROWS", sizes.SMALL_ROWS)
    monkeypatch.setattr(NumpyBackend, "nearest_clusters", lambda *_: pytest.fail("it searched"))
    monkeypatch.setattr(NumpyBackend, "merge_matrix", lambda _, *a: merged.append(merge_matrix(*a)))
    rehearse(method, metric, "float64")
    assert merged
