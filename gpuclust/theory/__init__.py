"""Published bounds, hard instances and exact optima. docs/reference/bounds.md states the bounds."""

from gpuclust.theory.bounds import check_bounds
from gpuclust.theory.distances import diameter_lower_bound
from gpuclust.theory.hierarchies import best_hierarchy, planted_partition
from gpuclust.theory.instances import (
    Hypercube,
    Instance,
    average_diameter,
    average_separation,
    complete_diameter,
    complete_separation,
    hypercube,
    shared_separation,
    single_average_diameter,
    single_diameter,
    single_separation,
)
from gpuclust.theory.partitions import best_partition
from gpuclust.theory.trees import best_tree, true_price

__all__ = [
    "Hypercube",
    "Instance",
    "average_diameter",
    "average_separation",
    "best_hierarchy",
    "best_partition",
    "best_tree",
    "check_bounds",
    "complete_diameter",
    "complete_separation",
    "diameter_lower_bound",
    "hypercube",
    "planted_partition",
    "shared_separation",
    "single_average_diameter",
    "single_diameter",
    "single_separation",
    "true_price",
]


def __dir__() -> list[str]:
    """Offer only the public names to tab completion."""
    return __all__
