"""Read a table whose rows come in blocks, so that every block gets the same codes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpuclust.distributed.blocks import Blocks, Compute, over_parts
from gpuclust.tables import frames
from gpuclust.tables.frames import MOST_CATEGORIES, MOST_NAMED_CATEGORIES, Table
from gpuclust.validation import column_names, feature_numbers


def outline(blocks: Blocks, categorical: Any, compute: Compute) -> Table:
    """Return the table's names and categories. Its values mean nothing.

    The rules of read_table decide, from a small table that has each distinct value of the columns
    that may be categories.
    """
    import pandas as pd  # slow to import

    template, (n_rows, width) = frames.as_frame(blocks.template), blocks.shape
    places = {place for place, dtype in enumerate(template.dtypes) if dtype.kind not in "fiub"}
    if categorical is not None and np.size(categorical):
        places |= set(feature_numbers(categorical, width, column_names(template), "categorical"))
    found = over_parts(partial(_distinct, sorted(places)), blocks.parts, compute) if places else []
    distinct = {
        place: pd.concat([own[place] for own in found]).drop_duplicates() for place in places
    }
    # A table of few rows may have fewer categories.
    size = max([min(n_rows, 2 * MOST_CATEGORIES), *map(len, distinct.values())])
    small = pd.DataFrame(np.zeros((size, width)), columns=template.columns)
    for place, values in distinct.items():
        cycle = np.arange(size) % len(values) if len(values) else np.zeros(size, int)
        small.isetitem(place, values.reset_index(drop=True).reindex(cycle).reset_index(drop=True))
    return frames.read_table(small, categorical, takes_missing=True)


def _distinct(places: list[int], block: Any) -> dict[int, Any]:
    frame = frames.as_frame(block)
    # One more than the limit is enough to refuse a column.
    most = MOST_NAMED_CATEGORIES + 1
    return {place: frame.iloc[:, place].dropna().drop_duplicates().iloc[:most] for place in places}


def block_reader(table: Table) -> Callable[[Any], np.ndarray]:
    """Return the function that gives a block's part of the table's values."""
    return partial(_values, table._replace(values=table.values[:0]))


def _values(table: Table, block: Any) -> np.ndarray:
    frame = frames.as_frame(block)
    values = np.empty(frame.shape)
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place]
        if place in table.categories:
            values[:, place] = frames.recoded(*frames.factorized(column), table.categories[place])
        elif (numbers := frames.as_numbers(column)) is None:
            raise ValueError(f"column {table.name(place)!r} is mostly numbers, but also holds text")
        else:
            values[:, place] = numbers
    return values
