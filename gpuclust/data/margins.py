"""Tell the rows of a table from what surrounds them: titles, headers, units and notes.

The columns of numbers and dates are the evidence. A row with words in them is not data.
"""

import re
from collections import Counter
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd

from gpuclust.data.readings import MISSING, PATTERNS
from gpuclust.data.rows import Row, is_number
from gpuclust.options import option

_MOST_HEADER_ROWS, _MOST_TITLE_ROWS = 5, 50
_is_date = re.compile("|".join(PATTERNS.values()), re.I).fullmatch
# A number with a currency or percent sign, thousands separators, or a bound such as <0.5.
_is_written = re.compile(r"[-+(]?[^\w\s(\[#]? ?-?\d[\d.,'\u2019\s]*[^\w\s\]]?").fullmatch
_is_remark = re.compile(r"#( |#|$)|(sources?|notes?) ?:|[^:]*:$", re.I).match
_is_footnote = re.compile(r"[*(\[\u00a9\u00b9\u2020]|(sources?|notes?)\b|\w+:", re.I).match


def kind_of(cell: str) -> str | None:
    """Return None if the cell has no value. Na is sodium."""
    if is_number(cell):
        return "number"
    if cell.lower() in MISSING and cell != "Na":
        return None
    return "date" if _is_date(cell) else "number" if _is_written(cell) else "text"


