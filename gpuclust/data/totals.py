"""Find the rows of a table that sum up its other rows."""

import numpy as np
import pandas as pd

from gpuclust.data.readings import TEXT, Reading, as_numbers
from gpuclust.options import notify, option

_LABEL = (
    r"(?i)\s*(?:(?:(?:grand|sub|overall)[ -]?)?(?:totals?|totale|totaal|totaux|sum|summe|gesamt\w*)"
    r"\b.{0,20}|.* total|(?:mean|average|avg|median|overall|all):?)\s*"
)
_LABEL_COLUMNS = 5
_FEW_ROWS, _LAST_ROWS = 50_000, 5  # A longer table is searched only at its ends.


def find_totals(frame: pd.DataFrame, places: list[int], decimal: str) -> list[int]:
    """Return the rows whose label and numbers both say so, or whose numbers all add up.

    `places` are the columns of numbers, which may still be text.
    """

    def numbers(at: int) -> np.ndarray:
        return as_numbers(frame[at], Reading(decimal=decimal), skips_text=True)

    labelled, last = _labelled(frame), len(frame) - 1
    is_plain = np.ones(len(frame), bool)
    is_plain[labelled or last] = False
    if is_plain.sum() < (2 if labelled else 3):
        return []
    if not labelled:
        given = frame.iloc[-1][places].dropna().index
        adds_up = (_adds_up(numbers(at)) for at in given)
        # With no name, a row may have means beside its sums.
        is_nameless = pd.isna(frame.iat[last, 0]) and frame.iloc[:, 0].count() == last
        is_sum = any(adds_up) if is_nameless else len(given) > 0 and all(adds_up)
        is_sure = is_sum and (is_nameless or len(given) > 1)
        return _announced(frame, [last] if is_sure else [], is_sum)
    values = np.array([*map(numbers, places)], float).reshape(len(places), len(frame)).T
    parts, found = pd.DataFrame(values[is_plain]), []
    sums, means, medians = (own.to_numpy() for own in (parts.sum(), parts.mean(), parts.median()))
    for above, at in zip([-1, *labelled], labelled, strict=False):
        row, is_last = values[at], not is_plain[at:].any()
        # Rounded parts may be far from their total, but only a closing row gets that benefit.
        is_sum = np.isclose(row, sums, 0.05 if is_last else 0.001, 0) & (row != 0)
        is_subtotal = np.isclose(row, np.nansum(values[above + 1 : at], axis=0), 0.001, 0)
        is_mean = np.isclose(row, means, 0.05, 0.005) | (row == medians) | np.isnan(row)
        is_subtotal = 2 * np.sum(is_subtotal & (row != 0)) >= max(np.isfinite(row).sum(), 1)
        # One of many numbers may be near its column's sum by chance.
        is_sum = is_sum.any() and 2 * np.sum(is_sum | is_mean) > len(row)
        if is_sum or is_subtotal or (is_last and is_mean.all()):
            found.append(at)
    return _announced(frame, found, last in labelled)


def _labelled(frame: pd.DataFrame) -> list[int]:
    """A label that recurs is a category, like the Total beside Men and Women."""
    texts = frame.select_dtypes(TEXT).iloc[:, :_LABEL_COLUMNS].reset_index(drop=True)
    searched = texts if len(frame) <= _FEW_ROWS else pd.concat([texts[:1], texts[-_LAST_ROWS:]])
    found = set()
    for at, labels in searched.items():
        if len(labels := labels[labels.str.fullmatch(_LABEL)]):
            is_once = labels.map(texts[at].value_counts()) == 1
            found.update(labels.index[is_once | labels.str.match(r"(?i)\s*sub")])
    return sorted(found)


def _adds_up(values: np.ndarray) -> bool:
    parts, total = values[:-1], values[-1]
    return bool(np.isclose(np.nansum(parts), total, 0.001, 0) and (parts != total).all())


def _announced(frame: pd.DataFrame, found: list[int], doubts_last: bool) -> list[int]:
    if found or doubts_last:
        first, *others = frame.index[found or [-1]]
        more = f" (as do {len(others)} more)" if others else ""
        notify(
            f"{frame.index.name} {first} looks like totals{more}, and is "
            f"{'left out' if found else 'kept'}; {option('totals', not found)} changes that"
        )
    return found
