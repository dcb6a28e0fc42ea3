"""Keep custom estimators apart, from each other and from the built-in methods, in a table."""

import pandas as pd

from gpuclust.app.names import estimator_name, method_name
from gpuclust.app.settings import Settings


def name_fields(settings: Settings) -> dict[str, str]:
    """Return the fields that name the custom estimator in each of its stored runs."""
    model = settings["model"]
    return {"method": method_name(model), "estimator": estimator_name(model)}


def with_distinct_names(runs: pd.DataFrame) -> pd.DataFrame:
    """Give an estimator its full name wherever another method has the same short one."""
    if "estimator" not in runs:
        return runs
    is_shared = runs["estimator"].fillna("").groupby(runs["method"]).transform("nunique") > 1
    is_renamed = is_shared & runs["estimator"].notna()
    return runs.assign(method=runs["method"].mask(is_renamed, runs["estimator"]))
