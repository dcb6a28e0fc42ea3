"""Work out from a text file's first lines where its table starts and how it is written.

Where two readings are both plausible, the error names the option that chooses between them.
"""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from gpuclust.data import margins
from gpuclust.data.margins import Head
from gpuclust.data.rows import Row, find_separator, is_number, split
from gpuclust.data.table import ROW_LABELS, distinct, matching
from gpuclust.options import notify, option

_is_rule = re.compile(
    r"[-=+:|\s]*(?:--|==|:-|-:)[-=+:|\s]*|\|[-|\s]+|```.*\s*"
    r"|(?:(?=.*---)[-,;]+|[\u2500-\u257f]+|\(\d+ rows?(?: affected)?\))\s*"
).fullmatch
is_in_doubt = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").fullmatch
_UNNAMED = re.compile(r"^Unnamed: \d+(_level_\d+)?$")  # what pandas calls a column with no name
_ANSWERS = ("Response", "Open-Ended Response")  # SurveyMonkey puts these under its questions.
# R's write.table quotes the header and the row names, which tells a lone name from a title.
_ONE_COLUMN_FROM_R = re.compile(r'"[^"\n]+"\n"[^"\n]+"[ \t][-\d.,e+]+\n?')


class Options(NamedTuple):
    """What the user says of a file, as for read_dataset. Whatever is None is worked out."""

    sheet: str | None = None
    array: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    day_first: bool | None = None
    header: int | None = None  # how many rows it has
    skip: int | None = None
    totals: bool | None = None


class Layout(NamedTuple):
    separator: str
    decimal: str | None  # None if no cell shows it
    header: list[Row]
    names: list[str]  # with "" for a place in the row that has neither a name nor a value
    start: int  # the line on which the data start, from 0
    is_doubled: bool  # Every other line is blank.
    is_padded: bool  # Spaces line the cells up.
    has_leading_spaces: bool  # Looking for these slows pandas down.
    sample: Head
    body: list[Row]  # those of the sample's rows that are data

    @property
    def parsed_with(self) -> str | None:
        """Between semicolons, not even the point in 1.234 is taken for granted."""
        return self.decimal or (None if self.separator == ";" else ".")


def without_rules(lines: list[str]) -> list[str]:
    """Blank out the fences, ruled lines and counts of rows that Markdown and terminals add."""
    return ["\n" if _is_rule(line) else line for line in lines]


def find_layout(lines: list[str], named: list[str], options: Options) -> Layout:
    """`named` holds some names of columns. A first row that has one of them is the header."""
    skip = options.skip or 0
    is_blank = [not line.strip() for line in lines]
    lines = ["\n"] * min(skip, len(lines)) + without_rules(lines[skip:])
    mark = options.separator
    mark, rows = (mark, split(lines, mark)) if mark else find_separator(lines)
    if not rows:
        raise ValueError("it has no rows")
    is_doubled = len(rows) > 2 and all(is_blank[row.end] for row in rows[:-1])
    if is_doubled:
        rows[1:] = [b._replace(is_apart=b.line > a.end + 1) for a, b in pairwise(rows)]
    sample = Head(rows)
    has_title = options.skip is None and not _ONE_COLUMN_FROM_R.fullmatch("".join(lines[:2]))
    top, end = _header_rows(sample, named, options.header, has_title)
    header, body = rows[top:end], rows[end:]
    if not body:
        raise ValueError("it has a header but no rows")
    is_split = all(re.fullmatch(r"[-+]?\d+(,\d+)?", ",".join(row.cells)) for row in body[:20])
    if is_split and mark == "," and not options.separator and top and not header:
        raise ValueError(
            "this could be two columns under a title, or one with commas in its numbers; "
            f"set {option('separator', 'comma')} for two, or "
            f"{option('separator', 'semicolon')} for one"
        )
    if len(header) > 1 and options.header is None:
        _warn(f"lines {header[0].line + 1} to {header[-1].end} are taken as the header")
    elif any(sample.is_full(row) and sample.values(row) for row in rows[:top]):
        _warn(f"the table is taken to start at line {rows[top].line + 1}")
    start = header[-1].end if header else body[0].line
    while not lines[start].strip() and (len(sample.used) > 1 or is_doubled or not is_blank[start]):
        start += 1
    is_padded = not mark.isspace() and 2 * sum(f" {mark}" in line for line in lines) > len(rows)
    decimal = options.decimal or _decimal_mark(body)
    names = _names(header, body, sample, mark)
    spaces = is_padded, any(f"{mark} " in f"{mark}{line}" for line in lines)
    return Layout(mark, decimal, header, names, start, is_doubled, *spaces, sample, body)


