"""Explainable clustering: a small tree of `feature <= threshold` tests is the clustering."""

from gpuclust.explainable.estimator import ExplainableClustering
from gpuclust.explainable.tree import ThresholdTree

__all__ = ["ExplainableClustering", "ThresholdTree"]
