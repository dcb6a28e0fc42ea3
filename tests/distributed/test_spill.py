"""Chunks that do not fit in memory wait on disk, and a fit goes on where they cannot."""

import errno
import mmap
import shutil
import tempfile
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

from gpuclust import ExplainableClustering
from gpuclust.distributed import pieces, runners
from gpuclust.distributed.chunked import spill
from gpuclust.distributed.chunked.arrays import Chunked, Chunks, lazily, results
from gpuclust.distributed.chunked.programs import POINTS, Chunk, Step

dask = pytest.importorskip("dask", reason="Dask is an extra")
da = pytest.importorskip("dask.array")
X = np.random.default_rng(0).normal(size=(8000, 3))
N_CHUNKS = 4


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    """No chunk is held, and the temporary folder is the test's own and counts as a disk."""
    monkeypatch.setattr(pieces, "LEAST_ENTRIES", 1)
    monkeypatch.setattr(runners, "HELD_WITHOUT_CLUSTER", 0)
    monkeypatch.setattr(spill, "MOUNTS", tmp_path / "mounts")
    (own := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(own))
    return own


@pytest.fixture
def opened(monkeypatch):
    """Lists the temporary files that are made, each with its folder."""
    files, make = [], tempfile.TemporaryFile

    def noting(**options):
        files.append((make(**options), options["dir"]))
        return files[-1][0]

    monkeypatch.setattr(tempfile, "TemporaryFile", noting)
    return files


@pytest.fixture
def rows():
    """X in chunks, for steps of the test's own."""
    with runners.runner_for(None, "numpy") as runner:
        sizes = np.full(N_CHUNKS, len(X) // N_CHUNKS)
        chunks = [dask.delayed(Chunk)(*own, None, 1) for own in enumerate(np.split(X, N_CHUNKS))]
        runner.start(runners.Plan(chunks, np.ones(N_CHUNKS), "a test"))
        yield Chunked(Chunks(runner, sizes), Step(None, (), POINTS), sizes)


def reads_of_a_fit(method="imm", on_read=lambda: None):
    """Check a fit against that in memory, and count how often it reads a piece."""
    reads = []

    def read(piece):
        reads.append(on_read())
        return piece

    lazy = da.from_array(X, (len(X) // N_CHUNKS, -1)).map_blocks(read, meta=X[:0])
    options = {"method": method, "centers": X[:6], "backend": "numpy"}
    model, alone = (ExplainableClustering(**options).fit(own) for own in (lazy, X))
    assert model.tree_.to_json() == alone.tree_.to_json()
    return len(reads)


@pytest.mark.parametrize("method", ["imm", "shallow", "bisect"])
def test_each_piece_is_read_once(method, caplog):
    assert reads_of_a_fit(method) == N_CHUNKS
    assert not caplog.records


def test_a_value_in_use_is_computed_once(rows):
    calls = []
    doubled = lazily(lambda _, own: calls.append(1) or 2 * own, rows)
    assert (doubled.max(), doubled.min()) == (2 * X.max(), 2 * X.min())
    assert len(calls) == N_CHUNKS


@pytest.mark.parametrize(
    "change",
    [
        lambda own: own[::-1, 1:],
        lambda own: own.T,
        lambda own: np.asfortranarray(own + 1),
        lambda own: (own + 1)[::-2],
        lambda own: np.broadcast_to(own[0] + 1, own.shape),
        lambda own: own > 0,
        lambda own: own.astype(object),
    ],
)
def test_arrays_of_any_layout_come_back(change, rows):
    changed = lazily(lambda _, own: change(own), rows)
    for _ in range(3):
        found = results(lambda _, own: own, changed)
        for own, piece in zip(found, np.split(X, N_CHUNKS), strict=True):
            assert_array_equal(own, change(piece), strict=True)


def test_freed_room_is_reused_and_spares_earlier_results(rows, opened):
    found = []
    for turn in range(20):
        shifted = rows + turn
        shifted.max()
        found.append(list(results(lambda _, own: own, shifted)))
    assert_array_equal([np.vstack(own) for own in found], [X + turn for turn in range(20)])
    assert opened[0][0].seek(0, 2) < 6 * X.nbytes


def test_many_values_in_use_do_not_each_keep_a_file_open(rows):
    values = [rows + turn for turn in range(50)]
    assert [own.max() for own in values] == [X.max() + turn for turn in range(50)]
    before = psutil.Process().num_fds()
    assert max(results(lambda *_: psutil.Process().num_fds(), values[0])) < before + 5


def test_nothing_is_left_after_a_fit(folder, opened):
    seen = []
    reads_of_a_fit(on_read=lambda: seen.extend(folder.iterdir()))
    assert not seen
    assert [file.closed for file, _ in opened] == [True]


def test_nothing_is_left_after_ctrl_c(opened):
    def interrupt():
        if opened:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reads_of_a_fit(on_read=interrupt)
    assert [file.closed for file, _ in opened] == [True]


@pytest.mark.parametrize("n_writes", [0, 2, 12, 25])
def test_a_disk_that_fills_up(n_writes, monkeypatch, caplog):
    free = iter([10**9] * (1 + n_writes))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free, 10**8)))
    assert reads_of_a_fit() > N_CHUNKS
    assert caplog.text.count("too little space") == 1


def test_a_file_system_that_cannot_map(monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError(errno.ENODEV, "no mapping here")

    monkeypatch.setattr(mmap, "mmap", refuse)
    assert reads_of_a_fit() > N_CHUNKS
    assert caplog.text.count("no mapping here") == 1


def test_a_folder_that_is_gone(folder, caplog):
    folder.rmdir()
    assert reads_of_a_fit() > N_CHUNKS
    assert "TMPDIR" in caplog.text


def test_a_folder_in_memory_is_not_used(folder, tmp_path, monkeypatch, opened, caplog):
    spill.MOUNTS.write_text(f"disk / ext4 rw 0 0\ntmpfs {folder.resolve()} tmpfs rw 0 0\n")
    monkeypatch.setattr(spill, "LARGE_TEMPORARY_FOLDER", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(folder))
    assert reads_of_a_fit() > N_CHUNKS
    assert "is in memory" in caplog.text
    monkeypatch.delenv("TMPDIR")
    assert reads_of_a_fit() == N_CHUNKS
    assert [place for _, place in opened] == [str(tmp_path)]
