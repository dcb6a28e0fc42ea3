"""Tell tables from arrays, and give either as a DataFrame of pandas."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.backends import is_sparse, on_device, to_host
from gpuclust.validation import column_names


def is_frame(X: Any) -> bool:
    if type(X).__name__ == "LazyFrame":
        raise TypeError("X is a LazyFrame; pass X.collect()")
    return hasattr(X, "columns") and type(X).__module__.startswith(("pandas", "polars"))


def named(X: Any) -> Any:
    """Give a DataFrame's columns text for names, so that a year or a tuple names one too."""
    if not isinstance(X, pd.DataFrame) or (names := column_names(X)) in (None, list(X.columns)):
        return X
    renamed = X.copy(deep=False)
    renamed.columns = names
    return renamed


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return named(X)
    if is_frame(X):
        frame = X.to_pandas()
        for own in X.get_columns():
            if own.dtype.is_integer() and own.null_count():  # Floats would round the large ones.
                frame[own.name] = pd.array(own.to_list(), "Int64")
        return frame
    values = np.asarray(
        X.toarray() if is_sparse(X) else to_host(X), None if hasattr(X, "dtype") else object
    )
    if values.ndim != 2:
        raise ValueError(f"X must have rows and columns; got shape {values.shape}")
    return pd.DataFrame(values, copy=False).infer_objects()


def may_have_text(X: Any) -> bool:
    """Tell, without reading its numbers, whether X could have a column of anything else."""
    if is_frame(X):
        return not all(
            dtype.kind in "fiub" if hasattr(dtype, "kind") else _is_number_of_polars(dtype)
            for dtype in X.dtypes
        )
    if is_sparse(X) or on_device(X):
        return False
    dtype = X.dtype if hasattr(X, "dtype") else np.asarray(X).dtype
    return getattr(dtype, "kind", "f") in "OU" and any(
        isinstance(cell, str) for cell in np.asarray(X).flat
    )


def _is_number_of_polars(dtype: Any) -> bool:
    return dtype.is_numeric() or dtype.to_python() is bool


def find_columns(X: Any, names: list[str] | None, n_columns: int, wanted: Any) -> list[int]:
    """Return where a fitted table's `wanted` columns are in X: by name, if both have names."""
    if not (names and (own := column_names(X))):
        if (width := np.shape(X)[-1]) != n_columns:
            raise ValueError(f"X has {width} features, but the tree has {n_columns}")
        return list(wanted)
    if own == names:
        return list(wanted)
    counts = Counter(own)
    places = {name: at for at, name in enumerate(own) if counts[name] == 1}
    if lacking := [names[column] for column in wanted if names[column] not in places]:
        raise ValueError(f"X must have one column of each of these names: {lacking}")
    return [places[names[column]] for column in wanted]
