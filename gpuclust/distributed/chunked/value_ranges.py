"""Cut a range of floats into parts that every chunk numbers alike, with no need to agree on edges.

Each float has a key, an integer in the same order. Dropping a key's last bits gives its part, so a
few rounds of cutting bring any range down to single values.
"""

import numpy as np

_SIGN = np.uint64(2**63)


def keys_of(values: np.ndarray) -> np.ndarray:
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # Adding 0 turns -0 into 0.
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def shifts_for(low: np.ndarray, high: np.ndarray, n_parts: int) -> np.ndarray:
    """Count the bits to drop from a key's offset in each range, to leave at most n_parts parts."""
    return np.frexp(((keys_of(high) - keys_of(low)) // np.uint64(n_parts)).astype(float))[1]


def parts_of(values: np.ndarray, low: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return (keys_of(values) - keys_of(low)) >> shifts.astype(np.uint64)
