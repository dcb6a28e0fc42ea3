"""A round of merges on the clusters' means."""

from gpuclust.backends.cuda.launcher import launch, warps
from gpuclust.backends.layout import Array, Unions


def merge_means(means: Array, variances: Array, unions: Unions) -> None:
    count = len(unions.offsets) - 1
    launch("merge_means", warps(count), means, variances, *unions, count, means.shape[1])
