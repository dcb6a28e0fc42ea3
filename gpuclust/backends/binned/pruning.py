"""Find the best cut of each node exactly, with next to no sorting.

Sums by bin give the score of the cut at each bin's end, and a bound on those of the cuts inside it.
Only the bins whose bound can beat the best end have their rows sorted and scanned.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.layout import Array, Cuts

_LARGEST_SCORE = np.finfo(np.float64).max


class Bins(NamedTuple):
    """Some bins, in the order of their nodes, features and codes. On the host."""

    nodes: np.ndarray
    features: np.ndarray
    codes: np.ndarray

    def chosen(self, index: Any) -> "Bins":
        """Select by a mask, a slice or an array of positions."""
        return Bins(self.nodes[index], self.features[index], self.codes[index])


class Scan(ABC):
    """A backend's scoring of the cuts of some nodes. It takes the features a block at a time."""

    xp: Any
    to_host: Any
    edges: np.ndarray  # (n_features, n_bins)
    n_nodes: int
    features_at_once: int

    @abstractmethod
    def bound(self, features: range, best: np.ndarray) -> tuple[Array, Array]:
        """Sum the rows by bin, and return two arrays of shape (n_nodes, len(features), n_bins).

        They are a lower bound on the scores of a bin's cuts, and the score of its last cut. Both
        are infinite for a bin with no cut. They may also be where they exceed the node's `best`.
        """

    @abstractmethod
    def scan(self, bins: Bins) -> Iterable[tuple[np.ndarray, Cuts]]:
        """Sort the rows of these bins, of the block that was bounded last, and score their cuts.

        Returns lists of cuts, each with the cuts' nodes. They include the best cut of each node.
        """


def best_cuts(scan: Scan) -> Cuts:
    """Find the best cut of each of the scan's nodes."""
    n_features, nodes = len(scan.edges), np.arange(scan.n_nodes)
    best = Cuts(np.full(len(nodes), -1), np.zeros(len(nodes)), np.full(len(nodes), np.inf))
    for first in range(0, n_features, scan.features_at_once):
        features = range(first, min(first + scan.features_at_once, n_features))
        owners, found = zip((nodes, best), *_contenders(scan, features, best.scores), strict=True)
        owner, cuts = np.concatenate(owners), joined(found)
        order = np.lexsort((cuts.thresholds, cuts.features, cuts.scores, owner))
        winners = order[owner[order].searchsorted(nodes)]
        best = Cuts(*(field[winners] for field in cuts))
    return best


def joined(parts: Iterable[Cuts]) -> Cuts:
    """Put lists of cuts end to end."""
    return Cuts(*map(np.concatenate, zip(*parts, strict=True)))


def _contenders(scan: Scan, features: range, best: np.ndarray) -> Iterator[tuple[np.ndarray, Cuts]]:
    """Yield the cuts on these features that may beat `best`, in lists, each with their nodes."""
    bins, reached = _bins_that_may_win(scan, features, best)
    last = scan.edges.shape[1] - 1
    low = scan.edges[bins.features, bins.codes]
    high = scan.edges[bins.features, np.minimum(bins.codes + 1, last)]
    # A bin of one value has only the cut at its end, so it needs no scan.
    is_single = np.nextafter(low, np.inf) == high
    singles = bins.chosen(is_single)
    yield singles.nodes, Cuts(singles.features, low[is_single], reached[is_single])
    if not is_single.all():
        yield from scan.scan(bins.chosen(~is_single))


def _bins_that_may_win(scan: Scan, features: range, best: np.ndarray) -> tuple[Bins, np.ndarray]:
    """Return the bins that can hold a node's best cut, and the scores of their last cuts."""
    xp, to_host, (lower, reached) = scan.xp, scan.to_host, scan.bound(features, best)
    limits = xp.minimum(reached.reshape(len(best), -1).min(axis=1), _LARGEST_SCORE)
    places = xp.flatnonzero(lower <= limits[:, None, None])
    nodes, slots, codes = np.unravel_index(to_host(places), lower.shape)
    lower, reached = (to_host(scores.ravel().take(places)) for scores in (lower, reached))

    # On a tie the earlier cut wins, so the bins after the first best end must do strictly better.
    targets, leaders = np.full(len(best), np.inf), np.full(len(best), len(nodes))
    np.minimum.at(targets, nodes, reached)
    at_target = np.flatnonzero(reached == targets[nodes])
    np.minimum.at(leaders, nodes[at_target], at_target)
    may_win = (lower < targets[nodes]) | (np.arange(len(nodes)) <= leaders[nodes])
    may_win &= lower < best[nodes]
    return Bins(nodes, features.start + slots, codes).chosen(may_win), reached[may_win]
