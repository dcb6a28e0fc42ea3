"""The probes of the sums that a chunk adds to a scan."""

from typing import Any

import numpy as np

from gpuclust.app.doctor.probes.case import N_CENTERS, N_FEATURES, Case, probe
from gpuclust.backends.binned.edges import choose_edges
from gpuclust.backends.layout import SplitCriterion

FEATURES = range(1, N_FEATURES)


def _columns(case: Case, n_centers: int = N_CENTERS) -> Any:
    edges = choose_edges(np, np.asarray, case.X, case.rows, case.centers)
    return case.device.bin_columns(case.points, case.up(case.centers[:n_centers]), edges)


def _costs_between_centers(case: Case, table: np.ndarray) -> np.ndarray:
    """Return the cost of the cut after each bin that has a centre on each side."""
    edges, centers = _columns(case).edges[FEATURES], case.centers.T[FEATURES]
    is_cut = (edges > centers.min(axis=1)[:, None]) & (edges < centers.max(axis=1)[:, None])
    return table[..., :2].sum(axis=2).cumsum(axis=1)[is_cut]


@probe
def bin_columns(case: Case) -> Any:
    """The codes are in each backend's own layout, and show in the sums."""
    return np.sort(case.device.to_host(_columns(case).members))


@probe
def mistake_sums(case: Case) -> Any:
    columns, by_row = _columns(case), case.all_up(case.labels, case.whole_weights)
    balance = case.device.side_balance(columns, case.up(case.rows), *by_row)
    table = case.device.mistake_sums(columns, N_CENTERS, FEATURES, *by_row, balance)
    return _costs_between_centers(case, table)


@probe
def cost_sums(case: Case) -> Any:
    terms = case.terms(case.costs)
    ranking = case.device.rank_centers(terms.values)
    table, uncut = case.device.cost_sums(_columns(case), N_CENTERS, FEATURES, terms, ranking)
    return _costs_between_centers(case, table), np.array(uncut)


@probe
def channel_sums(case: Case) -> Any:
    given = case.terms(case.costs), case.device.xp.zeros(N_CENTERS), case.up(case.whole_weights)
    criterion = SplitCriterion.BEST_CHANNEL
    return case.device.channel_sums(_columns(case, 0), FEATURES, *given, criterion, 1)


@probe
def rows_in_bins(case: Case) -> Any:
    columns = _columns(case)
    is_chosen = np.arange(columns.edges.shape[1]) % 3 == 1
    return case.device.rows_in_bins(columns, N_CENTERS, 2, is_chosen)
