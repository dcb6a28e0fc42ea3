"""Explainable clustering: a small tree of `feature <= threshold` tests is the clustering."""

from gpuclust.explainable.estimator import ExplainableClustering
from gpuclust.explainable.labels import LabelRules, explain_labels
from gpuclust.explainable.tree.threshold_tree import ThresholdTree

__all__ = ["ExplainableClustering", "LabelRules", "ThresholdTree", "explain_labels"]