class Head:
    """A file's first rows. Their lower half shows what each column holds."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        long = [row for row in rows if row.filled > 1 and not _is_remark(row.cells[0])]
        body = long if 3 * len(long) > len(rows) else rows
        lower = body[len(body) // 2 :]
        self.width = Counter(len(row.cells) for row in lower).most_common(1)[0][0]
        cells: dict[int, list[str]] = {}
        for row in lower:
            for at, cell in enumerate(row.cells):
                if cell:
                    cells.setdefault(at, []).append(cell)
        self.used = sorted(cells)
        self.kinds = {}  # of the columns of numbers and of dates
        for at, own in cells.items():
            kinds = Counter(filter(None, map(kind_of, own[:: len(own) // 10 + 1])))
            kind = max(("number", "date", "text"), key=kinds.__getitem__)
            if kinds and kind != "text":
                self.kinds[at] = kind

    def values(self, row: Row) -> list[int]:
        """Return the places where a row has a number or a date, like the rest of the column."""
        return [at for at, kind in self.kinds.items() if kind_of(row.cell(at)) == kind]

    def words(self, row: Row) -> list[int]:
        """Return the places where it has something else instead."""
        return [at for at, kind in self.kinds.items() if kind_of(row.cell(at)) not in (kind, None)]

    def recurring(self, number: int) -> list[int]:
        """Return the places where a row has a cell that a later row has too."""
        row = self.rows[number]
        below = [own for own in self.rows[number + 1 :] if own.cells != row.cells or not self.kinds]
        filled = [at for at, cell in enumerate(row.cells) if cell]
        return [at for at in filled if any(own.cell(at) == row.cells[at] for own in below)]

    def is_full(self, row: Row) -> bool:
        """Tell whether a row spans the table. A header may lack the name of its first column."""
        has_corner = not row.cell(self.used[0]) and row.filled >= len(self.used) - 1
        return has_corner or 2 * row.filled > len(self.used)

    def is_names(self, row: Row) -> bool:
        return self.is_full(row) and bool(self.words(row)) and not self.values(row)


def below_title(sample: Head) -> tuple[int, int]:
    """Return the number of the first row that spans the table, and of the first that is part of it.

    Those between them are sparse: names of groups of columns, or rows with few values.
    """
    rows = sample.rows
    if len(rows) > 2 and all(len(b.cells) == len(a.cells) + 1 for a, b in pairwise(rows)):
        return 0, 0  # a triangle of distances
    full = (
        at for at, row in enumerate(rows) if sample.is_full(row) and not _is_comment(sample, at)
    )
    first = next(full, 0)
    # A preamble may be as wide as the table, but then the header is wider, or is set apart from it.
    for at in range(first + 1, min(first + _MOST_TITLE_ROWS, len(rows) - 1)):
        row, above = rows[at], rows[first:at]
        is_wider = len(above[0].cells) < sample.width and row.filled > max(
            own.filled for own in above
        )
        is_apart = row.is_apart and at - first < len(rows) - at and row.cells != above[0].cells
        if (is_wider or is_apart) and (sample.is_names(row) or (is_wider and not sample.kinds)):
            is_data = len(above) > 1 and len(above[-1].cells) == sample.width and not is_apart
            first = first if is_data else at
    top = first
    while top and not rows[top].is_apart and not _is_comment(sample, top - 1):
        row = rows[top - 1]
        is_title = row.filled == 1 and any(row.cells[: sample.used[0] + 1])
        if not sample.values(row) and (is_title or len(row.cells) < sample.width - 1):
            break
        top -= 1
    return first, top


def _is_comment(sample: Head, number: int) -> bool:
    """A comment just above the data may be their header, as numpy.savetxt writes it."""
    row, below = sample.rows[number], sample.rows[number + 1 : number + 2]
    if not (below and _is_remark(row.cells[0])):
        return False
    spans = len(row.cells) - sample.width in (0, 1) and row.filled >= len(sample.used)
    return not spans or sample.is_names(below[0]) or bool(_is_remark(below[0].cells[0]))


def is_header(sample: Head, number: int) -> bool:
    """Tell whether a row holds the column names, or raise ValueError if it could be either."""
    row, below = sample.rows[number], sample.rows[number + 1 :]
    if not below:
        return not row.numbers
    if not sample.kinds:
        return 2 * len(sample.recurring(number)) <= row.filled
    words, values = sample.words(row), sample.values(row)
    if len(words) > len(values):
        return True
    if _rises(row, values) and _has_odd_text(sample, number):
        return True  # such as the times of a series, beside the word gene
    if _counts_up(row, values) and not all(_counts_up(own, values) for own in below[:3]):
        numbers = [float(row.cells[at]) for at in values]
        others = pd.to_numeric([own.cell(at) for own in below for at in values], errors="coerce")
        is_outside = 2 * np.sum((others >= numbers[0]) & (others <= numbers[-1])) < len(others)
        are_years = numbers[0] >= 1900 and numbers[-1] <= 2100
        has_fractions = bool(np.nansum(others % 1))
        is_scale = is_outside and (are_years or (has_fractions and numbers[0] >= 100))
        if words or is_scale or len(values) > 4 or not row.cell(sample.used[0]):
            return True
        if not (are_years or has_fractions or len(values) > 3):
            return False
    elif not words:
        # A name above a column of text, and nothing above the numbers, is no sign of data.
        return not values and not row.cell(sample.used[0]) and not sample.recurring(number)
    elif all(row.cells[at][0].isalpha() for at in words) and len(words) > 1:
        return True
    raise ValueError(
        f"line {row.line + 1} could be a header or a row of data; "
        f"set {option('header', True)} or {option('header', False)}, or pass over a title "
        f"with {option('skip')}"
    )


def _rises(row: Row, places: list[int]) -> bool:
    numbers = pd.to_numeric([row.cell(at) for at in places], errors="coerce")
    return len(numbers) > 2 and bool((np.diff(numbers) > 0).all())


def _has_odd_text(sample: Head, number: int) -> bool:
    """Tell whether a row's first cell is text that is written unlike all those below it."""
    first, *below = (row.cell(sample.used[0]) for row in sample.rows[number:])

    def look(cell: str) -> tuple[bool, bool]:
        return cell.islower(), any(map(str.isdigit, cell))

    return kind_of(first) == "text" and len(below) > 2 and look(first) not in map(look, below)


