"""Keep the columns that are wanted, and turn their cells into numbers, flags and dates."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuclust.data.readings import ColumnsError, Reading, as_numbers, find_readings, noted
from gpuclust.data.table import Decoded, Names, listed, matching


class Wanted(NamedTuple):
    """What a caller knows of a file's columns. Names are in any letter case."""

    drop: list[str] = []  # noqa: RUF012
    columns: list[str] | None = None  # If the file has any of these, no others are needed.
    as_text: list[str] = []  # noqa: RUF012
    readings: Mapping[str, Reading] = {}  # those that a tree has stored

    @classmethod
    def of(
        cls, drop: Names = (), columns: Names = None, as_text: Names = (), readings: Any = None
    ) -> "Wanted":
        needed = None if columns is None else listed(columns)
        return cls(listed(drop), needed, listed(as_text), readings or {})

    def stored(self, names: Collection[str]) -> dict[str, Reading]:
        return {name: self.readings[key] for name, key in matching(names, self.readings).items()}

    def verbatim(self, names: Collection[str]) -> set[str]:
        """Return the columns whose text stays as it is written, so that 007 does not become 7."""
        texts = (name for name, own in self.stored(names).items() if own.kind == "text")
        return {*matching(names, self.as_text), *texts}

    def needed(self, names: Collection[str]) -> set[str]:
        """The entries of a list column, such as e[0], are needed together."""
        columns = {own for name in self.columns or () for own in (name, _stem(name))}
        found = matching([*names, *map(_stem, names)], columns)
        chosen = {name for name in names if name in found or _stem(name) in found} or set(names)
        return chosen.union(matching(names, self.as_text)).difference(matching(names, self.drop))


def _stem(name: str) -> str:
    return name.rpartition("[")[0] or name


def selected(decoded: Decoded, wanted: Wanted) -> Decoded:
    if decoded.sparse is not None or (wanted.columns is None and not wanted.drop):
        return decoded
    names = decoded.frame.columns.tolist()
    kept = wanted.needed(names) | {decoded.row_labels}
    kept -= set(decoded.find(wanted.drop, "drop"))
    return decoded._replace(
        frame=decoded.frame[[name for name in names if name in kept]],
        row_labels=decoded.row_labels if decoded.row_labels in kept else None,
        left_out=[*decoded.left_out, *(name for name in names if name not in kept)],
    )


def find_column_readings(
    decoded: Decoded, wanted: Wanted, decimal: str | None = None, day_first: bool | None = None
) -> dict[str, Reading]:
    """A stored reading comes before the cells, but after a mark or an order that is known."""
    names = decoded.frame.columns.tolist()
    verbatim = wanted.verbatim(names) | {decoded.row_labels}
    places = {at for at, name in enumerate(names) if name in verbatim}
    found = find_readings(decoded.frame, places, decimal, day_first, decoded.parsed_with)
    readings = dict(zip(names, found, strict=True))
    for name, own in wanted.stored(names).items():
        is_first = own.day_first if day_first is None else day_first
        readings[name] = own._replace(
            decimal=decimal or decoded.shown_mark or own.decimal, day_first=is_first
        )
    return readings | {names[at]: Reading("text") for at in places}


def typed(frame: pd.DataFrame, readings: dict[str, Reading]) -> pd.DataFrame:
    """A column that its reading does not fit stays as it is, and is an error only if it is used."""
    frame = frame.copy(deep=False)
    for name, dtype in frame.dtypes.items():
        is_typed = dtype.kind in "fiub" or isinstance(dtype, pd.CategoricalDtype)
        if not is_typed and readings[name].kind in ("number", "bool", "date", "duration"):
            try:
                frame[name] = converted(frame[name], readings[name])
            except ColumnsError:
                continue
    return noted(frame, readings)


def converted(column: pd.Series, reading: Reading) -> Any:
    if reading.kind == "date" and column.dtype.kind == "M":
        return column.dt.tz_convert(None) if column.dt.tz else column
    values = as_numbers(column, reading)
    if reading.kind == "date":
        return values.astype("datetime64[s]")
    if reading.kind == "bool" and np.isin(values[~np.isnan(values)], (0, 1)).all():
        return pd.array(values, "boolean") if np.isnan(values).any() else values.astype(bool)
    return values