def _warn(message: str) -> None:
    notify(f"{message}; {option('skip')} and {option('header')} set this")


def _header_rows(
    sample: Head, named: list[str], count: int | None, has_title: bool
) -> tuple[int, int]:
    """Return the numbers of the table's first row, and of its first row of data."""
    rows = sample.rows
    first, top = margins.below_title(sample) if has_title else (0, 0)
    if count is not None:
        start = first if count == 1 else top
        return start, start + count
    for at in dict.fromkeys((first, top)):
        is_survey = at < first and not sample.kinds
        if is_survey or matching(rows[at].cells, named) or margins.is_header(sample, at):
            return top, margins.header_end(sample, at)
    above, row = rows[top - 1], rows[top]
    has_ids = sample.used[0] not in sample.kinds
    if top and has_ids and not row.is_apart and len(above.cells) == len(row.cells):
        raise ValueError(
            f"line {above.line + 1} could be a title or a row with no values; set "
            f"{option('skip', row.line)} for a title, or else {option('skip', above.line)}"
        )
    return top, top


def _names(header: list[Row], body: list[Row], sample: Head, separator: str) -> list[str]:
    width = max(len(row.cells) for row in header + body)
    rows = [row for row in body if row.filled > 1 or separator != "|"] or body
    filled = {at for row in rows for at, cell in enumerate(row.cells) if cell}
    if not header:
        first = min(filled) if separator == "|" or len(body) > 9 else 0
        names = [f"x{at}" for at in range(max(filled) + 1 - first)]
        return [""] * first + names + [""] * (width - first - len(names))
    header = [row._replace(cells=_header_cells(row, sample, separator)) for row in header]
    for above, row in pairwise(header):
        for at, cell in enumerate(row.cells):
            if cell in _ANSWERS and above.cell(at) and above.cells.count(above.cell(at)) == 1:
                row.cells[at] = ""
    # R's write.table has no cell above its row names, which never repeat.
    n_named, labels = max(len(row.cells) for row in header), [row.cells[0] for row in body]
    is_from_r = sample.used[-1] == n_named and len(set(labels)) == len(body) and _are_labels(labels)
    if is_from_r and all(row.cell(n_named) for row in body if row.filled > 1):
        header = [row._replace(cells=["", *row.cells]) for row in header]
        n_named += 1
    names = margins.column_names(header, n_named, [at for at in sample.used if at < n_named])
    places = [at for at, name in enumerate(names) if name or at in filled]
    labels = [row.cell(places[0]) for row in body]
    if not names[places[0]] and len(places) > 1 and _are_labels(labels):
        names[places[0]] = ROW_LABELS
    own = distinct(names[at] or f"x{count}" for count, at in enumerate(places))
    by_place = dict(zip(places, own, strict=True))
    return [by_place.get(at, "") for at in range(n_named)]


def _header_cells(row: Row, sample: Head, separator: str) -> list[str]:
    # numpy.savetxt starts its header with a # and a space.
    is_marked = row.cells[0] == "#" and separator.isspace() and len(row.cells) > sample.width
    first, *rest = row.cells[1:] if is_marked else row.cells
    return [_UNNAMED.sub("", name) for name in (first.removeprefix("# "), *rest)]


def _are_labels(cells: list[str]) -> bool:
    """Row labels are text or whole numbers, and not measurements."""
    return not any(
        is_number(cell) and re.search(r"[.,]\d*[1-9]", cell) for cell in cells
    ) or not all(map(is_number, filter(None, cells)))


def _decimal_mark(body: list[Row]) -> str | None:
    """Return the mark of most numbers, leaving aside those in which it could mark thousands."""
    sure = [cell for row in body for cell in row.numbers if not is_in_doubt(cell)]
    counts = Counter(mark for cell in sure for mark in ".," if mark in cell)
    return max(counts, key=lambda mark: (counts[mark], mark == "."), default=None)
