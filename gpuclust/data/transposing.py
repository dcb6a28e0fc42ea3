"""Turn a table whose rows are the features, such as genes, into one whose rows are the points."""

import warnings

import numpy as np
import pandas as pd

from gpuclust.data.cells import as_text, read_numbers
from gpuclust.data.table import ROW_LABELS, Cells, Names, listed, numbered, plain
from gpuclust.options import option


def transposed(cells: Cells, drop: Names, id: str | None) -> tuple[Cells, list[str], str | None]:
    """Make the first column the header, and the header the ids.

    The columns in `drop` go first. This also returns its other names, and `id`, where they
    must be of rows.
    """
    if cells.sparse is not None:
        raise ValueError(
            f"a sparse matrix takes no {option('transpose')}; transpose it before saving"
        )
    table, typed = cells.values, list(map(str, listed(drop)))
    own = {plain(name): name for name in table.columns}
    table = table.drop(columns=[own[plain(name)] for name in typed if plain(name) in own])
    is_own_id = id is not None and own.get(plain(id)) in table
    labels = own[plain(str(id))] if is_own_id else cells.row_labels or _label_column(table, cells)
    _refuse_annotations(table.drop(columns=labels or []), cells.decimal, typed)
    names = (
        as_text(table.pop(labels)) if labels else pd.Series([f"x{at}" for at in range(len(table))])
    )
    if (is_bad := names.isna() | names.duplicated()).any():
        fault = "has no name" if pd.isna(name := names[is_bad].iloc[0]) else f"repeats {name!r}"
        raise ValueError(f"{table.index.name} {is_bad.idxmax()} {fault}, but must name a column")
    if cells.decimal == "," and table.dtypes.map(lambda dtype: dtype.kind not in "fiub").any():
        # Numbers that were parsed already will share a column with text that has decimal commas.
        table = table.map(
            lambda cell: (
                str(cell).replace(".", ",") if isinstance(cell, float) and cell == cell else cell
            )
        )
    turned = numbered(table.T.set_axis(names.tolist(), axis="columns")).copy()
    if cells.has_header:
        turned.insert(0, ROW_LABELS, table.columns)
    rest = [name for name in typed if plain(name) not in own]
    return (
        Cells(turned, cells.decimal, ROW_LABELS if cells.has_header else None, bool(labels)),
        rest,
        None if is_own_id else id,
    )


def _label_column(table: pd.DataFrame, cells: Cells) -> str | None:
    """Return the first column if it names the rows: by text, or by numbers such as Entrez ids."""
    if not table.size:
        return None
    first = table.columns[0]
    numbers = read_numbers(table[first], cells.decimal, None)
    if numbers.is_wrong.any():
        return first
    if not cells.has_header or (numbers.values % 1).any() or table[first].duplicated().any():
        return None
    others = (read_numbers(table[name], cells.decimal, None).values for name in table.columns[1:])
    if plain(first) == "id" or all(np.nan_to_num(values % 1).any() for values in others):
        warnings.warn(f"column {first!r} is taken as the names of the rows", stacklevel=4)
        return first
    warnings.warn(
        f"column {first!r} is clustered like the others; if it names the rows, set "
        f"{option('id', first)}",
        stacklevel=4,
    )
    return None


def _refuse_annotations(table: pd.DataFrame, decimal: str, dropped: list[str]) -> None:
    """A column of text among columns of numbers would spoil every feature once it is a row."""
    texts = [
        name
        for name, dtype in table.dtypes.items()
        if dtype.kind not in "fiub" and read_numbers(table[name], decimal, None).is_wrong.all()
    ]
    if 0 < len(texts) < table.shape[1]:
        raise ValueError(
            f"column {texts[0]!r} holds text where the others hold numbers; "
            f"set {option('drop', [*dropped, *texts])}"
        )
