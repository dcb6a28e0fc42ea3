"""Measures of a clustering."""

from gpuclust.metrics.dasgupta import dasgupta_cost
from gpuclust.metrics.explanation_size import wad, waes
from gpuclust.metrics.partitions import criteria, profile

__all__ = ["criteria", "dasgupta_cost", "profile", "wad", "waes"]
