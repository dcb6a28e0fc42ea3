"""Other libraries' device arrays: which device holds one, and how it becomes CuPy's."""

from typing import Any

import cupy

from gpuclust.backends.arrays import DLPACK_MANAGED


def device_holding(array: Any) -> int:
    """Return the number of an array's device. cupy.asarray would copy it to the current one."""
    if isinstance(array, cupy.ndarray):
        return array.device.id
    if hasattr(array, "__dlpack_device__"):
        kind, index = array.__dlpack_device__()
        # Managed memory may give 0 for any device, so CuPy looks its address up.
        return cupy.from_dlpack(array).device.id if kind == DLPACK_MANAGED else index
    address = array.__cuda_array_interface__["data"][0]
    if not address:  # an empty array is on no device
        return cupy.cuda.Device().id
    return cupy.cuda.UnownedMemory(address, 0, array).device_id


def imported(values: Any) -> Any:
    """Return what cupy.asarray should be given for a device array. Nothing is copied.

    DLPack makes our stream wait for the exporter's. __cuda_array_interface__ does so only if it
    names that stream, and PyTorch's does not.
    """
    if isinstance(values, cupy.ndarray) or not hasattr(values, "__dlpack__"):
        return values
    return cupy.from_dlpack(values)
