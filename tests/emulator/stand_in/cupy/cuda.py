from types import SimpleNamespace

from . import allocators
from .allocators import MemoryPool, get_allocator, set_allocator, using_allocator
from .state import emulation

__all__ = [
    "Device",
    "MemoryPool",
    "Stream",
    "UnownedMemory",
    "get_allocator",
    "get_current_stream",
    "nvrtc",
    "runtime",
    "set_allocator",
    "using_allocator",
]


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


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id=-1):
        if device_id < 0 and not ptr:
            raise RuntimeError("UnownedMemory requires explicit device ID for a null pointer.")
        array = owner.__cuda_array_interface__["emulated"]
        self.device_id = array.device.id if device_id < 0 else device_id


class Stream:
    def synchronize(self):
        emulation.counts["waits"] += 1


def get_current_stream():
    return Stream()


nvrtc = SimpleNamespace(getVersion=lambda: (0, 0))
runtime = SimpleNamespace(
    driverGetVersion=lambda: 0,
    runtimeGetVersion=lambda: 0,
    getDeviceCount=lambda: emulation.n_devices,
    getDeviceProperties=lambda device: {
        "name": " ".join(["CUDA emulator", *emulation.broken]).encode(),
        "uuid": bytes([device]),
        "major": 0,
        "minor": 0,
        "totalGlobalMem": emulation.memory,
    },
    memGetInfo=lambda: (allocators.free_memory(), emulation.memory),
)
