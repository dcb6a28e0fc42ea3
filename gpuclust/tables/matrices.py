"""Recognise a table that holds the distances among its rows, and not their features."""

import numpy as np
import pandas as pd

LEAST_ROWS = 3


class NoFeaturesError(ValueError):
    """A matrix of distances was given to a model that needs features."""


def as_distances(frame: pd.DataFrame) -> np.ndarray | None:
    """Return the square matrix, if the table's numbers are one or a triangle of one.

    Empty rows may lie between its rows, and then have no place in it.
    """
    if len(frame) > 2 * (frame.shape[1] + 1):
        return None
    square = _square(frame)
    return _square(frame.dropna(how="all")) if square is None else square


def _square(frame: pd.DataFrame) -> np.ndarray | None:
    n = len(frame)
    if n < LEAST_ROWS or frame.shape[1] < n - 1:
        return None
    D = frame.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
    if D.shape[1] == n + 1:  # The rows are labelled with numbers.
        D = D[:, 1:]
    if D.shape[1] == n - 1:  # A lower triangle with no diagonal has nothing in its last column.
        D = np.column_stack([D, np.full(n, np.nan)])
    if D.shape == (n, n) and np.array_equal(D > 0, np.tri(n)) and np.isnan(D[0, 1:]).all():
        raise ValueError(
            "this is a triangle of distances with no row for its first point; add that row at "
            "the top, with its name and a 0"
        )
    if D.shape != (n, n) or np.nan_to_num(D.diagonal()).any():
        return None
    sides = D[np.tril_indices(n, -1)], D.T[np.tril_indices(n, -1)]
    # The other half of a triangle is empty, or as some programs write it, zeros.
    halves = [side for side in sides if np.nan_to_num(side).any()]
    if not halves or not np.allclose(halves[0], halves[-1], 1e-6, 0) or halves[0].min() < 0:
        return None
    # A few rows of 0 and 1, or of counts that start at zero, may fall so by chance.
    if len(np.unique(halves[0])) < LEAST_ROWS or (len(halves) == 1 and not halves[0].all()):
        return None
    square = np.zeros((n, n))
    square[np.tril_indices(n, -1)] = halves[0]
    return square + square.T
