"""Read a DataFrame of pandas or Polars, or an array, as numbers and codes of categories."""

import numbers
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuclust.backends import is_sparse, on_device, to_host
from gpuclust.validation import check_points, column_names, feature_numbers

if TYPE_CHECKING:
    import pandas as pd

# Text with more values than the second, or than the first and half the rows, is no category.
FEW_CATEGORIES, MOST_CATEGORIES = 10, 50
MOST_NAMED_CATEGORIES = 1000  # for a column that the user names as categorical


class ColumnsError(ValueError):
    """Some columns need a decision. The message has a line for each."""


class Table(NamedTuple):
    """A categorical column holds each value's place in its list. A missing value is NaN."""

    values: Any  # (n_rows, n_columns), which may be in chunks
    names: list[str] | None
    categories: dict[int, list[Any]]  # by column: its distinct values, sorted

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"


def is_frame(X: Any) -> bool:
    if type(X).__name__ == "LazyFrame":
        raise TypeError("X is a LazyFrame; pass X.collect()")
    return hasattr(X, "columns") and type(X).__module__.startswith(("pandas", "polars"))


def as_frame(X: Any) -> "pd.DataFrame":
    import pandas as pd  # slow to import

    if isinstance(X, pd.DataFrame):
        return X
    if is_frame(X):
        # NumPy would turn whole numbers with a null into floats, which round the large ones.
        return pd.DataFrame(
            {
                own.name: pd.array(own.to_list())
                if own.dtype.is_integer() and own.null_count()
                else own.to_numpy()
                for own in X.get_columns()
            }
        )
    values = np.asarray(
        X.toarray() if is_sparse(X) else to_host(X), None if hasattr(X, "dtype") else object
    )
    if values.ndim != 2:
        raise ValueError(f"X must have rows and columns; got shape {values.shape}")
    return pd.DataFrame(values)


def may_have_text(X: Any) -> bool:
    """Tell, without reading its numbers, whether X could have a column of anything else."""
    if is_frame(X):
        return not all(
            dtype.kind in "fiub" if hasattr(dtype, "kind") else dtype.is_numeric()
            for dtype in X.dtypes
        )
    dtype = X.dtype if hasattr(X, "dtype") else None if on_device(X) else np.asarray(X).dtype
    if getattr(dtype, "kind", "f") not in "OU":
        return False
    return any(isinstance(cell, str) for cell in np.asarray(X).flat)


def text_of(category: Any) -> str:
    """Return the text by which a category is matched, so that 1, 1.0 and "1" are the same."""
    return (
        repr(float(category)).removesuffix(".0") if isinstance(category, float) else str(category)
    )


