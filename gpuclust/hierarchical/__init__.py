"""Exact agglomerative clustering."""

from gpuclust.hierarchical.dendrogram import cut
from gpuclust.hierarchical.driver import linkage
from gpuclust.hierarchical.estimator import AgglomerativeClustering
from gpuclust.hierarchical.min_size import MinSizeSpacing
from gpuclust.hierarchical.misfit import GaussianMisfit

__all__ = ["AgglomerativeClustering", "GaussianMisfit", "MinSizeSpacing", "cut", "linkage"]
