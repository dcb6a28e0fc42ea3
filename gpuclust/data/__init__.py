"""Points to cluster: named sets, generated ones and users' files."""

from gpuclust.data.builtin import blobs, digits, iris
from gpuclust.data.files import read_points
from gpuclust.data.published import DataUnavailableError, load

__all__ = ["DataUnavailableError", "blobs", "digits", "iris", "load", "read_points"]
