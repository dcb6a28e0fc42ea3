"""Cut a range of floats into subranges that every chunk numbers alike, without sharing edges.

Each float has a key, an integer in the same order. Dropping a key's last bits gives its subrange,
so a few rounds of cutting bring any range down to single values.
"""

import numpy as np

_SIGN = np.uint64(2**63)


def keys_of(values: np.ndarray) -> np.ndarray:
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # Adding 0 turns -0 into 0.
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def shifts_for(low: np.ndarray, high: np.ndarray, n_subranges: int) -> np.ndarray:
    """Count the bits to drop from a key's offset, so that each range has at most n_subranges."""
    return np.frexp(((keys_of(high) - keys_of(low)) // np.uint64(n_subranges)).astype(float))[1]


def subranges_of(values: np.ndarray, low: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return (keys_of(values) - keys_of(low)) >> shifts.astype(np.uint64)
