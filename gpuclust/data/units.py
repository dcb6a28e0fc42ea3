"""Find the columns whose units would decide all the distances."""

import numpy as np
import pandas as pd

# A column swamps those of less variance if its own is this many times their total.
SWAMPING = 20


def swamping_columns(points: pd.DataFrame) -> list[str]:
    """Return the few columns, if any, whose variance is so large that they decide all distances."""
    with np.errstate(over="ignore"):
        variances = points.iloc[:: max(len(points) // 100_000, 1)].astype(np.float64).var()
    variances = variances[variances > 0].sort_values(ascending=False)
    for count in range(1, len(variances) // 2 + 1):
        if variances.iloc[count - 1] > SWAMPING * variances.iloc[count:].sum():
            return list(variances.index[:count])
    return []
