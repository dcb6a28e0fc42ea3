"""Turn a table whose rows are the features, such as genes, into one whose rows are the points."""

import numpy as np
import pandas as pd

from gpuclust.data.readings import Reading, as_numbers, place
from gpuclust.data.table import ROW_LABELS, Decoded, distinct, matching, numbered, plain
from gpuclust.data.values import Wanted, find_column_readings, typed
from gpuclust.options import notify, option


def transposed(
    decoded: Decoded, drop: list[str], id: str | None, decimal: str | None
) -> tuple[Decoded, list[str]]:
    """Make the first column the header, and the header the row labels.

    The columns in `drop` go first. This also returns its other names, which must be of rows.
    If `id` names a column, that becomes the header, and the row labels take its name.
    """
    if decoded.sparse is not None:
        raise ValueError(
            f"a sparse matrix takes no {option('transpose')}; transpose it before saving"
        )
    dropped = matching(decoded.frame, drop)
    table = decoded.frame.drop(columns=list(dropped)).dropna(how="all")
    own_id = next(iter(matching(table, [] if id is None else [str(id)])), None)
    labels = own_id or (
        decoded.row_labels if decoded.row_labels in table else _labels(decoded, table)
    )
    names = [None] * len(table) if labels is None else table.pop(labels).tolist()
    names = distinct(
        f"x{at}" if pd.isna(own) else str(own).removesuffix(".0") for at, own in enumerate(names)
    )
    values = typed(
        table,
        find_column_readings(decoded._replace(frame=table, row_labels=None), Wanted(), decimal),
    )
    if 2 * len(numbers := values.select_dtypes("number").columns) >= table.shape[1]:
        _check_annotations(values.drop(columns=numbers), drop)
        table = values[numbers]
    turned = numbered(pd.DataFrame(table.to_numpy().T, columns=names, copy=False))
    row_labels = distinct([*names, own_id or ROW_LABELS])[-1] if decoded.has_header else None
    if row_labels:
        turned.insert(0, row_labels, table.columns)
    rest = [name for name in drop if name not in dropped.values()]
    return Decoded(
        turned, row_labels, labels is not None, left_out=[*dropped, *filter(None, [own_id])]
    ), rest


def _labels(decoded: Decoded, table: pd.DataFrame) -> str | None:
    """Return the first column if it names the rows: by text, or by numbers such as Entrez ids."""
    if not table.size:
        return None
    name, first = table.columns[0], table.iloc[:, 0]
    if first.dtype.kind not in "fiub":
        is_number = ~np.isnan(as_numbers(first, Reading(), skips_text=True))
        return None if is_number.all() and not decoded.has_header else name
    if not decoded.has_header or (first % 1).any() or not first.is_unique:
        return None
    if plain(name) == "id" or (table.iloc[:, 1:].select_dtypes("number") % 1).any().all():
        notify(f"column {name!r} is taken as the names of the rows")
        return name
    notify(
        f"column {name!r} is clustered like the others; if it names the rows, set "
        f"{option('id', name)}"
    )
    return None


def _check_annotations(texts: pd.DataFrame, drop: list[str]) -> None:
    """A column of text among columns of numbers would spoil every feature once it is a row."""
    for name, column in texts.items():
        is_number = ~np.isnan(as_numbers(column.astype(str), Reading(), skips_text=True))
        if is_number.any():
            row = int((column.notna() & ~is_number).argmax())
            raise ValueError(
                f"{place(column, row)} holds {column.iloc[row]!r:.40} among numbers; mend it, or "
                f"set {option('drop', [*drop, name])}"
            )
    if len(texts.columns):
        names = ", ".join(map(repr, texts.columns))
        notify(f"the text in {names} describes the features, and is left out")
