"""The estimator's `features` option: which columns the cuts may use."""

import numbers
from typing import Any

import numpy as np


def feature_numbers(features: Any, n_features: int, names: Any) -> list[int]:
    """Convert column names, numbers or a boolean mask to column numbers, in the order given."""
    given = list(features) if np.ndim(features) else [features]
    if given and all(isinstance(each, bool | np.bool_) for each in given):
        if len(given) != n_features:
            raise ValueError(f"a mask of features must have {n_features} entries; got {len(given)}")
        given = np.flatnonzero(given).tolist()
    known = [f"x{number}" for number in range(n_features)] if names is None else list(names)
    found = []
    for each in given:
        if isinstance(each, str) and each in known:
            found.append(known.index(each))
        elif isinstance(each, numbers.Integral) and -n_features <= int(each) < n_features:
            found.append(int(each) % n_features)
        else:
            shown = ", ".join(map(repr, known[:10])) + ", ..." * (n_features > 10)
            raise ValueError(
                f"features must be numbers below {n_features} or names among {shown}; got {each!r}"
            )
    if not found:
        raise ValueError("features must name at least one column")
    return found
