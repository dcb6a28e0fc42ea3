"""Criteria of nested partitions, from a stream of totals, with no matrix of the clusters.

Each level holds one row: the totals of its current cluster against itself and the earlier ones. A
complete row is counted, and then folded into that of the next coarser level.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends import get_backend
from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Totals, clusters_of
from gpuclust.backends.memory import budget
from gpuclust.distances.scaling import unscale

_SUMS, _SQUARES, _LARGEST, _LEAST = range(4)
_BYTES_PER_CLUSTER = 200  # in the tally and in the costs together


class Running(NamedTuple):
    """The sums and extremes so far. Each array has an entry for each level."""

    max_diam: np.ndarray
    sum_diam: np.ndarray
    max_avg: np.ndarray
    sum_pairwise: np.ndarray
    sum_sq_pairwise: np.ndarray
    sum_span: np.ndarray
    sum_sep: np.ndarray
    min_span: np.ndarray
    sep_min: np.ndarray


class _Levels(NamedTuple):
    """The clusters of all levels, end to end."""

    firsts: np.ndarray  # by level: its first cluster
    currents: np.ndarray  # by level: the cluster whose row it holds
    ends: np.ndarray
    sizes: np.ndarray
    rows: np.ndarray  # (n_clusters, 4)
    # Sibson's (1973) pointer form of single linkage, whose heights are the spanning tree's edges.
    pointers: np.ndarray
    heights: np.ndarray


class Tally:
    """Gathers the criteria of every level from blocks of totals."""

    def __init__(self, levels: list[np.ndarray]) -> None:
        """Each level lists where its clusters end, and is coarser than the one before."""
        self._offsets = np.append(0, levels[0])
        self._counts = np.array([len(ends) for ends in levels])
        firsts, total = np.cumsum(self._counts) - self._counts, self._counts.sum()
        self._levels = _Levels(
            firsts,
            firsts.copy(),
            np.concatenate(levels),
            np.concatenate([np.diff(ends, prepend=0) for ends in levels]).astype(np.float64),
            np.tile([0, 0, 0, np.inf], (total, 1)),
            np.arange(total),
            np.full(total, np.inf),
        )
        self._running = Running(*np.zeros((7, len(levels))), *np.full((2, len(levels)), np.inf))

    @staticmethod
    def check_memory(counts: list[int]) -> None:
        job = f"a profile of {len(counts):,} levels with {sum(counts):,} clusters in all"
        budget(get_backend("numpy"), None, _BYTES_PER_CLUSTER * sum(counts), job)

    def add(self, rows: range, totals: Totals) -> None:
        """The blocks of rows must come in order."""
        first = clusters_of(self._offsets, rows).start
        _add(totals, first, rows.stop, self._levels, self._running)

    def criteria(self, exponent: int) -> dict[str, np.ndarray]:
        """Return each criterion by level. The distances were 2^exponent times the true ones."""
        levels = self._levels
        edges = np.where(np.isinf(levels.heights), 0, levels.heights)
        spacings = (
            np.minimum.reduceat(levels.heights, levels.firsts),
            np.add.reduceat(edges, levels.firsts),
        )
        return criteria_from(self._running, *spacings, self._counts, exponent)


def criteria_from(
    running: Running,
    min_spacing: np.ndarray,
    mst_spacing: np.ndarray,
    counts: np.ndarray,
    exponent: int,
) -> dict[str, np.ndarray]:
    cohesion = {
        "max_diam": running.max_diam,
        "avg_diam": running.sum_diam / counts,
        "max_avg": running.max_avg,
        "sum_pairwise": running.sum_pairwise,
        "sum_sq_pairwise": running.sum_sq_pairwise,
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        separation = {
            "min_span": running.min_span,
            "sum_span": running.sum_span,
            "sep_min": running.sep_min,
            "sep_av": running.sum_sep / (counts * (counts - 1) / 2),
            "cs_ratio_av": running.max_avg / running.sep_min,
            "cs_ratio_dm": running.max_diam / running.sep_min,
            "min_spacing": min_spacing,
            "mst_spacing": mst_spacing,
        }
    found = cohesion | {key: np.where(counts > 1, v, np.nan) for key, v in separation.items()}
    powers = {"sum_sq_pairwise": 2, "cs_ratio_av": 0, "cs_ratio_dm": 0}
    return {key: unscale(v, powers.get(key, 1) * exponent) for key, v in found.items()}


@inlined
def _fold(
    rows: np.ndarray, at: int, total: float, squares: float, largest: float, least: float
) -> None:
    rows[at, _SUMS] += total
    rows[at, _SQUARES] += squares
    rows[at, _LARGEST] = max(rows[at, _LARGEST], largest)
    rows[at, _LEAST] = min(rows[at, _LEAST], least)


@subroutine
def _count(levels: _Levels, level: int, running: Running) -> None:
    rows, sizes, own = levels.rows, levels.sizes, levels.currents[level]
    running.max_diam[level] = max(running.max_diam[level], rows[own, _LARGEST])
    running.sum_diam[level] += rows[own, _LARGEST]
    mean = rows[own, _SUMS] / max(sizes[own] * (sizes[own] - 1) / 2, 1)
    running.max_avg[level] = max(running.max_avg[level], mean)
    running.sum_pairwise[level] += rows[own, _SUMS]
    running.sum_sq_pairwise[level] += rows[own, _SQUARES]
    spans, means, least_span, least_mean = 0.0, 0.0, np.inf, np.inf
    for other in range(levels.firsts[level], own):
        mean = rows[other, _SUMS] / (sizes[own] * sizes[other])
        spans, least_span = spans + rows[other, _LARGEST], min(least_span, rows[other, _LARGEST])
        means, least_mean = means + mean, min(least_mean, mean)
    running.sum_span[level] += spans
    running.sum_sep[level] += means
    running.min_span[level] = min(running.min_span[level], least_span)
    running.sep_min[level] = min(running.sep_min[level], least_mean)


@subroutine
def _pass_on(levels: _Levels, level: int) -> None:
    rows, coarse = levels.rows, levels.firsts[level + 1]
    for at in range(levels.firsts[level], levels.currents[level] + 1):
        coarse += levels.ends[at] > levels.ends[coarse]
        _fold(rows, coarse, rows[at, 0], rows[at, 1], rows[at, 2], rows[at, 3])


@subroutine
def _join_tree(levels: _Levels, level: int) -> None:
    """Take a step of SLINK. That uses the row up, and leaves it empty for the next cluster."""
    rows, pointers, heights = levels.rows, levels.pointers, levels.heights
    first, own = levels.firsts[level], levels.currents[level]
    for at in range(first, own):
        reach, pointer = rows[at, _LEAST], pointers[at]
        rows[pointer, _LEAST] = min(rows[pointer, _LEAST], max(reach, heights[at]))
        if reach <= heights[at]:
            heights[at], pointers[at] = reach, own
    for at in range(first, own + 1):
        if at < own and heights[at] >= heights[pointers[at]]:
            pointers[at] = own
        rows[at, _SUMS] = rows[at, _SQUARES] = rows[at, _LARGEST] = 0
        rows[at, _LEAST] = np.inf


@compiled
def _add(totals: Totals, first: int, stop: int, levels: _Levels, running: Running) -> None:
    sums, squares, largest, least = totals
    for row in range(len(sums)):
        for at in range(first + row + 1):
            _fold(
                levels.rows, at, sums[row, at], squares[row, at], largest[row, at], least[row, at]
            )
        end = min(levels.ends[first + row], stop)
        for level in range(len(levels.firsts)):
            if levels.ends[levels.currents[level]] != end:
                break
            _count(levels, level, running)
            if level + 1 < len(levels.firsts):
                _pass_on(levels, level)
            _join_tree(levels, level)
            levels.currents[level] += 1
