"""How the distance to a union follows from those to its parts (Lance and Williams 1967)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclust.backends.layout import Link


class MergingPair(NamedTuple):
    """What an update knows about the clusters a and b that merge."""

    to_a: np.ndarray  # the distances from the other clusters to a
    to_b: np.ndarray
    share_a: float  # a's part of the union
    share_b: float
    gap: float  # the distance between a and b


def nearer_part(pair: MergingPair) -> np.ndarray:
    return np.minimum(pair.to_a, pair.to_b)


def farther_part(pair: MergingPair) -> np.ndarray:
    return np.maximum(pair.to_a, pair.to_b)


def mean_of_parts(pair: MergingPair) -> np.ndarray:
    return pair.share_a * pair.to_a + pair.share_b * pair.to_b


def to_mean_center(pair: MergingPair) -> np.ndarray:
    """Return the squared distances to the mean of two centres, from the squared ones to each."""
    # Distances that no set of points has could take the result below zero.
    return np.maximum(mean_of_parts(pair) - pair.share_a * pair.share_b * pair.gap, 0)


class UpdateRule(NamedTuple):
    """The update of one of SciPy's linkages."""

    name: str  # as SciPy knows it
    to_union: Callable[[MergingPair], np.ndarray]  # for a matrix on the host
    link: Link  # the same rule, as the backends know it
    equal_weights: bool = False  # two merging clusters count equally, whatever they weigh
    reducible: bool = True  # a union is never nearer to a third cluster than both its parts were

    @property
    def on_squares(self) -> bool:
        """Whether the rule holds for squared Euclidean distances between centres."""
        return self.to_union is to_mean_center

    @property
    def uses_weights(self) -> bool:
        """Whether the weights of the rows change the result."""
        return self.to_union in (mean_of_parts, to_mean_center) and not self.equal_weights


SINGLE = UpdateRule("single", nearer_part, Link.ADDITIVE)
COMPLETE = UpdateRule("complete", farther_part, Link.MAX)
AVERAGE = UpdateRule("average", mean_of_parts, Link.MEAN)
WEIGHTED = UpdateRule("weighted", mean_of_parts, Link.MEAN, equal_weights=True)
WARD = UpdateRule("ward", to_mean_center, Link.WARD)
CENTROID = UpdateRule("centroid", to_mean_center, Link.ADDITIVE, reducible=False)
MEDIAN = UpdateRule("median", to_mean_center, Link.ADDITIVE, equal_weights=True, reducible=False)


def ward_scalars(weights: np.ndarray) -> np.ndarray:
    """Ward's squared distance is that between two means, over the sum of their two scalars."""
    return 0.5 / weights
