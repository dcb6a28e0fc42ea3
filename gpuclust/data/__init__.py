"""Points to cluster: named sets, generated ones and users' files."""

from gpuclust.data.builtin import blobs, digits, iris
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
    "read_dataset",
    "read_points",
]
