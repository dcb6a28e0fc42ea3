import numpy as np

from .arrays import store


class Generator:
    def __init__(self, bit_generator):
        self._host = np.random.Generator(bit_generator)

    def integers(self, low, high=None, size=None):
        return store(self._host.integers(low, high, size))

    def standard_normal(self, size=None):
        return store(self._host.standard_normal(size))


def default_rng(seed=None):
    """Like CuPy's, it gives other numbers than NumPy's does for the same seed."""
    return Generator(np.random.Philox(seed))
