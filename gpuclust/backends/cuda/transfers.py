"""Copy the host's values to the current device."""

from typing import Any

import cupy
import numpy as np

from gpuclust.backends.layout import Array


def upload(values: Any, dtype: Any = None) -> Array:
    """cupy.asarray would go through pinned host memory of up to twice the size, and keep it."""
    on_host = np.asarray(values, dtype, order="C")
    array = cupy.empty(on_host.shape, on_host.dtype)
    array.set(on_host)
    return array
