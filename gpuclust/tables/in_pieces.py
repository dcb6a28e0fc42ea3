"""Draft the schema of a table in pieces, from the sample that it would give in memory."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.distributed.pieces import Compute, Pieces, over_pieces
from gpuclust.tables.columns import distinct
from gpuclust.tables.fitting import EUCLIDEAN, Draft, sample_positions
from gpuclust.tables.frames import as_frame, is_frame
from gpuclust.tables.options import TableOptions
from gpuclust.tables.roles import MOST_NAMED_CATEGORIES, Sample
from gpuclust.validation import column_names


def draft(
    pieces: Pieces, options: TableOptions, numbers_are_an_array: bool, compute: Compute
) -> Draft | None:
    """Return None if the rows are taken as they are, as `prepare` does."""
    is_array = not (is_frame(pieces.template) or pieces.may_have_text)
    is_asked = options.ask_for_a_table() or pieces.may_have_text
    if not is_asked and (is_array or numbers_are_an_array):
        return None
    asked, _ = options.by_column(pieces.shape[1], column_names(pieces.template))
    named = [at for at, role in asked.items() if role in ("category", "flag")]
    return Draft(_sample_of(pieces, named, compute), options, EUCLIDEAN, is_array)


def _sample_of(pieces: Pieces, named: list[int], compute: Compute) -> Sample:
    """One pass gives the rows, and the distinct cells of the columns of text and those `named`."""
    template, positions = as_frame(pieces.template), sample_positions(*pieces.shape)
    places = {at for at, dtype in enumerate(template.dtypes) if dtype.kind not in "fiubM"}
    starts = pieces.lengths.cumsum() - pieces.lengths
    own = np.split(positions, positions.searchsorted(starts[1:]))
    tasks = [
        (part, rows - start) for part, rows, start in zip(pieces.stored, own, starts, strict=True)
    ]
    found = over_pieces(partial(_of_piece, sorted(places | set(named))), tasks, compute)
    frame = pd.concat([rows for rows, _ in found if len(rows)])
    frame.attrs = frame.attrs or template.attrs
    return Sample(frame, positions, lambda at: [c for _, cells in found for c in cells.get(at, ())])


def _of_piece(places: list[int], task: tuple[Any, np.ndarray]) -> tuple[Any, dict[int, list[Any]]]:
    frame, cells = as_frame(task[0]), {}
    for at in places:
        with suppress(TypeError):  # Lists have no distinct values, and are left out.
            cells[at] = distinct(frame.iloc[:, at])[: 2 * MOST_NAMED_CATEGORIES]
    return frame.iloc[task[1]], cells
