"""Tables in delimited text, such as CSV and TSV."""

import csv
import gzip
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from gpuclust.data.layout import Layout, find_layout
from gpuclust.data.table import ROW_LABELS, Cells

_SAMPLE_LINES = 500
_UNNAMED = re.compile(r"^Unnamed: \d+$")  # what pandas calls a column that had no name
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
# Before 3.1, pandas could be one digit off by default.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EVERY_DIGIT = {} if _IS_EXACT else {"float_precision": "round_trip"}


def read_text_file(path: Path, encoding: str, **options: Any) -> Cells:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        return read_text(lambda: opener(path, "rt", encoding=encoding), "line", **options)
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text; save it as CSV in UTF-8, end its "
            "name in .gz if it is gzipped, or name its encoding, as in data.encoding=cp1252 or "
            "data.encoding=utf-16"
        ) from None
    except LookupError:
        raise ValueError(f"data.encoding names no known encoding: {encoding!r}") from None


def read_text(
    opened: Callable[[], IO[str]],
    unit: str,
    verbatim: Collection[str],
    totals: bool | None,
    **options: Any,
) -> Cells:
    """The rows that are not empty, indexed by "line" or by "row".

    The columns in `verbatim`, by casefolded name, stay as they are written: 007 is not 7.
    """
    try:
        with opened() as file:
            layout = find_layout(list(islice(file, _SAMPLE_LINES)), named=verbatim, **options)
            first = 1 + (layout.lines_above if unit == "line" else layout.rows_above)
            cells = _parse(file, layout, first).dropna(how="all").rename_axis(unit)
            _warn_of_stray_quotes(cells, layout)
            if _ends_with_totals(cells) if totals is None else totals:
                cells = cells[:-1]
            names = _column_names(cells, layout.names)
            for place, name in names.items():
                if name.casefold() in (*verbatim, ROW_LABELS):
                    cells[place] = _parse(file, layout, first, usecols=[place], dtype=str)[place]
    except (csv.Error, EOFError, gzip.BadGzipFile, pd.errors.ParserWarning) as error:
        raise ValueError(str(error)) from None
    labels = ROW_LABELS if names.get(0) == ROW_LABELS else None
    return Cells(
        cells[list(names)].rename(columns=names), layout.decimal, labels, layout.names is not None
    )


def _parse(file: IO[str], layout: Layout, first: int, **choice: Any) -> pd.DataFrame:
    file.seek(0)
    with warnings.catch_warnings():
        # pandas only warns when it drops cells.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        cells = pd.read_csv(
            file,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            skiprows=layout.rows_above,
            header=None,
            names=range(layout.width),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            **_EVERY_DIGIT,
            **choice,
        )
    return cells.set_axis(cells.index + first)


def _warn_of_stray_quotes(cells: pd.DataFrame, layout: Layout) -> None:
    for _, column in cells.select_dtypes(exclude="number").items():
        texts = column.astype(str)
        for line, text in texts[texts.str.contains("\n", regex=False, na=False)].items():
            if text.count(layout.separator) >= layout.width - 1:
                problem = "opens a quote that runs over what look like further rows"
                warnings.warn(
                    f"{cells.index.name} {line} {problem}, which count as one cell", stacklevel=5
                )
                return


def _ends_with_totals(cells: pd.DataFrame) -> bool:
    """Only if the last row both holds the sums of the others and says so."""
    numbers = cells.select_dtypes("number")
    last, sums = numbers.iloc[-1].dropna(), numbers[:-1].sum()
    is_named = any(_TOTAL.fullmatch(str(cell).strip()) for cell in cells.iloc[-1])
    rounding = 0.05 if is_named else 0.001
    if len(cells) < 3 or not last.any() or not np.allclose(last, sums[last.index], rounding, 0):
        return False
    done = "is left out" if is_named else "is clustered; set data.totals=true to leave it out"
    row = f"{cells.index.name} {cells.index[-1]}"
    warnings.warn(f"{row} holds the sums of those above, and {done}", stacklevel=5)
    return is_named


def _column_names(cells: pd.DataFrame, header: list[str] | None) -> dict[int, str]:
    """By place in the row."""
    given = {place: _UNNAMED.sub("", name) for place, name in enumerate(header or [])}
    # A separator at the start or the end of each line makes a column of nothing.
    places = [place for place in cells if given.get(place) or cells[place].notna().any()]
    if header and places[-1] >= len(header):
        line = f"{cells.index.name} {cells[places[-1]].first_valid_index()}"
        raise ValueError(f"{line} has more cells than the header's {len(header)}")
    names = {}
    if header and len(places) > 1 and not given[0] and 0 in places and _are_labels(cells[0]):
        warnings.warn("the first column has no name, so it is taken as row labels", stacklevel=5)
        names[places.pop(0)] = ROW_LABELS
    if header and (bare := [place + 1 for place in places if not given.get(place)]):
        warnings.warn(
            f"column {bare[0]} has no name in the header, but is read as data", stacklevel=5
        )
    names |= {place: given.get(place) or f"x{count}" for count, place in enumerate(places)}
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} columns are called {name!r}; give each a name of its own")
    return names


def _are_labels(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column % 1 == 0).all())
