from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Emulation:
    reverse: bool = False  # the order of blocks, warps and lanes
    processes: int = 1  # that run the blocks of a launch side by side
    device: int = 0
    n_devices: int = 2
    memory: int = 4 * 10**9
    held: Counter = field(default_factory=Counter)  # bytes in arrays, by device
    pooled: Counter = field(default_factory=Counter)  # the most held since the pool was emptied
    # Our kernels' "launches", CuPy's own "operations", "waits", "uploads", and bytes either way.
    counts: Counter = field(default_factory=Counter)


emulation = Emulation()
