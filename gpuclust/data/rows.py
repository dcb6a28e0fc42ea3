"""Split the first lines of a text file into cells, and find the separator that fits them best."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from gpuclust.data.limits import MAX_COLUMNS, MAX_LINE
from gpuclust.data.readings import PATTERNS

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
is_number = re.compile(
    r"[-+\u2212]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+]?\d++)?|inf|infinity)|true|false", re.I
).fullmatch
_is_moment = re.compile(rf"(?:{'|'.join(PATTERNS.values())})(?<=:\d\d)", re.I).fullmatch


class Row(NamedTuple):
    """A row of a text file, split into cells."""

    cells: list[str]
    numbers: list[str]  # the cells that are numbers
    filled: int  # how many cells are not empty
    line: int  # the line on which the row starts, from 0
    end: int  # the line after its last
    is_apart: bool  # An empty row is above it.

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


def split(lines: list[str], separator: str) -> list[Row]:
    """Split the lines at a separator, and return the non-empty rows."""
    delimiter = None if separator == " " else separator
    long_lines = (line for line in lines if len(line) >= MAX_COLUMNS)
    if any(len(line.split(delimiter, MAX_COLUMNS)) > MAX_COLUMNS for line in long_lines):
        raise ValueError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    # With a wrong separator a whole line is one cell, which may pass the csv module's own limit.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = list[Row](), 0
    for padded in reader:
        cells = list(map(str.strip, padded))
        if filled := len(cells) - cells.count(""):
            numbers, is_apart = list(filter(is_number, cells)), bool(rows) and rows[-1].end < line
            rows.append(Row(cells, numbers, filled, line, reader.line_num, is_apart))
        line = reader.line_num
    return rows


def find_separator(lines: list[str]) -> tuple[str, list[Row]]:
    """Return the separator that leaves the most characters inside numbers, and its rows.

    So "1,5;2,5" is read as two numbers with decimal commas, and not as 1, "5;2" and 5.
    """
    if 2 * sum(line.startswith("|") for line in lines) > sum(map(bool, map(str.strip, lines))):
        return "|", split(lines, "|")  # Markdown
    if (below := list(filter(None, map(str.strip, lines[1:])))) and all(map(_is_moment, below)):
        return "\t", split(lines, "\t")  # The spaces of dates and durations part no columns.
    text = "".join(lines)
    marks = [mark for mark in SEPARATORS.values() if mark in text or mark.isspace()]
    readings = {mark: split(lines, mark) for mark in marks}
    scores = {mark: _score(rows) for mark, rows in readings.items()}
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    best, second = ranked[:2]
    # In a table of text, the numbers that spaces find in sentences say nothing.
    is_spaced = scores[" "][0] and len({len(row.cells) for row in readings[" "]}) == 1
    if not (is_spaced or any(scores[mark][0] for mark in marks[:-1])):
        for mark in marks[:-1]:
            widths = {len(row.cells) for row in readings[mark][len(readings[mark]) // 4 :]}
            if len(widths) == 1 and min(widths) > 1:
                return mark, readings[mark]
    # Splitting at spaces also finds the number in a name such as "Sample 1", which inflates its
    # score. So the runner-up wins unless spaces give a more regular table.
    if best == " " and scores[second][0] and not _needs_spaces(second, readings):
        best = second
    return best, readings[best]


def _score(rows: list[Row]) -> tuple[bool, int]:
    """Rank a reading by whether it is a table with numbers, then by the characters in numbers."""
    in_numbers = sum(len("".join(row.numbers)) for row in rows)
    has_columns = 2 * sum(len(row.cells) > 1 for row in rows) >= len(rows)
    return has_columns and in_numbers > 0, in_numbers


def _needs_spaces(rival: str, readings: dict[str, list[Row]]) -> bool:
    """Tell whether spaces split the lines into a more regular table than the rival separator does.

    The more regular table is the one in which more rows have the same number of cells.
    """
    rows = readings[rival]
    # Start one row above the first numbers, to include any header.
    start = max(next(at for at, row in enumerate(rows) if row.numbers) - 1, 0)
    even, even_if_spaced = (
        max(Counter(len(row.cells) for row in readings[mark][start - len(rows) :]).values())
        for mark in (rival, " ")
    )
    if even != even_if_spaced:
        return even_if_spaced > even
    # In a tie, a rival other than the tab wins only if it splits a header too, since the comma in
    # "a 1,5" may be a decimal mark.
    if rival != "\t" and (rows[start].numbers or len(rows[start].cells) == 1):
        return True
    words = (cell.split() for row in rows for cell in row.cells)
    return any(len(parts) > 1 and all(map(is_number, parts)) for parts in words)
