"""Equal rows across the chunks, which are found by their digests of 128 bits."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Scalar
from gpuclust.distributed.chunked.arrays import Chunked, item, lazily, results

DIGESTS_AT_ONCE, MOST_TURNS = 2**21, 16  # The client compares the digests a share at a time.
_DIGEST = np.dtype("V16")


class _Distinct(NamedTuple):
    """The first of each set of equal rows of one chunk, on the host."""

    rows: np.ndarray
    digests: np.ndarray  # (n, 2) uint64
    weights: np.ndarray  # of the whole set


class _Shared(NamedTuple):
    """The rows that are in more than one chunk, in the order of their digests."""

    digests: np.ndarray
    owners: np.ndarray  # the first chunk with the row, which keeps it
    weights: np.ndarray  # in all the chunks


def distinct_rows(X: Chunked, weights: Chunked) -> tuple[Chunked, Chunked] | None:
    """Return the first of each set of equal rows and the set's weight, or None if none repeats."""
    distinct, numbers = lazily(_distinct, X, weights), np.flatnonzero(X.sizes).tolist()
    sizes, repeated = np.zeros_like(X.sizes), []
    n_turns = min(len(X) // DIGESTS_AT_ONCE + 1, MOST_TURNS)
    # Half a digest is enough to rule out nearly all the rows.
    for turn in range(n_turns):
        halves = list(results(_halves, distinct, turn, n_turns))
        sizes[numbers] += list(map(len, halves))
        ordered = np.sort(np.concatenate(halves))
        repeated.append(np.unique(ordered[1:][ordered[1:] == ordered[:-1]]))
    shared = _Shared(np.empty(0, _DIGEST), np.empty(0, int), np.empty(0))
    if len(suspects := np.concatenate(repeated)):
        found = results(partial(_with_halves, suspects), distinct)
        for number, (digests, own) in zip(numbers, found, strict=True):
            n_before, shared = len(shared.owners), _with(shared, digests, number, own)
            sizes[number] -= len(digests) - (len(shared.owners) - n_before)
    if (sizes == X.sizes).all():
        return None
    kept = lazily(partial(_kept, shared), distinct, X.chunks.numbers, sizes=sizes)
    return item(kept, 0), item(kept, 1)


def _with(shared: _Shared, digests: np.ndarray, number: int, weights: np.ndarray) -> _Shared:
    joined, firsts, places = np.unique(
        np.append(shared.digests, digests), return_index=True, return_inverse=True
    )
    owners = np.append(shared.owners, np.full(len(digests), number))[firsts]
    return _Shared(joined, owners, np.bincount(places, np.append(shared.weights, weights)))


@inlined
def _mixed(bits: Scalar) -> Scalar:
    """Apply the finaliser of SplitMix64, in which every bit changes about half of the others."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def _digests(bits: Array, rows: Array) -> Array:
    digests = np.empty((len(rows), 2), np.uint64)
    for at, row in enumerate(rows):
        first, second = np.uint64(1), np.uint64(2)
        for word in bits[row]:
            first, second = _mixed(first ^ np.uint64(word)), _mixed(second + np.uint64(word))
        digests[at, 0], digests[at, 1] = first, second
    return digests


def _distinct(backend: Backend, X: Array, weights: Array) -> _Distinct:
    # This copy has no negative zero, so equal rows have equal bits.
    X = backend.move_points(X, np.zeros(X.shape[1]), 0, X.dtype)
    firsts = backend.to_host(backend.first_duplicate_index(X))
    totals = np.bincount(firsts, np.broadcast_to(backend.to_host(weights), len(X)))
    rows = np.flatnonzero(totals)
    return _Distinct(rows, _digests(backend.to_host(X).view(f"u{X.itemsize}"), rows), totals[rows])


def _halves(_: Backend, distinct: _Distinct, turn: int, n_turns: int) -> np.ndarray:
    halves = distinct.digests[:, 0]
    return halves[halves % np.uint64(n_turns) == turn]


def _with_halves(
    halves: np.ndarray, _: Backend, distinct: _Distinct
) -> tuple[np.ndarray, np.ndarray]:
    chosen = np.isin(distinct.digests[:, 0], halves)
    return distinct.digests[chosen].view(_DIGEST).ravel(), distinct.weights[chosen]


def _kept(
    shared: _Shared, backend: Backend, distinct: _Distinct, number: int
) -> tuple[Array, Array]:
    weights = distinct.weights.copy()
    suspects = np.flatnonzero(np.isin(distinct.digests[:, 0], shared.digests.view(np.uint64)[::2]))
    places = shared.digests.searchsorted(distinct.digests[suspects].view(_DIGEST).ravel())
    weights[suspects] = np.where(shared.owners[places] == number, shared.weights[places], 0)
    return backend.asarray(distinct.rows[weights > 0]), backend.asarray(weights[weights > 0])
