"""What an engine asks of the clusters that it merges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Neighbors, Unions
from gpuclust.hierarchical.merges import Successors
from gpuclust.hierarchical.update_rules import UpdateRule

FEW_QUERIES = 64  # that this many stay undecided says nothing about a precision


class ClusterDistances(ABC):
    """The current clusters, and the distances between them.

    Every array that goes in or out is on the host, and clusters are named by their indices.
    """

    n_precisions = 1  # the ways to search, from the fastest to the exact one

    def __init__(self, backend: Backend, rule: UpdateRule, weights: np.ndarray) -> None:
        self.backend = backend
        self.rule = rule
        self.weights = weights  # by cluster; the engine adds them up as it merges
        self._first_precision = 0

    @abstractmethod
    def search(
        self, active: np.ndarray, queries: np.ndarray, precision: int
    ) -> Iterator[Neighbors]:
        """Yield the nearest active clusters to each query, in batches. Both are ascending."""

    @abstractmethod
    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the exact distance between a[i] and b[i], for each i."""

    @abstractmethod
    def among(self, clusters: np.ndarray, floor: float) -> np.ndarray:
        """Return the square matrix of a few clusters, no two of which are nearer than `floor`."""

    @abstractmethod
    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        """Replace each union's parts by the union. The arguments are as merges.py makes them."""

    def cheapest_form(self, active: np.ndarray, floor: float) -> "ClusterDistances":
        """Return the form in which these clusters are cheapest to go on with.

        No two of them are nearer than `floor`.
        """
        return self

    def at_rising_precision(
        self, queries: np.ndarray, attempt: Callable[[np.ndarray, int], np.ndarray]
    ) -> None:
        """Call attempt(queries, precision), and again at the next precision for those it returns.

        A precision that leaves most of its queries undecided is not tried again.
        """
        for precision in range(self._first_precision, self.n_precisions):
            if not len(queries):
                return
            undecided = attempt(queries, precision)
            if len(undecided) > max(len(queries) / 2, FEW_QUERIES):
                self._first_precision = min(precision + 1, self.n_precisions - 1)
            queries = undecided