def has_too_many_values(n_values: int, n_rows: int, *, is_named: bool) -> bool:
    most = min(max(n_rows // 2, FEW_CATEGORIES), MOST_CATEGORIES)
    return n_values > (MOST_NAMED_CATEGORIES if is_named else most)


def as_numbers(column: "pd.Series") -> np.ndarray | None:
    """Return a column as floats, with NaN where it has no value, or None if it is not numbers."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    try:
        return column.astype(object).to_numpy(na_value=np.nan).astype(np.float64)
    except (TypeError, ValueError):
        return None


def as_codes(column: "pd.Series") -> tuple[np.ndarray, list[Any]]:
    """Return each row's place among the column's sorted values, or NaN, and those values."""
    codes, values = factorized(column)
    if all(isinstance(value, numbers.Real) and np.isfinite(float(value)) for value in values):
        values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    else:
        values = list(map(text_of, values))
    ordered = sorted(set(values))
    return recoded(codes, values, ordered), ordered


def recoded(codes: np.ndarray, values: list[Any], known: list[Any]) -> np.ndarray:
    """Turn places in `values` into places in `known`, or -1 if absent. A code of -1 becomes NaN."""
    places = {text_of(value): place for place, value in enumerate(known)}
    # A reader that took a column of codes for numbers has dropped their leading zeros.
    bare = {text.lstrip("0") or "0": place for text, place in places.items() if text.isdecimal()}
    found = (
        places.get(text, -1 if isinstance(value, str) else bare.get(text, -1))
        for value, text in zip(values, map(text_of, values), strict=True)
    )
    return np.array([*found, np.nan])[codes]


def read_table(X: Any, categorical: Any, *, takes_missing: bool) -> Table:
    """Read X, or raise one error that lists every column that needs a decision."""
    names, by_name = column_names(X), dict[str, str]()
    if categorical is None and not may_have_text(X):
        table = Table(to_host(check_points(X, finite=False)), names, {})
    else:
        table, by_name = _read_columns(as_frame(X), names, categorical)
    faults, dropped = [f"{name!r} {fault}" for name, fault in by_name.items()], list(by_name)
    for column in np.flatnonzero(np.isinf(table.values).any(axis=0)).tolist():
        row = np.isinf(table.values[:, column]).argmax()
        faults.append(f"{table.name(column)!r} contains infinity in row {row}")
        dropped.append(table.name(column))
    gaps, advice = np.isnan(table.values), []
    for column in np.flatnonzero(gaps.any(axis=0)).tolist():
        if gaps[:, column].all():
            faults.append(f"{table.name(column)!r} has no values")
            dropped.append(table.name(column))
        elif not takes_missing:
            faults.append(f"{table.name(column)!r} contains NaN in row {gaps[:, column].argmax()}")
            advice = ["pass missing='median' or missing='mean'"]
    if faults:
        advice += [f"drop {list(dict.fromkeys(dropped))} from X"] * bool(dropped)
        raise ColumnsError(decisions(faults, " and ".join(advice)))
    return table


def decisions(faults: list[str], advice: str) -> str:
    """Word the faults of a table's columns, and what settles them, as one message."""
    if len(faults) == 1:
        return f"column {faults[0]}; {advice}"
    listed = "".join(f"\n  {fault}" for fault in faults)
    return f"these columns need a decision:{listed}\nto settle them all, {advice}"


def _read_columns(
    frame: "pd.DataFrame", names: list[str] | None, categorical: Any
) -> tuple[Table, dict[str, str]]:
    """Also return the fault of each column that has one."""
    import pandas as pd  # slow to import

    if 0 in frame.shape or (names and len(set(names)) < len(names)):
        raise ValueError(
            f"X must have rows, and columns of distinct names; got shape {frame.shape}"
        )
    named = []
    if categorical is not None and np.size(categorical):
        named = feature_numbers(categorical, frame.shape[1], names, "categorical")
    table, faults = Table(np.zeros(frame.shape), names, {}), {}
    for place in range(frame.shape[1]):
        column, name = frame.iloc[:, place], table.name(place)
        if place not in named and (values := as_numbers(column)) is not None:
            table.values[:, place] = values
            if names and pd.api.types.infer_dtype(column) in ("string", "categorical"):
                warnings.warn(
                    f"column {name!r} is read as numbers; if those are codes, pass "
                    f"categorical=[{name!r}]",
                    stacklevel=2,
                )
            continue
        given = column.dropna().astype(object)
        odd = [cell for cell in given if not isinstance(cell, str | numbers.Real | np.bool_)]
        if odd and place not in named:
            kind = type(odd[0]).__name__
            faults[name] = f"holds a {kind}, which is neither a number nor text"
            if isinstance(column.dtype, pd.CategoricalDtype):
                faults[name] += ", so it is a category only if categorical= names it"
            continue
        table.values[:, place], table.categories[place] = as_codes(column)
        count, is_text = len(table.categories[place]), pd.to_numeric(given, errors="coerce").isna()
        if place not in named and 0 < 2 * is_text.sum() < len(given) and count > FEW_CATEGORIES:
            faults[name] = f"is mostly numbers, but holds {given[is_text].iloc[0]!r:.40}"
        elif has_too_many_values(count, len(frame), is_named=place in named):
            faults[name] = too_many_values(count, "categorical=", is_named=place in named)
    return table, faults


def too_many_values(count: int, key: str, *, is_named: bool) -> str:
    unless = f" unless {key} names it" * (not is_named and count <= MOST_NAMED_CATEGORIES)
    return f"has {count:,} different values, too many for a category{unless}"


def find_columns(X: Any, names: list[str] | None, n_columns: int, wanted: Any) -> list[int]:
    """Return where a fitted table's `wanted` columns are in X: by name, if both have names."""
    own = list(getattr(X, "columns", ()))
    if not (names and any(isinstance(name, str) for name in own)):
        if (width := np.shape(X)[-1]) != n_columns:
            raise ValueError(f"X has {width} features, but the tree has {n_columns}")
        return list(wanted)
    if own == names:
        return list(wanted)
    if lacking := [names[column] for column in wanted if own.count(names[column]) != 1]:
        raise ValueError(f"X must have one column of each of these names: {lacking}")
    return [own.index(names[column]) for column in wanted]


def read_fitted_column(column: "pd.Series", name: str, categories: Any, fill: Any) -> np.ndarray:
    """Read new values of a fitted column as numbers, or as codes with -1 for an unseen category.

    `categories` is None for numbers, and `fill` is None if no value may be missing.
    """
    if categories is not None:
        codes, given = factorized(column)
        values = recoded(codes, given, categories)
        if (is_unseen := values < 0).any():
            warnings.warn(
                f"column {name!r} has {len(set(codes[is_unseen])):,} categories that the fit did "
                f"not see, such as {given[codes[is_unseen.argmax()]]!r:.40}; their rows pass the "
                "tests 'is not' and 'not in'",
                stacklevel=2,
            )
        fill = None if fill is None else categories.index(fill)
    elif (floats := as_numbers(column)) is None:
        raise ValueError(f"column {name!r} held numbers in the fit, but now holds something else")
    else:
        values = floats
    values = values if fill is None else np.where(np.isnan(values), fill, values)
    if not (is_finite := np.isfinite(values)).all():
        kind = "NaN" if np.isnan(values[is_finite.argmin()]) else "infinity"
        raise ValueError(f"X contains {kind} in row {is_finite.argmin()}, column {name!r}")
    return values


def factorized(column: "pd.Series") -> tuple[np.ndarray, list[Any]]:
    codes, distinct = column.factorize()
    return codes, [value.item() if isinstance(value, np.generic) else value for value in distinct]
