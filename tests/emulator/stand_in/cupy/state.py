import os
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Emulation:
    reverse: bool = False  # the order of blocks, warps and lanes
    processes: int = 1  # that run the blocks of a launch side by side
    architecture: int = 900  # 750 has a smaller matrix instruction
    counts_sectors: bool = False  # adds the sectors that each launch touches to "kernel bytes"
    # These kernels do nothing. The variable reaches child processes too.
    broken: list[str] = field(default_factory=lambda: os.environ.get("BROKEN_KERNELS", "").split())
    device: int = 0
    n_devices: int = 2
    memory: int = 4 * 10**9
    allocator: object = None  # what set_allocator chose, if it was called
    # Bytes by (pool, device), where the pool may be None: in arrays, and taken from the driver.
    used: Counter = field(default_factory=Counter)
    taken: Counter = field(default_factory=Counter)
    # Our kernels' "launches", CuPy's own "operations", "waits", "uploads", bytes either way, and
    # the calls to "cudaMalloc". CuPy's operations also count their "result bytes", and its asarray
    # the "pinned bytes" that it would keep on the host.
    counts: Counter = field(default_factory=Counter)

    @property
    def pooled(self):
        """By device, the most bytes that the pools have held since they were emptied."""
        sizes = Counter()
        for (pool, device), size in self.taken.items():
            sizes[device] += size if pool else 0
        return sizes


emulation = Emulation()
