"""The reader for Parquet files."""

import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.limits import CELL_BYTES, MAX_EXPANDED, check_expansion
from gpuclust.data.table import ROW_LABELS, Decoded, distinct, numbered
from gpuclust.data.values import Wanted

PARQUET = (".parquet", ".pq")
DASKS_INDEX = "__null_dask_index__"  # what Dask calls an index with no name


def read_parquet(
    file: Path, wanted: Wanted, groups: range | None = None, names: list[str] | None = None
) -> Decoded:
    """Read a Parquet file as a table. An index that pandas saved becomes a column of row labels.

    `groups` chooses some row groups. `names` are the columns of all the files in its folder.
    """
    import pyarrow.parquet  # slow to import

    schema = pyarrow.parquet.read_schema(file)
    saved = schema.pandas_metadata or {}
    stored = [name for name in schema.names if name not in saved.get("index_columns", ())]
    # The stored names are not those of the table if pandas had numbers or levels for names.
    is_plain = all(own["pandas_type"] == "unicode" for own in saved.get("column_indexes", ()))
    is_plain &= len(saved.get("column_indexes", ())) < 2
    needed = wanted.needed(names or stored) if is_plain else stored
    unread = [name for name in stored if name not in needed]
    table = _load(file, groups, [name for name in schema.names if name not in unread])
    if table.index.name == DASKS_INDEX:
        table.index.name = None
    has_header = is_plain or not isinstance(table.columns, pd.RangeIndex)
    table.columns = distinct(_joined(name) if has_header else f"x{name}" for name in table.columns)
    index, labels = table.index, None
    is_default = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(table)))
    if index.name is not None or not is_default:
        labels = _joined(tuple(ROW_LABELS if name is None else name for name in index.names))
        if labels not in table:
            table[labels] = index.map(_joined)
    table, lists = _spread_lists(numbered(table))
    return Decoded(table, labels, has_header, lists, left_out=unread)


def _load(file: Path, groups: range | None, names: list[str]) -> pd.DataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(file) as stored:
        groups = range(stored.num_row_groups) if groups is None else groups
        _check_size(file, stored, groups, set(names))
        table = stored.read_row_groups(groups, list(dict.fromkeys(names)))
    if not table.num_columns:  # The file may lack all that is wanted of its folder.
        return pd.DataFrame(index=range(table.num_rows))
    if saved := table.schema.pandas_metadata:
        # pandas cannot parse the names that it saves for nested types, such as list<item: float>.
        for column in saved["columns"]:
            if "<" in column["numpy_type"]:
                column["numpy_type"] = "object"
        table = table.replace_schema_metadata({"pandas": json.dumps(saved)})
    frame = table.to_pandas(date_as_object=False)
    for at, column in enumerate(table.columns):
        # With a null, whole numbers would become floats, which would round long ids.
        name = table.column_names[at]
        if column.null_count and pyarrow.types.is_integer(column.type) and name in frame:
            frame[name] = pd.array(column.to_pandas(integer_object_nulls=True).to_numpy())
    return frame


def _check_size(file: Path, stored: Any, groups: range, names: set[str]) -> None:
    """Refuse columns that would pass the size limit, before they take the memory."""
    import pyarrow.compute
    import pyarrow.parquet

    layout, expanded, texts = stored.metadata, 0, set()
    for group in map(layout.row_group, groups):
        for chunk in map(group.column, range(layout.num_columns)):
            path = chunk.path_in_schema
            if path in names or path.partition(".")[0] in names:
                expanded += max(CELL_BYTES * chunk.num_values, chunk.total_uncompressed_size)
                is_coded = chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page
                most = chunk.num_values * chunk.total_uncompressed_size * len(groups)
                if is_coded and most > MAX_EXPANDED and "DELTA" not in str(chunk.encodings):
                    texts.add(path)
    check_expansion(expanded, file.stat().st_size)
    # A dictionary holds a string once, however often it is used, so its uses are counted.
    with pyarrow.parquet.ParquetFile(file, read_dictionary=list(texts)) as coded:
        for path, group in product(texts, groups):
            for own in coded.read_row_group(group, [path]).column(0).chunks:
                while own.type.num_fields:
                    own = own.field(0) if pyarrow.types.is_struct(own.type) else own.values
                if pyarrow.types.is_dictionary(own.type):
                    lengths = pyarrow.compute.binary_length(own.dictionary).take(own.indices)
                    expanded += lengths.sum().as_py() or 0
            check_expansion(expanded, file.stat().st_size)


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
