"""Measures of a clustering."""

from gpuclust.metrics.dasgupta import dasgupta_cost
from gpuclust.metrics.explanation_size import wad, waes
from gpuclust.metrics.partitions import criteria, profile
from gpuclust.metrics.price import price

__all__ = ["criteria", "dasgupta_cost", "price", "profile", "wad", "waes"]


def __dir__() -> list[str]:
    """Offer only the public names to tab completion."""
    return __all__
