"""What the engines ask of the clusters that they merge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Unions
from gpuclust.backends.tiled.layout import TILE
from gpuclust.hierarchical.merges import Rule, Successors


class Found(NamedTuple):
    """Search results, ascending in each row. No cluster off a row is nearer than its last value."""

    slots: np.ndarray  # (n,)
    others: np.ndarray  # (n, N_NEIGHBORS) slots, or -1
    values: np.ndarray  # (n, N_NEIGHBORS) float64
    exact: bool  # otherwise the values are lower bounds


class Space(ABC):
    """Clusters by slot, and their distances. All arrays in and out are the host's."""

    n_levels = 1  # ever more precise ways to search; the last is exact

    def __init__(self, backend: Backend, rule: Rule, weights: np.ndarray) -> None:
        self.backend = backend
        self.rule = rule
        self.weights = weights  # by slot; the engine adds them up
        self._first_level = 0

    @abstractmethod
    def search(self, live: np.ndarray, queries: np.ndarray, level: int) -> Iterator[Found]:
        """The nearest of the live clusters to each query, in batches. Both are ascending."""

    @abstractmethod
    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The distance of each pair."""

    @abstractmethod
    def among(self, slots: np.ndarray, floor: float) -> np.ndarray:
        """The square matrix of a few clusters, no two of which are nearer than `floor`."""

    @abstractmethod
    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        """Replace each union's parts by the union."""

    def cheapest_form(self, live: np.ndarray, floor: float) -> "Space":
        """The space in which to go on with these clusters. No two are nearer than `floor`."""
        return self

    def resolve(
        self, queries: np.ndarray, attempt: Callable[[np.ndarray, int], np.ndarray]
    ) -> None:
        """Call attempt(queries, level), and again at the next level for those that it returns."""
        for level in range(self._first_level, self.n_levels):
            if not len(queries):
                return
            undecided = attempt(queries, level)
            if len(undecided) > max(len(queries) / 2, TILE):
                self._first_level = min(level + 1, self.n_levels - 1)
            queries = undecided

    def ward_scalars(self, slots: np.ndarray) -> np.ndarray:
        """Ward's squared distance is that of the means over the sum of these."""
        return 0.5 / self.weights[slots]
