"""Why products of rounded points still give a lower bound on the true distance.

Rounding moves x by some length e_x. With D the distance of two rounded points, the true one is at
least D - e_x - e_y. For any slack h between 0 and 1, its square is then at least

    (1 - h) D^2 - 2 (e_x^2 + e_y^2) / h.

That is a sum of one term for each point and a multiple of their integers' product, so a pair costs
no square root. It is tightest where h is (e_x + e_y) / D.
"""

from typing import Any

import numpy as np

from gpuclust.backends.layout import Array, Codes, Members

FILTER_ROUNDING = 2e-6  # of two squared lengths; it covers a dozen float32 roundings
FLOAT32_ROUNDING = 2.0**-24
ROUNDINGS_PER_TERM = 64  # of a root, its two shares and the sums across lanes, with room to spare
LEAST_LENGTH = 1e-15  # a shorter point is rounded to the origin, so that nothing underflows


def codes_of(words: Array, steps: Array, kept: Array, lost: Array, slack: float) -> Codes:
    """Finish the codes of points that are `steps` times their integers, nearly.

    `kept` has the squared lengths of the rounded points, and `lost` those of what was rounded off.
    """
    scales: Any = steps * np.sqrt(2 * (1 - slack))
    lengths = kept * (1 - slack - FILTER_ROUNDING) - lost * (2 / slack) - LEAST_LENGTH**2
    return Codes(words, scales.astype(np.float32), lengths.astype(np.float32))


def lowered_shares(xp: Any, members: Members) -> Array:
    """Return the shares less what rounding can add to a float32 sum over each point's cluster."""
    entries = xp.arange(len(members.rows), dtype=np.int32)
    clusters = xp.searchsorted(members.offsets[1:-1], entries, side="right")
    sizes = members.offsets[clusters + 1] - members.offsets[clusters]
    kept = xp.empty(len(sizes))
    kept[members.rows] = xp.maximum(1 - (sizes + ROUNDINGS_PER_TERM) * FLOAT32_ROUNDING, 0)
    return members.shares * kept
