"""Data that needs no file: two small sets that scikit-learn ships, and Gaussian blobs."""

import numpy as np
import pandas as pd

from gpuclust.backends import get_backend
from gpuclust.backends.layout import Array
from gpuclust.backends.memory import require_free
from gpuclust.validation import MAX_ROWS, check_choice, check_count, check_seed

_ROWS_AT_ONCE = 2**16


def digits() -> pd.DataFrame:
    """Load 1,797 images of handwritten digits (Alpaydin and Kaynak; UCI) from scikit-learn.

    Returns
    -------
    DataFrame of shape (1797, 64)
        A row for each image of 8 x 8 pixels, without its class.

    Examples
    --------
    >>> import gpuclust
    >>> gpuclust.data.digits().shape
    (1797, 64)
    """
    from sklearn.datasets import load_digits  # slow to import

    return load_digits(as_frame=True).data


def iris() -> pd.DataFrame:
    """Load the measurements of 150 iris flowers (Fisher 1936) from scikit-learn.

    Returns
    -------
    DataFrame of shape (150, 4)
        A row for each flower, without its species.

    Examples
    --------
    >>> import gpuclust
    >>> list(gpuclust.data.iris().columns)
    ['sepal length (cm)', 'sepal width (cm)', 'petal length (cm)', 'petal width (cm)']
    """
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
    """Generate Gaussian clusters: centres drawn from N(0, 4I), plus noise from N(0, I).

    Parameters
    ----------
    n : int
        The number of rows.
    d : int
        The number of features.
    centers : int
        The number of clusters. Each row picks one uniformly at random.
    dtype : "float64" or "float32"
        The type of the result.
    seed : int
        Seeds the centres and the noise.
    backend : "numpy", "auto", "cuda" or "cuda:<device>"
        A GPU generates the rows itself and keeps them. They have the same centres as on the host,
        but other noise.

    Returns
    -------
    array of shape (n, d)
        A NumPy array, or a CuPy array if a GPU made it.

    Examples
    --------
    >>> import gpuclust
    >>> X = gpuclust.data.blobs(100, d=2, centers=3, dtype="float32")
    >>> X.shape, X.dtype.name
    ((100, 2), 'float32')
    """
    n, d, centers = check_count("n", n), check_count("d", d), check_count("centers", centers)
    check_choice("dtype", dtype, ("float64", "float32"))
    if n > MAX_ROWS:
        raise ValueError(f"n is {n:,}; the limit is {MAX_ROWS:,}")
    needed = (n * np.dtype(dtype).itemsize + 8 * centers) * d
    device = get_backend(backend)
    require_free(device, needed, f"making {n:,} x {d:,} points")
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
