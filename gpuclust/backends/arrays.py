"""Tell what kind of array a value is, without loading CuPy."""

import sys
from typing import Any

import scipy.sparse

DLPACK_CUDA, DLPACK_MANAGED = 2, 13  # DLPack's codes for device and managed memory


def is_sparse(values: Any) -> bool:
    """Whether this is a sparse matrix of SciPy's or of CuPy's."""
    return scipy.sparse.issparse(values) or _is_cupy_sparse(values)


def _is_cupy_sparse(values: Any) -> bool:
    module = sys.modules.get("cupyx.scipy.sparse")
    return module is not None and module.issparse(values)


def stored_values(values: Any) -> Any:
    return values.data if _is_cupy_sparse(values) else values


def on_device(values: Any) -> bool:
    """Whether this is an array or a sparse matrix in GPU memory."""
    values = stored_values(values)
    if hasattr(values, "__dlpack_device__"):
        return values.__dlpack_device__()[0] in (DLPACK_CUDA, DLPACK_MANAGED)
    return hasattr(values, "__cuda_array_interface__")
