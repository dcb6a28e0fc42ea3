"""Ways to make points hard for the integer filter."""

import numpy as np


def with_outliers(random, X):
    X[random.integers(len(X), size=3), random.integers(X.shape[1], size=3)] = 1e8
    return X


HOSTILE = {
    "outliers": with_outliers,
    "offset": lambda random, X: X + 1e5,
    "two far groups": lambda random, X: X + 1e4 * (np.arange(len(X)) % 2)[:, None],
    "heavy tails": lambda random, X: X / random.normal(size=X.shape),
    "one dominant column": lambda random, X: X * np.r_[1e4, np.ones(X.shape[1] - 1)],
    "rows of all sizes": lambda random, X: X * 10.0 ** random.uniform(-25, 8, (len(X), 1)),
    "near copies": lambda random, X: X[np.arange(len(X)) % 9] + 1e-4 * X,
    "all rounded one way": lambda random, X: np.abs(X).round() + 0.499,
}
