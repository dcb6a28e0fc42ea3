import pytest

from gpuclust.backends.memory import format_size, host_memory, parse_size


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
    ("groups", "folder", "limit", "used"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_parent_cgroups_limit_counts(tmp_path, groups, folder, limit, used):
    files = {
        "proc/self/cgroup": groups,
        f"sys/fs/cgroup/{folder}/step/{limit}": "max",
        f"sys/fs/cgroup/{folder}/{limit}": "5000000",
        f"sys/fs/cgroup/{folder}/memory.stat": f"file 7\n{used} 1000000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert host_memory(tmp_path) == (5_000_000, 4_000_000)
