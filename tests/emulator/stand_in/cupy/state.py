from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Emulation:
    reverse: bool = False  # the order of blocks, warps and lanes
    device: int = 0
    n_devices: int = 2
    memory: int = 4 * 10**9
    held: Counter = field(default_factory=Counter)  # bytes in arrays, by device
    pooled: Counter = field(default_factory=Counter)  # the most held since the pool was emptied
    counts: Counter = field(default_factory=Counter)  # launches, uploads and downloads


emulation = Emulation()
