"""How long a threshold tree's explanations are (Laber, Murtinho and Oliveira 2023)."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from gpuclust.backends import to_host


class _Tree(Protocol):
    def apply(self, X: Any) -> Any: ...

    def path(self, node: int) -> Sequence[Any]: ...


def wad(tree: _Tree, X: Any) -> float:
    """Weighted average depth: the mean number of cuts that a row of X passes."""
    return _mean_over_rows(tree, X, len)


def waes(tree: _Tree, X: Any) -> float:
    """Weighted average explanation size: as wad, counting each feature and side once."""
    return _mean_over_rows(tree, X, lambda path: len({(step.feature, step.above) for step in path}))


def _mean_over_rows(tree: _Tree, X: Any, size: Callable[[Sequence[Any]], int]) -> float:
    leaves, counts = np.unique(to_host(tree.apply(X)), return_counts=True)
    return float(np.average([size(tree.path(leaf)) for leaf in leaves], weights=counts))
