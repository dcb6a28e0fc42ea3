"""Data to cluster: named data sets, generated points and readers for users' files."""

from gpuclust.data.builtin import blobs, digits, iris
from gpuclust.data.chunks import read_chunks
from gpuclust.data.files import read_dataset, read_points
from gpuclust.data.published import DataUnavailableError, load
from gpuclust.data.table import Dataset

__all__ = [
    "DataUnavailableError",
    "Dataset",
    "blobs",
    "digits",
    "iris",
    "load",
    "read_chunks",
    "read_dataset",
    "read_points",
]


def __dir__() -> list[str]:
    """Offer only the public names to tab completion."""
    return __all__
