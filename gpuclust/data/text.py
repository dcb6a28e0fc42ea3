"""The reader for delimited text, such as CSV and TSV."""

import gzip
import re
import warnings
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from gpuclust.data.layout import Layout, find_layout
from gpuclust.data.limits import CELL_BYTES, check_expansion, count_lines
from gpuclust.data.table import ROW_LABELS, Cells
from gpuclust.options import option

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 500, 2**19
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
# Before version 3.1, pandas' default parser could get the last digit of a float wrong.
_PANDAS_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACT_FLOAT_OPTIONS = {} if _PANDAS_IS_EXACT else {"float_precision": "round_trip"}


def read_text_file(path: Path, encoding: str, **options: Any) -> Cells:
    """Open a text file, gzipped or not, and read it as a table."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            return read_text(file, path.stat().st_size, **options)
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text; save it as CSV in UTF-8, end its "
            "name in .gz if it is gzipped, or name its encoding, as in "
            f"{option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}"
        ) from None
    except LookupError:
        raise ValueError(f"{option('encoding')} names no known encoding: {encoding!r}") from None


def read_text(
    file: IO[str],
    stored: int,
    verbatim: Collection[str],
    totals: bool | None,
    sheet_width: int = 0,
    **options: Any,
) -> Cells:
    """Read the non-empty rows as a table, indexed by line number, or by row number for a sheet.

    `stored` is the file's size in bytes. `verbatim` holds the casefolded names of the columns that
    stay text, so that 007 does not become 7. `sheet_width` is the number of columns if the text
    came from a sheet, and otherwise 0. The `options` are those of find_layout.
    """
    n_lines, n_characters = count_lines(file, stored)
    layout = find_layout(_sample(file, options["skip"] or 0), verbatim, **options)
    header, width = layout.header, max(layout.width, sheet_width)
    check_expansion(CELL_BYTES * n_lines * width, n_characters)  # short lines get padded
    if sheet_width:
        header = header and header + [""] * (width - len(header))
    layout = layout._replace(header=header, width=width)
    unit, above = ("row", layout.first.place) if sheet_width else ("line", layout.first.line)

    # The header usually tells which columns are to stay text, which saves a second pass.
    as_text = [
        place
        for place, name in enumerate(header or [])
        if name.casefold() in verbatim or not (place or name)
    ]
    cells = _parse(file, layout, above, as_text).rename_axis(unit).dropna(how="all")
    _warn_of_stray_quotes(cells, layout)
    if _ends_with_totals(cells) if totals is None else totals:
        cells = cells[:-1]
    names = _column_names(cells, layout)
    for place, name in names.items():
        if name.casefold() in (*verbatim, ROW_LABELS) and place not in as_text:
            cells[place] = _parse(file, layout, above, [place], usecols=[place])[place]
    table = cells[list(names)].set_axis(list(names.values()), axis="columns")
    return Cells(
        table, layout.decimal, ROW_LABELS if names.get(0) == ROW_LABELS else None, bool(header)
    )


def _sample(file: IO[str], skip: int) -> list[str]:
    """Return the lines from which to find the layout.

    A wide table gives fewer than _SAMPLE_LINES, but always a header and some rows.
    """
    lines = [*islice(file, skip), *file.readlines(_SAMPLE_CHARACTERS), *islice(file, 4)]
    return lines[: skip + _SAMPLE_LINES]


def _parse(
    file: IO[str], layout: Layout, above: int, as_text: list[int], **choice: Any
) -> pd.DataFrame:
    """Parse the rows of data with pandas, keeping the columns at the positions `as_text` as text.

    `above` is the number of lines above the first row, so that the index holds line numbers.
    """
    file.seek(0)
    with warnings.catch_warnings():
        # pandas merely warns when it drops the cells of a long row, which must be an error here.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        cells = pd.read_csv(
            file,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            skiprows=layout.first.place,
            header=None,
            names=range(layout.width),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            # Converters are used because a dtype for one column would slow down all the others.
            converters=dict.fromkeys(as_text, lambda cell: cell or None),
            **_EXACT_FLOAT_OPTIONS,
            **choice,
        )
    cells.index += above + 1
    return cells.copy()  # copying consolidates the columns, which makes a wide table much faster


def _warn_of_stray_quotes(cells: pd.DataFrame, layout: Layout) -> None:
    """Warn if an unclosed quote seems to have swallowed whole rows into one cell."""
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
    """Tell whether the last row holds the sums of the others and is also labelled as a total.

    A row of sums gets a warning whether it is so labelled or not.
    """
    numbers = cells.select_dtypes("number")
    last, sums = numbers.iloc[-1].dropna(), numbers[:-1].sum()
    texts = cells[-1:].select_dtypes(exclude="number").to_numpy().flat
    is_named = any(_TOTAL.fullmatch(str(cell).strip()) for cell in texts)
    rounding = 0.05 if is_named else 0.001
    if len(cells) < 3 or not last.any() or not np.allclose(last, sums[last.index], rounding, 0):
        return False
    done = (
        "is left out" if is_named else f"is clustered; set {option('totals', True)} to leave it out"
    )
    row = f"{cells.index.name} {cells.index[-1]}"
    warnings.warn(f"{row} holds the sums of those above, and {done}", stacklevel=5)
    return is_named


def _column_names(cells: pd.DataFrame, layout: Layout) -> dict[int, str]:
    """Return the name of each column that is in use, by its position in the row."""
    header, counts = layout.header, cells.count().tolist()
    given, why = dict(enumerate(header or [])), "the first column has no name, so it"
    # A separator at the start or the end of each line makes an empty column, which is left out.
    places = [place for place, count in enumerate(counts) if count or given.get(place)]
    if header and places[-1] >= len(header):
        # R's write.table has no cell above its row names, which never repeat.
        is_from_r = places[-1] == len(header) and counts[0] == counts[len(header)] == len(cells)
        if not (is_from_r and cells[0].is_unique and _are_labels(cells[0], layout.decimal)):
            line = f"{cells.index.name} {cells[places[-1]].first_valid_index()}"
            raise ValueError(f"{line} has more cells than the header's {len(header)}")
        given = dict(enumerate(["", *header]))
        why = "the header is one cell short, as R writes it, so the first column"
    names = {}
    is_unnamed = header and counts[0] and not given[0] and len(places) > 1
    if is_unnamed and _are_labels(cells[0], layout.decimal):
        warnings.warn(f"{why} is taken as row labels", stacklevel=5)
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


def _are_labels(column: pd.Series, decimal: str) -> bool:
    """Tell whether a column could be row labels: text or whole numbers, and not measurements."""
    texts = column.astype("string").fillna("nan").str.replace(decimal, ".")
    try:
        return bool((np.array(texts.tolist(), float) % 1 == 0).all())
    except ValueError:
        return True
