"""Data that needs no file of the user's."""

import numpy as np
import pandas as pd

from gpuclust.backends import get_backend
from gpuclust.backends.layout import Array
from gpuclust.backends.memory import budget
from gpuclust.validation import MAX_ROWS, check_choice, check_count, check_seed

_ROWS_AT_ONCE = 2**16


def digits() -> pd.DataFrame:
    """1,797 images of 8 x 8 pixels (Alpaydin and Kaynak; UCI), as scikit-learn ships them."""
    from sklearn.datasets import load_digits  # slow to import

    return load_digits(as_frame=True).data


def iris() -> pd.DataFrame:
    """150 flowers (Fisher 1936), as scikit-learn ships them."""
    from sklearn.datasets import load_iris

    return load_iris(as_frame=True).data


def blobs(
    n: int,
    d: int = 16,
    centers: int = 20,
    dtype: str = "float64",
    seed: int = 0,
    *,
    backend: str = "numpy",
) -> Array:
    """n rows of d features: centres drawn from N(0, 4I), plus N(0, I) noise.

    A GPU makes and keeps the rows itself, about the same centres but with other random numbers.
    """
    n, d, centers = check_count("n", n), check_count("d", d), check_count("centers", centers)
    check_choice("dtype", dtype, ("float64", "float32"))
    if n > MAX_ROWS:
        raise ValueError(f"n is {n:,}; the limit is {MAX_ROWS:,}")
    needed = (n * np.dtype(dtype).itemsize + 8 * centers) * d
    device = get_backend(backend)
    budget(device, max(needed, device.memory()[0]), needed, f"making {n:,} x {d:,} points")
    random = np.random.default_rng(check_seed(seed))
    with device.activate():
        means = device.asarray(2 * random.standard_normal((centers, d)))
        random = random if device.xp is np else device.xp.random.default_rng(seed)
        points = device.xp.empty((n, d), dtype)
        for start in range(0, n, _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, n - start)
            own_means = means[random.integers(0, centers, size=count)]
            points[start : start + count] = own_means + random.standard_normal((count, d))
    return points
