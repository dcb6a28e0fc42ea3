"""What every method is given."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuclust.backends import Backend, on_device
from gpuclust.backends.layout import Array
from gpuclust.backends.memory import budget
from gpuclust.metrics.costs import Sample

FIXED_RANGE = 2.0**61  # what a scan's integer sums may reach


@dataclass
class TreeProblem:
    """A method's tree numbers the features by their place in `features`."""

    sample: Sample
    centers: np.ndarray
    nearest: Array  # each row's centre
    features: np.ndarray  # those that cuts may use, ascending
    cut_rows: Array  # the rows, in those features
    max_leaves: int
    max_depth: int | None
    min_samples_leaf: int
    effort: float
    random: np.random.RandomState
    depth_factor: float | None = None
    random_cuts: str = "auto"

    @cached_property
    def cut_centers(self) -> np.ndarray:
        return np.ascontiguousarray(self.centers[:, self.features])

    @property
    def weights(self) -> Array:
        return self.sample.weights

    @property
    def mass_unit(self) -> float:
        """The mass of a row whose scaled weight is 1."""
        return math.ldexp(1, self.sample.mass_exponent)

    @cached_property
    def least_weight(self) -> float:
        """Of a leaf, in the sample's scaled weights; 0 if any row will do."""
        if self.min_samples_leaf == 1:
            return 0.0
        with np.errstate(over="ignore"):
            return float(np.ldexp(float(self.min_samples_leaf), -self.sample.weight_exponent))

    @cached_property
    def total_mass(self) -> int:
        return int(self.sample.masses.sum())

    @cached_property
    def least_mass(self) -> int:
        """Of a leaf."""
        if self.least_weight > self.sample.host_weights.sum():
            return 2**61
        return max(math.ceil(math.ldexp(self.least_weight, self.sample.mass_exponent)), 1)

    def center_costs(self) -> Array:
        """(n_rows, k): each row's cost at each centre."""
        sample, backend = self.sample, self.sample.backend
        costs = backend.center_distances(sample.X, backend.asarray(self.centers), sample.norm)
        return backend.asarray(costs.T)

    def may_cut(self, depth: int) -> bool:
        return self.max_depth is None or depth < self.max_depth

    def least_centers(self, count: int, depth: int) -> int:
        """What each side of a cut must get of `count` centres for the most leaves to fit."""
        if self.max_depth is None:
            return 1
        room = 2 ** min(self.max_depth - depth - 1, 62)
        return max(1, min(count - room, room))


def check_memory(backend: Backend, points: Array, n_costs: int) -> None:
    """Two copies of the columns, at up to 8 bytes an entry, three of the costs, and row arrays."""
    n, n_features = points.shape
    is_there = on_device(points) == (backend.xp is not np)
    per_entry = 16 if is_there else 16 + points.itemsize
    needed = n * (per_entry * n_features + 24 * n_costs + 120)
    if backend.for_small_input:
        needed += 48 * points.size  # sorted values, and the temporaries of NumPy
    with backend.activate():
        job = f"a tree on {n:,} x {n_features:,} points"
        budget(backend, backend.memory()[0], needed, job)


def scale_for(bound: np.ndarray | float, reach: float = FIXED_RANGE) -> np.ndarray:
    """The power of two that takes a bound just below `reach`. It keeps whole costs exact."""
    return np.ldexp(reach, -np.frexp(np.maximum(bound, 1e-280))[1])
