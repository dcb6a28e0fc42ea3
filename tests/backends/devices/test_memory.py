import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuclust import linkage
from gpuclust.backends import memory
from gpuclust.backends.memory import format_size, host_memory, parse_size

MEMINFO = "MemTotal:  8000000 kB\nMemFree:  1000 kB\nMemAvailable:  6000000 kB\n"
# 50 MB of private memory, 800 MB of shared memory and 100 MB of cached files.
STAT_V2 = "anon 50000000\nfile 900000000\nshmem 800000000\nanon_thp 2097152\nshmem_thp 2097152\n"
STAT_V1 = (
    "cache 7\nrss 7\nshmem 7\ntotal_cache 900000000\ntotal_rss 50000000\n"
    "total_rss_huge 2097152\ntotal_shmem 800000000\n"
)
V2 = "memory.max", "max", STAT_V2
V1 = "memory.limit_in_bytes", "9223372036854771712", STAT_V1


def make_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("size", "expected"),
    [("2GB", 2e9), ("1.5 gb", 1.5e9), ("512MiB", 2**29), ("3g", 3e9), ("1e6", 1e6), (1e6, 1e6)],
)
def test_sizes(size, expected):
    assert parse_size(size) == expected


@pytest.mark.parametrize("size", ["", "lots", "2 PB?", "1,5GB", -1, 0, float("nan"), True, [1]])
def test_bad_sizes(size):
    with pytest.raises(ValueError, match="memory_limit"):
        parse_size(size)


@pytest.mark.parametrize("size", [1, 999, 1001, 999_999, 12_345_678, 10**16 + 1])
def test_a_quoted_size_is_enough(size):
    assert size <= parse_size(format_size(size)) <= 1.1 * size + 100


@pytest.mark.parametrize(
    ("groups", "mount", "version"),
    [
        ("0::/job/step", "", V2),
        ("4:memory:/job/step\n0::/", "memory", V1),
        ("5:cpu:/\n4:cpuset,memory:/job/step", "cpuset,memory", V1),
        ("4:cpuset,memory:/job/step", "memory", V1),
    ],
    ids=["v2", "v1", "v1 with cpuset", "v1 with cpuset, by its link"],
)
def test_a_parent_cgroups_limit_and_shared_memory_count(tmp_path, groups, mount, version):
    limit, unlimited, stat = version
    make_files(tmp_path, {"proc/meminfo": MEMINFO, "proc/self/cgroup": groups})
    files = {f"step/{limit}": unlimited, limit: "1000000000\n", "memory.stat": stat}
    make_files(tmp_path / "sys/fs/cgroup" / mount / "job", files)
    assert host_memory(tmp_path) == (1_000_000_000, 150_000_000)


def test_linux_needs_no_psutil(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    make_files(tmp_path, {"proc/meminfo": MEMINFO})
    assert host_memory(tmp_path) == (8_192_000_000, 6_144_000_000)


def test_psutil_and_linux_agree(tmp_path):
    pytest.importorskip("psutil")
    make_files(tmp_path / "linux", {"proc/meminfo": Path("/proc/meminfo").read_text()})
    assert host_memory(tmp_path / "other")[0] == host_memory(tmp_path / "linux")[0]


def test_a_fit_without_sysconf_or_proc(monkeypatch):
    machine = SimpleNamespace(total=10**9, available=10**9)
    monkeypatch.setitem(sys.modules, "psutil", SimpleNamespace(virtual_memory=lambda: machine))
    monkeypatch.delattr(os, "sysconf")
    is_file = Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda path: "proc" not in path.parts and is_file(path))
    points = [[0.0], [1.0], [3.0]]
    assert list(linkage(points, "ward")[:, 2]) == pytest.approx([1, (25 / 3) ** 0.5])
    machine.available = 10**6
    with pytest.raises(memory.MemoryLimitError, match="is free"):
        linkage(points * 500, "ward")
