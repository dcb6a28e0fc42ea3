"""Compiled loops on disk. Each process here compiles a tiny loop of its own, not the product's."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpuclust.backends.jit import compiled, loop_cache
from gpuclust.backends.jit.loop_cache import CacheWarning, LoopCache, cache_folders

SOURCE = '''
from gpuclust.backends.jit import compiled, inlined

FACTOR = 2


@inlined
def scaled(value):
    """A docstring."""
    return FACTOR * value  # a comment


@compiled
def total(values):
    return scaled(values[0]) + scaled(values[1])
'''


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Defines the loop anew, as another process would. Gives its answer, and if it was cached."""
    monkeypatch.setattr(loop_cache, "cache_folders", lambda: [tmp_path / "cache"])
    monkeypatch.setattr(LoopCache, "has_warned", False)

    def run(source=SOURCE, file="loops.py", dtype=float, module="gpuclust"):
        names = {"__name__": module}
        exec(compile(source, file, "exec"), names)
        return names["total"](np.array([1, 2], dtype)), bool(names["total"].stats.cache_hits)

    return run


def test_only_the_code_decides_what_is_reused(load):
    assert load() == (6, False)
    assert load(file="installed/elsewhere.py") == (6, True)
    assert load("\n\n" + SOURCE.replace("comment", "remark").replace("A doc", "One doc")) == (
        6,
        True,
    )
    assert load(SOURCE.replace("FACTOR = 2", "FACTOR = 3")) == (9, False)
    assert load(SOURCE.replace("FACTOR * value", "FACTOR + value")) == (7, False)
    assert load(dtype=np.int8) == (6, False)
    assert load() == (6, True)


def test_a_loop_that_an_upgrade_moved_is_compiled_again(load, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setitem(sys.modules, "gpuclust.earlier", sys.modules["gpuclust"])
        assert load(module="gpuclust.earlier") == (6, False)
    assert load() == (6, False)


def test_a_file_cut_short_is_compiled_again(load, tmp_path):
    load()
    (file,) = tmp_path.glob("cache/*")
    file.write_bytes(file.read_bytes()[:-100])
    assert [load(), load()] == [(6, False), (6, True)]


def test_a_folder_that_cannot_be_made_is_mentioned_once(load, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.warns(CacheWarning, match="set NUMBA_CACHE_DIR") as said:
        assert [load(), load(dtype=int)] == [(6, False)] * 2
    assert len(said) == 1


def test_a_full_disk_leaves_no_part_of_a_file(load, tmp_path, monkeypatch):
    def fill(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fill)
    with pytest.warns(CacheWarning, match="No space left"):
        assert load() == (6, False)
    assert not list(tmp_path.glob("cache/*"))


def test_a_user_with_no_home(monkeypatch):
    def no_home():
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.setattr("numba.core.config.CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert cache_folders()[0] == Path.home() / ".cache" / "gpuclust"
    monkeypatch.setattr(Path, "home", no_home)
    assert [folder.name for folder in cache_folders()] == ["__pycache__"]


@pytest.mark.slow
def test_processes_that_compile_two_dtypes_at_once(tmp_path):
    check = "\nimport numpy, sys\nfor t in sys.argv[1:]: assert total(numpy.array([1, 2], t)) == 6"

    def start(*dtypes, also=""):
        command = sys.executable, "-c", SOURCE + check + also, *dtypes
        return subprocess.Popen(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})

    assert [each.wait() for each in (start("f4", "i2"), start("i2", "f4"))] == [0, 0]
    assert len(list(tmp_path.glob("gpuclust/*"))) == 2
    assert start("f4", "i2", also="\nassert not total.stats.cache_misses").wait() == 0


@pytest.mark.usefixtures("load")
def test_the_intrinsics_agree_with_python():
    def loop(a, b):
        table = np.full((2, 3), max(a, b, 0.5), np.float64)
        table[0, :2] = np.zeros(2, np.int8)[1] + np.ones((1, 1), np.float32)[0, 0]
        table[1, 0], table[1, 1] = min(a, b), int(a) + np.full(3, b, np.int32)[2]
        return table

    fast = compiled(loop)
    for arguments in [(-2.75, 3), (0.25, -1), (7.5, 2)]:
        np.testing.assert_array_equal(fast(*arguments), loop(*arguments))
