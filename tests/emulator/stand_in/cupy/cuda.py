from types import SimpleNamespace

from .state import emulation


class Device:
    def __init__(self, device=None):
        self.id = emulation.device if device is None else int(device)
        self._previous = []

    def __enter__(self):
        if not 0 <= self.id < emulation.n_devices:
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        self._previous.append(emulation.device)
        emulation.device = self.id
        return self

    def __exit__(self, *_):
        emulation.device = self._previous.pop()


def set_allocator(allocator=None):
    """Every emulated array has an allocation of its own already."""


class Stream:
    def synchronize(self):
        emulation.counts["waits"] += 1


def get_current_stream():
    return Stream()


class MemoryPool:
    def get_limit(self):
        return 0

    def used_bytes(self):
        return emulation.held[emulation.device]

    def total_bytes(self):
        return emulation.pooled[emulation.device]

    def free_bytes(self):
        return self.total_bytes() - self.used_bytes()

    def free_all_blocks(self):
        emulation.pooled[emulation.device] = self.used_bytes()


def get_default_memory_pool():
    return MemoryPool()


runtime = SimpleNamespace(
    driverGetVersion=lambda: 0,
    runtimeGetVersion=lambda: 0,
    getDeviceCount=lambda: emulation.n_devices,
    getDeviceProperties=lambda device: {
        "name": b"CUDA emulator",
        "major": 0,
        "minor": 0,
        "totalGlobalMem": emulation.memory,
    },
    memGetInfo=lambda: (emulation.memory - MemoryPool().total_bytes(), emulation.memory),
)
