"""The contract of every primitive. Each has a NumPy form, a CUDA form and a naive oracle."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from gpuclust.backends.layout import Array
from gpuclust.backends.protocols.centers import CenterPrimitives
from gpuclust.backends.protocols.cut_scans import CutScanPrimitives
from gpuclust.backends.protocols.pairwise import PairwisePrimitives


class Backend(CenterPrimitives, CutScanPrimitives, PairwisePrimitives, Protocol):
    """Points are float32 or float64 and indices int32. Other floats are float64 unless said.

    `fixed_point_weights` are row weights as int64, whose sums are exact in any order.
    """

    name: str  # "numpy" or "cuda"
    device: str  # the hardware, in words
    xp: Any  # the array namespace
    for_small_input: bool  # it was chosen to spare small input the wait for a compiler

    def activate(self) -> AbstractContextManager[Any]:
        """Make this backend's device current. Every other call belongs inside."""

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        """A C-contiguous array on the device, copied only if need be."""

    def to_host(self, array: Array) -> np.ndarray:
        """Wait for the array and return it as NumPy's."""

    def synchronize(self) -> None:
        """Wait for all queued work."""

    def memory(self) -> tuple[int, int]:
        """The bytes that this process may use on the device: in all, and free now."""

    def peak_memory(self) -> int | None:
        """The most bytes that this process has held there since the reset, if that is known."""

    def reset_peak_memory(self) -> None:
        """Start from what is held now."""
