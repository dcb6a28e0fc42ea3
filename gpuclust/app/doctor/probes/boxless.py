"""The probes of the primitives on bits, sparse rows and ratios."""

from typing import Any

import numpy as np
import scipy.sparse

from gpuclust.app.doctor.probes.case import Case, probe
from gpuclust.backends.layout import Link, Members, Queries
from gpuclust.distances.metric import Metric
from gpuclust.distances.row_sets import row_set

N_QUERIES = 70  # more than a tile


def _row_sets(case: Case) -> list[Any]:
    bits, sparse = np.tile(case.X > 4, 5), scipy.sparse.csr_array(case.X * (case.X > 4))
    given: dict[str, Any] = {"canberra": case.X, "hamming": case.X, "braycurtis": abs(case.X)}
    given |= {"jaccard": bits, "euclidean": sparse}
    return [case.device.load_rows(row_set(X, Metric(name))[0]) for name, X in given.items()]


def _block(case: Case) -> Any:
    return case.up(case.random.integers(1, 999, (N_QUERIES, case.n)).astype(float))


@probe
def load_rows(case: Case) -> Any:
    """Each backend holds the rows in its own way, so they are read back as one row's distances."""
    first = case.up(case.rows[:1])
    return [case.device.distance_block(points, first, case.n) for points in _row_sets(case)]


@probe
def distance_block(case: Case) -> Any:
    rows = case.up(case.rows[:N_QUERIES][::-1])
    return [case.device.distance_block(points, rows, case.n - 3) for points in _row_sets(case)]


@probe
def listed_distances(case: Case) -> Any:
    given = case.device_members, *case.all_up(case.clusters[1:], case.clusters[:-1]), Link.MEAN
    return [case.device.listed_distances(points, *given) for points in _row_sets(case)]


@probe
def fold_block(case: Case) -> Any:
    offsets = np.array([0, 1, 30, N_QUERIES], np.int32)
    own = Members(*case.all_up(case.rows[:N_QUERIES], offsets, case.members.shares))
    given = _block(case), own, case.device_members, case.up(case.clusters)
    return [case.device.fold_block(*given, link) for link in (Link.MEAN, Link.MAX)]


@probe
def nearest_in_block(case: Case) -> Any:
    cutoffs, scalars = np.full(N_QUERIES, np.inf), case.whole_weights.astype(float)
    queries = Queries(*case.all_up(case.rows[:N_QUERIES], cutoffs, case.rows, scalars, case.labels))
    return case.device.nearest_in_block(_block(case), queries, Link.WARD)


@probe
def block_totals(case: Case) -> Any:
    return case.device.block_totals(_block(case), case.device_members.offsets, case.n // 2)
