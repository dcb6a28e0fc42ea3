"""Decide whether a bound holds, and record that as a row of check_bounds' table."""

import math
from typing import Any

Row = dict[str, Any]
COLUMNS = ["statement", "k", "value", "bound", "slack", "verdict", "note", "source"]


def harmonic(m: int) -> float:
    """Return the harmonic number H(m) = 1 + 1/2 + ... + 1/m."""
    return math.fsum(1 / i for i in range(1, m + 1))


def judge(
    statement: str,
    source: str,
    k: int,
    value: float,
    bound: float,
    tolerance: float,
    *,
    doubt: str | None = None,
    error: float = 0.0,
    scale: float = 0.0,
) -> Row:
    """Compare a value with its bound, which is an upper bound unless the statement has ">=".

    To allow for rounding, the value may pass the bound by `tolerance` times the largest of the
    value, the bound and `scale`. For an estimated value, `error` is half the width of its interval.
    The verdict is undecided if that interval contains the bound, or if `doubt` gives a reason.
    """
    slack = value - bound if ">=" in statement else bound - value
    allowed = tolerance * max(x for x in (abs(value), abs(bound), scale) if math.isfinite(x))
    if doubt is None and not (slack - error >= -allowed or slack + error < -allowed):
        doubt = "the interval contains the bound; try more seeds"
    verdict = "undecided" if doubt else "holds" if slack >= -allowed else "violated"
    return dict(
        zip(COLUMNS, (statement, k, value, bound, slack, verdict, doubt or "", source), strict=True)
    )
