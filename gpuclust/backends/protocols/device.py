"""The contract of a backend's arrays and memory."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import Array


class Device(Protocol):
    """What either job may ask of a device: its arrays and its memory.

    Points are float32 or float64, and indices are int32. Other floats are float64 unless a contract
    says otherwise. `fixed_point_weights` are row weights as int64, whose sums are exact in any
    order.
    """

    name: str  # "numpy" or "cuda"
    device: str  # the hardware, in words
    xp: Any  # the array namespace
    prefers_matrix: bool  # it finds all the distances at once sooner than its engines could start
    scan_bytes: int  # what a tree's scans hold for each value, besides its code
    checks_results: bool  # each tree and linkage that it computes must pass a check

    def activate(self) -> AbstractContextManager[Any]:
        """Make this backend's device current. Every other call belongs inside."""

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        """Return the values as a C-contiguous array on the device, copying only if need be.

        The operations of a GPU's `xp` take a subnormal float32 for zero, even in a cast. This keeps
        it, so float32 rows must be widened here before `xp` computes with them or compares them.
        """

    def equal_weights(self, weight: Any, n_rows: int) -> Array:
        """Return the weights of rows that all weigh the same, as (n_rows,) or as one shared entry.

        The primitives of the trees take either form, but the same for weights and for
        fixed-point weights.
        """

    def row_numbers(self, like: Array) -> Array:
        """Return the int32 indices that select every row of an array."""

    def to_host(self, array: Array) -> np.ndarray:
        """Wait until the array has been computed, and return it as a NumPy array."""

    def synchronize(self) -> None:
        """Wait for all queued work."""

    def memory(self) -> tuple[int, int]:
        """Return how many bytes this process may use on the device, and how many are free now."""

    def peak_memory(self) -> int | None:
        """Return the most bytes held on the device since the last reset, or None if unknown."""

    def reset_peak_memory(self) -> None:
        """Lower the recorded peak to the memory that is held now."""
