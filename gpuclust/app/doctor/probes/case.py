"""The made-up input that every probe works on, and the table of the probes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gpuclust.backends import layout
from gpuclust.backends.tiled.layout import Blocks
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
        self.root = layout.OpenNodes(
            np.array([0, n + N_CENTERS]), np.array([N_CENTERS]), np.array([1])
        )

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
    def device_members(self) -> layout.Members:
        return layout.Members(*self.all_up(*self.members))

    @property
    def clusters(self) -> np.ndarray:
        return self.rows[: len(self.members.offsets) - 1]

    @property
    def groups(self) -> Blocks:
        means = np.add.reduceat(self.X * self.members.shares[:, None], self.members.offsets[:-1])
        points, means, clusters = self.all_up(self.X, means, self.clusters)
        return self.packer.groups(points, means, self.device_members, clusters)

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
