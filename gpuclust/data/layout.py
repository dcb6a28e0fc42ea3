"""Work out from a text file's first lines where its table starts and how it writes numbers.

Where two readings are both plausible, the error names the option that chooses between them.
"""

import re
from collections import Counter
from collections.abc import Collection
from itertools import dropwhile, pairwise
from typing import NamedTuple

from gpuclust.data.rows import SEPARATORS, Row, find_separator, is_number, split
from gpuclust.options import option
from gpuclust.validation import check_choice

DECIMALS = {"point": ".", "comma": ","}
# A cell that holds one of these, in any letter case, has no value.
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# A number with a currency or percent sign, or with thousands separators.
_WRITTEN_NUMBER = re.compile(r"[-+]?[^\w\s(\[]? ?\d[\d.,' ]*[^\w\s)\]]?")
_UNNAMED = re.compile(r"^Unnamed: \d+$")  # what pandas calls a column that had no name
# R's write.table quotes the header and the row names, which tells a lone name from a title.
_ONE_COLUMN_FROM_R = re.compile(r'"[^"\n]+"\n"[^"\n]+"[ \t][-\d.,e+]+\n?')


class Layout(NamedTuple):
    """How the table in a text file is written."""

    separator: str
    decimal: str
    header: list[str] | None
    width: int  # the most cells in a row
    first: Row  # the first row of data


def find_layout(
    lines: list[str],
    named: Collection[str],
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    skip: int | None,
) -> Layout:
    """Work out the layout of a table from its first lines, wherever an option is None.

    `named` holds the casefolded names of the id and class columns. A first row that contains one of
    them is the header.
    """
    if separator:
        mark = _mark("separator", separator, SEPARATORS)
        rows = split(lines, mark, skip or 0)
    else:
        mark, rows = find_separator(lines, skip or 0)
    if not rows:
        raise ValueError("it has no rows")
    if skip is None and not _ONE_COLUMN_FROM_R.fullmatch("".join(lines[:2])):
        rows = _below_title(rows, commas_in_doubt=mark == "," and not separator)
    if header is None:
        header = any(cell.casefold() in named for cell in rows[0].cells) or _has_header(rows)
    body = rows[1:] if header else rows
    if not body:
        raise ValueError("it has a header but no rows")
    return Layout(
        separator=mark,
        decimal=_mark("decimal", decimal, DECIMALS) if decimal else _decimal_mark(body, mark),
        header=_names(rows[0].cells, body[0], mark) if header else None,
        width=max(len(row.cells) for row in rows),
        first=body[0],
    )


def _names(cells: list[str], first: Row, separator: str) -> list[str]:
    """Return the column names in a header row, with "" for a column that has none."""
    # numpy.savetxt starts its header with a # and a space.
    if cells[0] == "#" and separator.isspace() and len(cells) > len(first.cells):
        cells = cells[1:]
    return [_UNNAMED.sub("", name) for name in (cells[0].removeprefix("# "), *cells[1:])]


def _mark(key: str, value: str, marks: dict[str, str]) -> str:
    """Return the character that an option means, whether it was given by name or as itself."""
    if value in marks.values():
        return value
    check_choice(option(key), value, marks)
    return marks[value]


def _below_title(rows: list[Row], commas_in_doubt: bool) -> list[Row]:
    """Return the rows from the header on, without any title above it.

    A title is a row of text with fewer cells than the table. A row with numbers is never skipped.
    `commas_in_doubt` says that the comma was only guessed to be the separator.
    """
    widths = Counter(row.filled for row in rows if row.numbers)
    if not widths:  # In a table of text alone, only a line of one cell can be told for a title.
        is_table = 2 * sum(row.filled > 1 for row in rows) > len(rows)
        return list(dropwhile(lambda row: row.filled == 1, rows)) if is_table else rows
    width = widths.most_common(1)[0][0]
    start = 0
    while not (row := rows[start]).numbers:
        below = rows[start + 1]
        is_one_cell_title = row.filled == 1 < width and row.cells[0]
        if below.numbers and not is_one_cell_title:
            break
        if row.filled >= max(width, 2) and {cell.lower() for cell in below.cells[1:]} <= MISSING:
            break  # this is the header, and the row below it has only an id
        has_ids = below.numbers and not is_number(below.cells[0])
        if has_ids and len(row.cells) == len(below.cells):
            raise ValueError(
                f"line {row.line + 1} could be a title or a row with no values; "
                f"set {option('header', False)}, and {option('skip')} to the number of lines "
                "above the first row"
            )
        if not below.numbers and row.filled >= max(below.filled, 2):
            if any(map(_WRITTEN_NUMBER.fullmatch, below.cells)):
                break
            raise ValueError(
                f"lines {row.line + 1} and {below.line + 1} could both be the header; "
                f"set {option('skip')} to the number of lines above the right one, and leave no "
                "text between it and the numbers"
            )
        start += 1
    only_digits = all(re.fullmatch(r"[-+]?\d+", cell) for cell in rows[start].cells)
    if commas_in_doubt and start and width == 2 and only_digits:
        raise ValueError(
            "this could be two columns under a title, or one with decimal commas; "
            f"set {option('separator', 'comma')} for two, or "
            f"{option('separator', 'semicolon')} for one"
        )
    return rows[start:]


def _has_header(rows: list[Row]) -> bool:
    """Tell whether the first row is a header, or raise ValueError if it could be either."""
    first, rest = rows[0], rows[1:]
    texts = [
        column
        for column, cell in enumerate(first.cells)
        if not is_number(cell) and cell.lower() not in MISSING
    ]
    if not first.numbers:
        return bool(texts)
    below_texts = (row.cells[column] for row in rest for column in texts if column < len(row.cells))
    if any(map(is_number, below_texts)) or _looks_like_numbered_columns(first, rest):
        raise ValueError(
            f"line {first.line + 1} could be a header or a row of data; "
            f"set {option('header', True)} or {option('header', False)}, or pass over a title "
            f"with {option('skip')}"
        )
    return False


def _looks_like_numbered_columns(first: Row, rest: list[Row]) -> bool:
    """Tell whether a first row of whole numbers may be column names: 0, 1, 2, years or wavelengths.

    It must rise in even steps, and be long, be years, or stand above rows with fractions.
    """
    cells = first.numbers
    if not all(cell.isdecimal() for cell in cells) or (len(cells) == 1 and first.cells != ["0"]):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    is_even = steps <= {1} or (len(steps) == 1 and len(cells) > 2 and min(steps) > 0)
    are_years = all(1900 <= int(cell) <= 2100 for cell in cells)
    fractions = any(re.search(r"\d[.,]\d", cell) for row in rest for cell in row.cells)
    return is_even and (fractions or are_years or len(cells) > 3)


def _decimal_mark(body: list[Row], separator: str) -> str:
    """Return the decimal mark that most numbers use, or else the other if it could mark thousands.

    Such cells then stay text, and the message about their columns asks which is meant.
    """
    with_comma, with_point = (
        [cell for row in body for cell in row.numbers if mark in cell] for mark in ",."
    )
    name, unusual = ("point", with_point) if separator == ";" else ("comma", with_comma)
    if unusual and all(map(_THOUSANDS.fullmatch, unusual)) and not (name == "point" and with_comma):
        return "," if name == "point" else "."
    points = len(with_point)
    # Files with semicolons usually have decimal commas, even if the first rows show no fraction.
    return "," if len(with_comma) > points or (separator == ";" and not points) else "."
