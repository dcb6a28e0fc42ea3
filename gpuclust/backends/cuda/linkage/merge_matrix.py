"""A round of merges on the cluster matrix."""

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.layout import Array, ClusterMatrix, Unions


def merge_matrix(matrix: ClusterMatrix, unions: Unions, added_variances: Array, link: int) -> None:
    sizes = len(matrix.values), len(matrix.active)
    grid = len(added_variances), blocks_for(len(matrix.active) + len(added_variances))
    launch("merge_matrix", grid, *matrix, *unions, added_variances, *sizes, link)
