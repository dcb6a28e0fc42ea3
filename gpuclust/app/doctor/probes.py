"""A call of each primitive on made-up input, with the results that both backends must share."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gpuclust.backends import layout
from gpuclust.backends.layout import GONE, Link, Measure, Norm, SplitCriterion
from gpuclust.backends.tiled.layout import TILE, Blocks, CenterQueue, Search
from gpuclust.backends.tiled.packing import Packer

N_FEATURES, N_CENTERS, N_GROUPS = 35, 9, 60  # none a multiple of a warp or a tile
PROBES: dict[str, Callable[["Case"], Any]] = {}


class Case:
    """The same input for any backend. Its values are eighths, so their sums are exact."""

    def __init__(self, device: Any, dtype: Any, n: int) -> None:
        self.device, self.dtype, self.n, self.up = device, dtype, n, device.asarray
        self.random = random = np.random.default_rng(0)
        self.centers = random.integers(-80, 80, (N_CENTERS, N_FEATURES)) / 8
        self.labels = random.integers(N_CENTERS, size=n, dtype=np.int32)
        self.X = self.centers[self.labels] + random.integers(-40, 40, (n, N_FEATURES)) / 8
        self.whole_weights, self.rows = random.integers(1, 4, n), np.arange(n, dtype=np.int32)
        self.points = self.up(self.X, dtype)
        self.packer = Packer(device, device.xp.zeros(N_FEATURES), dtype)
        self.root = layout.Nodes(np.array([0, n + N_CENTERS]), np.array([N_CENTERS]), np.array([1]))

    def all_up(self, *arrays: np.ndarray) -> list[Any]:
        return [self.up(array) for array in arrays]

    @cached_property
    def columns(self) -> Any:
        return self.device.index_columns(self.points, self.up(self.centers))

    @property
    def balance(self) -> Any:
        return self.device.side_balance(
            self.columns, *self.all_up(self.rows, self.labels, self.whole_weights)
        )

    @property
    def costs(self) -> np.ndarray:
        return np.abs(self.X[:, None] - self.centers).sum(axis=2)

    def terms(self, values: np.ndarray) -> layout.Terms:
        scale, ceiling = np.array([8.0]), np.array([2.0**50])
        return layout.Terms(*self.all_up(values, self.whole_weights.astype(float), scale, ceiling))

    @property
    def tree(self) -> layout.FlatTree:
        feature, left, right = np.array(
            [[3, -1, 34, -1, -1], [1, -1, 3, -1, -1], [2, -1, 4, -1, -1]], np.int32
        )
        return layout.FlatTree(*self.all_up(feature, np.array([-1.0, 0, 0.5, 0, 0]), left, right))

    @cached_property
    def members(self) -> layout.Members:
        """From a few points to several panels in a cluster."""
        offsets = np.unique(np.linspace(0, 1, N_GROUPS + 1) ** 9 * self.n // 1).astype(np.int32)
        sizes = np.diff(offsets)
        return layout.Members(self.rows, offsets, np.repeat(1 / sizes, sizes))

    @property
    def groups(self) -> tuple[Blocks, np.ndarray]:
        offsets = self.members.offsets
        means = np.add.reduceat(self.X * self.members.shares[:, None], offsets[:-1])
        slots = self.rows[: len(means)]
        return self.packer.groups(self.up(self.X), self.up(means), self.members, slots)

    @property
    def unions(self) -> layout.Unions:
        parts, offsets = self.rows[:60][::-1], self.rows[:61:2]
        return layout.Unions(*self.all_up(parts, offsets, np.tile([0.25, 0.75], 30)))

    def matrix(self, first_live: int) -> layout.ClusterMatrix:
        size = min(self.n, 2100)
        values = self.random.integers(1, 999, (size, size)).astype(float)
        arrays = values + values.T, self.rows[:size] % 3, self.rows[first_live:size]
        return layout.ClusterMatrix(*self.all_up(*arrays))


def probe(function: Callable[[Case], Any]) -> Callable[[Case], Any]:
    PROBES[function.__name__] = function
    return function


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
def cheapest_cuts(case: Case) -> Any:
    tested = case.device.xp.zeros((1, N_FEATURES), np.int8)
    return case.device.cheapest_cuts(case.columns, case.root, case.terms(case.costs), 0.03, tested)


@probe
def least_radii(case: Case) -> Any:
    return case.device.least_radii(case.columns, case.root, case.up(case.costs))


@probe
def best_split(case: Case) -> Any:
    device = case.device
    columns = device.index_columns(case.points, device.xp.empty((0, N_FEATURES)))
    given = case.terms(case.costs), device.xp.zeros(N_CENTERS), case.up(case.whole_weights)
    criteria = SplitCriterion.BEST_CHANNEL, SplitCriterion.SQUARED_SUMS
    return [device.best_split(columns, *given, criterion, (1, 1)) for criterion in criteria]


@probe
def split_columns(case: Case) -> Any:
    cuts, kept = layout.Cuts(np.array([2]), np.array([0.5]), np.zeros(1)), np.ones((1, 2), bool)
    given = case.columns, case.root.offsets, cuts, kept, case.up(case.labels)
    columns, sizes, parted = case.device.split_columns(*given)
    sides = np.split(case.device.to_host(columns.members), sizes[0, :1])
    return sizes, *map(np.sort, [*sides, case.device.to_host(parted)])


@probe
def route(case: Case) -> Any:
    return case.device.route(case.points, case.tree)


@probe
def cut_gaps(case: Case) -> Any:
    return case.device.cut_gaps(case.points, case.tree)


@probe
def pack(case: Case) -> Any:
    return case.packer.panels(case.points, case.rows[: case.n // TILE * TILE])


@probe
def nearest_clusters(case: Case) -> Any:
    found = []
    singles = case.packer.single_points(case.up(case.X), case.rows)
    for (blocks, first), link in ((singles, Link.WARD), (case.groups, Link.MAX)):
        slots, spare = case.rows[: first[-1]], first[-1] + TILE
        homes = (np.searchsorted(first, slots, side="right") - 1).astype(np.int32)
        cutoffs = np.full(len(slots), np.inf, case.dtype)
        scalars = np.full(spare, link == Link.WARD, case.dtype)
        tags = np.arange(spare, dtype=np.int32)
        search = Search(*case.all_up(slots, homes, cutoffs, scalars, tags))
        measure = Measure(Norm.SQUARES, link=link)
        found += case.device.nearest_clusters(blocks, blocks, search, measure)[:2]
    return found


@probe
def cluster_matrix(case: Case) -> Any:
    matrix = case.device.cluster_matrix(case.groups[0], Measure(Norm.SQUARES, link=Link.MEAN))
    matrix = case.device.to_host(matrix).astype(case.dtype)
    return matrix[~np.eye(len(matrix), dtype=bool)]


@probe
def group_distances(case: Case) -> Any:
    members, slots = (
        layout.Members(*case.all_up(*case.members)),
        case.rows[: len(case.members.offsets) - 1],
    )
    given = case.points, members, *case.all_up(slots[1:], slots[:-1])
    return case.device.group_distances(*given, Measure(Norm.SQUARES, link=Link.MEAN))


@probe
def cluster_totals(case: Case) -> Any:
    given = case.up(case.X), case.members.offsets.astype(np.int64), range(case.n)
    return case.device.cluster_totals(*given, Measure(Norm.SQUARES), True)


@probe
def merge_centers(case: Case) -> Any:
    size = case.n // TILE * TILE
    # Float32 cannot tell the neighbours of half of these apart, so both kinds of search run.
    centers = case.up(case.X + 2.0**30 * (case.rows[:, None] % 2))
    panels = case.device.pack(centers, case.up(case.rows[:size]), case.packer.origin, float)
    # Every bound is 0 and names the empty position, so each has to be searched.
    births, bounds = np.zeros(size, np.int32), np.zeros(size)
    births[0], bounds[0] = GONE, np.inf
    state = case.all_up(np.ones(size), births, np.zeros(size, np.int32), bounds)
    pairs, heights = case.device.merge_centers(CenterQueue(panels, *state), 1, 40, True)
    return np.sort(pairs), heights


@probe
def merge_means(case: Case) -> Any:
    means = case.up(case.X.copy())
    return case.device.merge_means(means, case.unions), means


@probe
def merge_matrix(case: Case) -> Any:
    matrix = case.matrix(first_live=60)
    case.device.merge_matrix(matrix, case.unions, case.device.xp.zeros(30), Link.MEAN)
    return matrix.values[1:60:2, 60:]


@probe
def nearest_in_matrix(case: Case) -> Any:
    matrix, scalars = case.matrix(first_live=0), case.device.xp.ones(case.n)
    return case.device.nearest_in_matrix(matrix, case.up(case.rows[:50]), scalars, Link.WARD)
