"""How often each whole number occurs."""

import numpy as np


def count_values(values: np.ndarray, n_bins: int) -> np.ndarray:
    return np.bincount(values, minlength=n_bins)
