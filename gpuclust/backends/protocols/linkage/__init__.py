"""The contracts of the primitives of linkages."""

from typing import Protocol

from gpuclust.backends.protocols.device import Device
from gpuclust.backends.protocols.linkage.distance_blocks import BlockPrimitives
from gpuclust.backends.protocols.linkage.pairwise import PairwisePrimitives
from gpuclust.backends.protocols.linkage.rounds import RoundPrimitives
from gpuclust.backends.protocols.points import PointPrimitives


class LinkageBackend(
    Device, PointPrimitives, PairwisePrimitives, RoundPrimitives, BlockPrimitives, Protocol
):
    """All that a linkage, or a measure of its distances, may ask for."""
