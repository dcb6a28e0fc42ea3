"""Find the rows that repeat an earlier one."""

from collections.abc import Iterable

import numpy as np

from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Compressed
from gpuclust.backends.sizes import is_small
from gpuclust.backends.threads import in_parallel

_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # times 2^64; multiplying by it spreads the bits of a hash


def first_duplicate_index(points: np.ndarray) -> np.ndarray:
    if is_small(len(points)):
        return _first_of_each(row.tobytes() for row in points)
    bits = points.view(f"u{points.itemsize}")
    hashes = np.empty(len(points), np.uint64)
    in_parallel(_hash_rows, len(points), 8 * points.shape[1], bits, hashes)
    return _first_duplicate_index(bits, hashes)


def first_sparse_copies(rows: Compressed) -> np.ndarray:
    spans = map(slice, rows.offsets[:-1].tolist(), rows.offsets[1:].tolist())
    return _first_of_each(rows.indices[at].tobytes() + rows.values[at].tobytes() for at in spans)


def _first_of_each(keys: Iterable[bytes]) -> np.ndarray:
    firsts: dict[bytes, int] = {}
    return np.fromiter((firsts.setdefault(key, row) for row, key in enumerate(keys)), np.int32)


@compiled
def _hash_rows(start: int, stop: int, bits: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(start, stop):
        total = np.uint64(0)
        for word in bits[row]:
            total = (total ^ word) * np.uint64(_GOLDEN_RATIO)
            total ^= total >> np.uint64(32)
        hashes[row] = total * np.uint64(_GOLDEN_RATIO) >> np.uint64(32)


@inlined
def _same(a: np.ndarray, b: np.ndarray) -> bool:
    at = 0
    while at < len(a) and a[at] == b[at]:
        at += 1
    return at == len(a)


@compiled
def _first_duplicate_index(bits: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Insert the rows in order into a hash table, which probes the next bucket on a collision."""
    table = np.full(3 * len(bits), -1, np.int32)
    firsts = np.empty(len(bits), np.int32)
    for row in range(len(bits)):
        bucket = np.int64(hashes[row] * np.uint64(len(table)) >> np.uint64(32))
        while table[bucket] >= 0 and not _same(bits[table[bucket]], bits[row]):
            bucket = bucket + 1 if bucket + 1 < len(table) else np.int64(0)
        if table[bucket] < 0:
            table[bucket] = row
        firsts[row] = table[bucket]
    return firsts
