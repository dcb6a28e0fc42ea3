"""The threshold tree: its nodes, its rules, and its forms as text and JSON."""

from gpuclust.explainable.tree.threshold_tree import ThresholdTree

__all__ = ["ThresholdTree"]
