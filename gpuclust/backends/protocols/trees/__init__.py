"""The contracts of the primitives of threshold trees."""

from typing import Protocol

from gpuclust.backends.protocols.device import Device
from gpuclust.backends.protocols.points import PointPrimitives
from gpuclust.backends.protocols.trees.centers import CenterPrimitives
from gpuclust.backends.protocols.trees.cut_scans import CutScanPrimitives


class TreeBackend(Device, PointPrimitives, CenterPrimitives, CutScanPrimitives, Protocol):
    """All that growing a tree and pricing it may ask for."""
