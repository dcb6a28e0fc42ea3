"""The reader for Parquet files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.limits import CELL_BYTES, check_expansion
from gpuclust.data.table import ROW_LABELS, Cells, numbered

PARQUET = (".parquet", ".pq")
DASKS_INDEX = "__null_dask_index__"  # what Dask calls an index with no name


def read_parquet(file: Path, groups: range | None = None, unwanted: Any = None) -> Cells:
    """Read a Parquet file as a table. An index that pandas saved becomes a column of row labels.

    `groups` chooses some row groups. With `unwanted`, those columns and the index are not read.
    """
    table, labels = _load(file, groups, unwanted), None
    if table.index.name == DASKS_INDEX:
        table.index.name = None
    has_header = not isinstance(table.columns, pd.RangeIndex)
    table.columns = [_joined(name) if has_header else f"x{name}" for name in table.columns]
    index = table.index
    is_default = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(table)))
    if index.name is not None or not is_default:
        labels = _joined(tuple(ROW_LABELS if name is None else name for name in index.names))
        if labels not in table:
            table[labels] = index.map(_joined)
    table, lists = _spread_lists(numbered(table))
    return Cells(table, row_labels=labels, has_header=has_header, lists=lists)


def _load(file: Path, groups: range | None, unwanted: Any) -> pd.DataFrame:
    """Read the file into a DataFrame, once its metadata shows that it is within the size limit."""
    import pyarrow.parquet  # slow to import

    layout = pyarrow.parquet.read_metadata(file)
    own = map(layout.row_group, range(layout.num_row_groups) if groups is None else groups)
    chunks = (group.column(at) for group in own for at in range(layout.num_columns))
    expanded = sum(
        max(CELL_BYTES * each.num_values, each.total_uncompressed_size) for each in chunks
    )
    check_expansion(expanded, file.stat().st_size)
    with pyarrow.parquet.ParquetFile(file) as stored:
        schema, names = stored.schema_arrow, None
        if unwanted is not None:
            index = (schema.pandas_metadata or {}).get("index_columns", ())
            names = [name for name in schema.names if name not in (*unwanted, *index)]
        table = stored.read(names) if groups is None else stored.read_row_groups(groups, names)
    if saved := table.schema.pandas_metadata:
        # pandas cannot parse the names that it saves for nested types, such as list<item: float>.
        for column in saved["columns"]:
            if "<" in column["numpy_type"]:
                column["numpy_type"] = "object"
        table = table.replace_schema_metadata({"pandas": json.dumps(saved)})
    # An integer column with a null would otherwise become floats, which would round long ids.
    return table.to_pandas(integer_object_nulls=True)


def _joined(label: Any) -> str:
    """Return a label as text, with the levels of a MultiIndex joined by spaces."""
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def _spread_lists(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Replace each column `e` of equally long numeric lists by the columns e[0], e[1], ...

    Also return the new columns' names by the old one's. A column of uneven lists, or of lists of
    text, stays as it is, and is an error only if it is then clustered.
    """
    parts, lists, start = [], {}, 0
    for place in np.flatnonzero(table.dtypes == np.dtype(object)).tolist():
        column = table.iloc[:, place]
        first = column.iloc[0]
        if not (isinstance(first, np.ndarray) and first.size and first.dtype.kind in "fiub"):
            continue
        if any(cell is None or len(cell) != len(first) for cell in column):
            continue
        names = lists[column.name] = [f"{column.name}[{entry}]" for entry in range(len(first))]
        entries = pd.DataFrame(np.stack(column.tolist()), table.index, names, copy=False)
        parts += [table.iloc[:, start:place], entries]
        start = place + 1
    return pd.concat([*parts, table.iloc[:, start:]], axis=1) if lists else table, lists
