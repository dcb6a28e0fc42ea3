"""The table of objectives: what a tree's clusters are measured by."""

from dataclasses import dataclass

from gpuclust.backends import Job
from gpuclust.backends.layout import Norm
from gpuclust.validation import check_choice


@dataclass(frozen=True)
class Objective:
    """One row of the table. Code asks for these properties, and never compares the name.

    Unless `is_radius` or `is_spacing` is set, the cost of a clustering is the weighted sum of each
    row's distance to the centre of its cluster.
    """

    name: str
    # The distance from a row to a centre.
    norm: Norm
    # The values of the estimator's `reference` that can compute an unrestricted clustering.
    references: tuple[str, ...] = ("builtin",)
    # What random_cuts="auto" stands for.
    auto_random_cuts: str = "uniform"
    # A cluster's best centre is its median in each feature, instead of its mean.
    uses_medians: bool = False
    # The cost is the largest Euclidean distance from a row to its leaf's reference centre.
    is_radius: bool = False
    # The value is the least distance between two clusters. It is maximised, and needs no centres.
    is_spacing: bool = False

    @property
    def is_sum(self) -> bool:
        """Whether the cost is a sum over the rows, and so grows with their weights."""
        return not (self.is_radius or self.is_spacing)

    @property
    def job(self) -> Job:
        """What a GPU must have proved itself on. The spacing comes from a single linkage."""
        return Job.TREES | Job.EUCLIDEAN if self.is_spacing else Job.TREES


KMEANS = Objective(
    "kmeans",
    Norm.SQUARES,
    references=("builtin", "sklearn", "cuml"),
    auto_random_cuts="squared_gaps",
)
KMEDIANS = Objective("kmedians", Norm.CITYBLOCK, uses_medians=True)
KCENTER = Objective("kcenter", Norm.SQUARES, is_radius=True)
SPACING = Objective("spacing", Norm.SQUARES, is_spacing=True)

OBJECTIVES = {objective.name: objective for objective in (KMEANS, KMEDIANS, KCENTER, SPACING)}


def find_objective(name: str) -> Objective:
    """Look up an objective by the name that a user gave."""
    check_choice("objective", name, OBJECTIVES)
    return OBJECTIVES[name]
