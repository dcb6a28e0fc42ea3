"""Exact agglomerative clustering."""

from gpuclust.hierarchical.dendrogram import cut
from gpuclust.hierarchical.estimator import AgglomerativeClustering
from gpuclust.hierarchical.linkage import linkage
from gpuclust.hierarchical.linkages.custom import GaussianMisfit
from gpuclust.hierarchical.min_size import MinSizeSpacing

__all__ = ["AgglomerativeClustering", "GaussianMisfit", "MinSizeSpacing", "cut", "linkage"]
