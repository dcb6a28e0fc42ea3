"""A row of the table of bounds."""

import math
from typing import Any

Row = dict[str, Any]
COLUMNS = ["statement", "k", "value", "bound", "slack", "verdict", "note", "source"]


def harmonic(m: int) -> float:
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
    """The statement is value <= bound, unless it has ">=". `error` is half an interval's width.

    Rounding may reach the tolerance times the largest of the value, the bound and `scale`.
    """
    slack = value - bound if ">=" in statement else bound - value
    allowed = tolerance * max(x for x in (abs(value), abs(bound), scale) if math.isfinite(x))
    if doubt is None and not (slack - error >= -allowed or slack + error < -allowed):
        doubt = "the interval contains the bound; try more seeds"
    verdict = "undecided" if doubt else "holds" if slack >= -allowed else "violated"
    return dict(
        zip(COLUMNS, (statement, k, value, bound, slack, verdict, doubt or "", source), strict=True)
    )
