"""The kinds of job. Each has its own kernels, and so its own self-check."""

from enum import Flag, auto

from gpuclust.backends.layout import Norm


class Job(Flag):
    """All but TREES are the linkages and measures under some metrics. A spacing tree needs two."""

    NONE = 0  # It launches none of our kernels.
    TREES = auto()
    EUCLIDEAN = auto()  # with cosine, correlation and the other metrics that map to it
    CITYBLOCK = auto()
    CHEBYSHEV = auto()
    MINKOWSKI = auto()
    HAVERSINE = auto()
    BOXLESS = auto()  # bits, sparse rows, ratios and given matrices

    @property
    def title(self) -> str:
        """Name one kind in a message."""
        return "trees" if self is Job.TREES else f"{str(self.name).lower()} linkages"


JOB_OF_NORM = {
    Norm.SQUARES: Job.EUCLIDEAN,
    Norm.CITYBLOCK: Job.CITYBLOCK,
    Norm.CHEBYSHEV: Job.CHEBYSHEV,
    Norm.MINKOWSKI: Job.MINKOWSKI,
    Norm.ARC: Job.HAVERSINE,
}