def _counts_up(row: Row, places: list[int]) -> bool:
    """Tell whether numbers may be column names: 0, 1, 2, or years, or wavelengths."""
    cells = [row.cell(at) for at in places]
    if not cells or not all(re.fullmatch(r"\d+(\.\d+)?", cell) for cell in cells):
        return False
    steps = set(np.diff(np.array(cells, float)).tolist())
    is_even = all(map(str.isdecimal, cells)) and (
        steps == {1} or (len(cells) > 2 and len(steps) == 1)
    )
    return cells == ["0"] == row.cells or (
        min(steps, default=0) > 0 and (is_even or len(cells) > 9)
    )


def header_end(sample: Head, first: int) -> int:
    """Return the number of the row after a header that starts at `first`, and after any units."""
    further = range(first + 1, min(first + _MOST_HEADER_ROWS, len(sample.rows) - 1))
    return first + 1 + len(list(takewhile(lambda at: _continues(sample, first, at), further)))


def _continues(sample: Head, first: int, number: int) -> bool:
    row, above = sample.rows[number], sample.rows[first:number]
    if sample.values(row):
        return False
    # Units may all be dashes. Under levels of names, pandas gives its index's name a row.
    is_index = len(above) > 1 and row.cells[0] and row.filled == 1 and not above[-1].cells[0]
    if sample.kinds and (is_index or set(row.cells) <= {"", "-"}):
        return True
    words, recurring = sample.words(row), sample.recurring(number)
    if not sample.kinds and len(below := sample.rows[number + 1 :]) > 7:
        few = [at for at in sample.used if 2 * len({own.cell(at) for own in below}) <= len(below)]
        words = [at for at in few if kind_of(row.cell(at)) and at not in recurring]
    if words and any(
        row.cell(at) and not any(own.cell(at) for own in above) for at in sample.used[1:]
    ):
        return True  # It names a column that had no name.
    if not words or recurring or (not sample.kinds and len(words) < 3):
        return False
    if len(words) == 1 < row.filled and not re.match(r"[(\[{]", row.cells[words[0]]):
        count = len(above)
        raise ValueError(
            f"line {row.line + 1} could be part of the header or a row of data; set "
            f"{option('header', count + 1)} or {option('header', count)}, for its number of rows"
        )
    return True


def column_names(header: list[Row], width: int, used: list[int]) -> list[str]:
    """Take the first row that names each column differently, or else join the rows as needed."""
    levels = [[row.cell(at) for at in range(width)] for row in header]
    for level in levels:
        names = [level[at] for at in used]
        if len(levels) == 1 or (all(names[1:]) and len(set(names)) == len(names)):
            return [
                name or next(filter(None, own), "")
                for name, *own in zip(level, *levels, strict=True)
            ]
    for upper, lower in pairwise(levels):  # A merged cell is stored in its first column only.
        for at in range(1, width):
            upper[at] = upper[at] or (upper[at - 1] if lower[at] else "")
    names = levels[0]
    for level in levels[1:]:
        counts = Counter(names)
        names = [
            name if name and counts[name] == 1 else f"{name} {more}".strip()
            for name, more in zip(names, level, strict=True)
        ]
    return names


def first_note(sample: Head, last_rows: list[Row]) -> Row | None:
    """Return the first of the footnotes that end a file, if it has any."""
    found, first = None, sample.used[0]
    n_words = np.median([len(row.cell(first).split()) for row in sample.rows])
    for row in reversed(last_rows):
        start = next(filter(None, row.cells))
        is_lone, words = row.filled == 1 and bool(any(row.cells[: first + 1])), sample.words(row)
        is_sparse = (is_lone and len(sample.used) > 1) or len(row.cells) != sample.width
        is_prose = len(start.split()) > n_words + 1 or bool(_is_footnote(start))
        is_remark = _is_remark(start) and (is_sparse or words or row.is_apart or " " in start)
        is_aside = is_sparse and (is_lone or row.is_apart or _is_footnote(start))
        if is_remark or (is_prose and is_aside and len(sample.values(row)) < 2):
            found = row
        elif sample.values(row) or not (is_sparse or words):
            break
        elif row.is_apart or is_prose or (is_sparse and is_lone and (words or len(row.cells) == 1)):
            found = row
    return found
