"""The contract of every primitive. Each has a CPU form, a CUDA form and a naive oracle."""

from typing import Protocol

from gpuclust.backends.protocols.linkage import LinkageBackend
from gpuclust.backends.protocols.trees import TreeBackend
from gpuclust.backends.protocols.trees.bin_sums import BinSumPrimitives

__all__ = ["Backend", "LinkageBackend", "TreeBackend"]


class Backend(TreeBackend, BinSumPrimitives, LinkageBackend, Protocol):
    """A CPU or a GPU, which serves both jobs, and can hold a chunk of a larger table."""
