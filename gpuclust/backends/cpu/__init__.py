"""The primitives on NumPy arrays: vectorised Numba loops on all cores. This is backend="numpy"."""
