"""Data to cluster: named data sets, generated points and readers for users' files.

The modules here only decode. Each public name is imported on its first use, since the rest of the
package imports those modules, and two of the names also prepare a table.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuclust.data.builtin import blobs, digits, iris
    from gpuclust.data.chunks import read_chunks
    from gpuclust.data.published import DataUnavailableError, load
    from gpuclust.data.table import Dataset
    from gpuclust.tables.datasets import read_dataset, read_points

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
_HOMES = ("data.table", "data.builtin", "data.published", "data.chunks", "tables.datasets")


def __dir__() -> list[str]:
    """Offer only the public names to tab completion."""
    return __all__


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gpuclust.data' has no attribute {name!r}")
    homes = (importlib.import_module(f"gpuclust.{home}") for home in _HOMES)
    return next(getattr(home, name) for home in homes if hasattr(home, name))
