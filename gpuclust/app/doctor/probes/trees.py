"""The probes of the primitives on centres, and of the cut scans."""

from typing import Any

import numpy as np

from gpuclust.app.doctor.probes.case import N_CENTERS, N_FEATURES, Case, probe
from gpuclust.backends import layout
from gpuclust.backends.layout import Measure, Norm, SplitCriterion


@probe
def center_distances(case: Case) -> Any:
    return case.device.center_distances(case.points, case.up(case.centers), Norm.SQUARES)


@probe
def nearest_centers(case: Case) -> Any:
    return case.device.nearest_centers(case.points, case.up(case.centers, case.dtype), Norm.SQUARES)


@probe
def pair_distances(case: Case) -> Any:
    pairs = case.points, *case.all_up(case.rows, case.centers, case.labels)
    norms = Norm.SQUARES, Norm.CITYBLOCK, Norm.CHEBYSHEV, Norm.MINKOWSKI
    found = [case.device.pair_distances(*pairs, Measure(norm, 3.0)) for norm in norms]
    # These are subnormal in float32, and a GPU must not flush them to zero.
    tiny = case.up(case.X * 2.0**-140, case.dtype), case.up(case.rows)
    return found, case.device.pair_distances(
        *tiny, tiny[0], case.up(case.labels), Measure(Norm.CITYBLOCK)
    )


@probe
def count_values(case: Case) -> Any:
    return [case.device.count_values(case.up(case.labels), size) for size in (N_CENTERS, 9999)]


@probe
def cluster_sums(case: Case) -> Any:
    arrays = case.all_up(case.labels, case.whole_weights.astype(float), case.centers)
    return case.device.cluster_sums(case.points, *arrays)


@probe
def cluster_medians(case: Case) -> Any:
    return case.device.cluster_medians(
        case.points, *case.all_up(case.labels, case.whole_weights), N_CENTERS
    )


@probe
def index_columns(case: Case) -> Any:
    """Their order is each backend's own, and shows in the scans."""
    return np.sort(case.device.to_host(case.columns.members))


@probe
def side_balance(case: Case) -> Any:
    return case.balance[:, :, 0]


@probe
def fewest_mistakes(case: Case) -> Any:
    given = (
        case.columns,
        case.root,
        *case.all_up(case.labels, case.whole_weights),
        case.balance,
    )
    return [case.device.fewest_mistakes(*given, per_center) for per_center in (False, True)]


@probe
def rank_centers(case: Case) -> Any:
    """The ranking's form is each backend's own, and shows in the cuts."""
    terms, tested = case.terms(case.costs), case.device.xp.zeros((1, N_FEATURES), np.int8)
    ranking = case.device.rank_centers(terms.values)
    return case.device.cheapest_cuts(case.columns, case.root, terms, ranking, 0.0, tested)


@probe
def cheapest_cuts(case: Case) -> Any:
    tested = case.device.xp.zeros((1, N_FEATURES), np.int8)
    terms = case.terms(case.costs)
    ranking = case.device.rank_centers(terms.values)
    return case.device.cheapest_cuts(case.columns, case.root, terms, ranking, 0.03, tested)


@probe
def least_radii(case: Case) -> Any:
    return case.device.least_radii(case.columns, case.root, case.up(case.costs))


@probe
def best_split(case: Case) -> Any:
    device = case.device
    columns = device.index_columns(case.points, device.xp.empty((0, N_FEATURES)))
    given = case.terms(case.costs), device.xp.zeros(N_CENTERS), case.up(case.whole_weights)
    criteria = SplitCriterion.BEST_CHANNEL, SplitCriterion.SQUARED_SUMS
    found = [device.best_split(columns, *given, criterion, (1, 1)) for criterion in criteria]
    one_channel = case.terms(case.X[:, 1:2]), device.xp.zeros(1), given[2]
    return [*found, device.best_split(columns, *one_channel, SplitCriterion.LEFT_SUM, (1, 1))]


@probe
def split_columns(case: Case) -> Any:
    cuts, kept = layout.Cuts(np.array([2]), np.array([0.5]), np.zeros(1)), np.ones((1, 2), bool)
    given = case.columns, case.root.offsets, cuts, kept, case.up(case.labels)
    columns, sizes, parted = case.device.split_columns(*given)
    sides = np.split(case.device.to_host(columns.members), sizes[0, :1])
    return sizes, *map(np.sort, [*sides, case.device.to_host(parted)])


@probe
def spread_to_rows(case: Case) -> Any:
    return case.device.spread_to_rows(case.columns, case.root.offsets, case.up([2.5]))


@probe
def route(case: Case) -> Any:
    return case.device.route(case.points, case.tree)


@probe
def cut_gaps(case: Case) -> Any:
    return case.device.cut_gaps(case.points, case.tree)
