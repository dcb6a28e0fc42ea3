"""Suggest a number of clusters, and say whether the data show one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.choosing.trials import AUTO_INITS, Trials
from gpuclust.distributed.pieces import is_lazy
from gpuclust.progress import Progress
from gpuclust.validation import check_count

__all__ = ["AUTO_INITS", "KChoice", "Trials", "choose_k"]

# Every k up to the first is tried, and up to the second while the silhouette may still be rising.
USUAL_MOST, MOST = 10, 50
PATIENCE = 3
LEAST_ROWS = 4
STABLE = 0.8
WEAK_SILHOUETTE = 0.25  # Kaufman and Rousseeuw find no substantial structure below this.
LEAST_MARGIN = 0.1  # over the silhouette of points with no clusters


@dataclass(frozen=True)
class KChoice:
    """What `choose_k` found. It prints as its reason and its table.

    Attributes
    ----------
    best : int
        The suggested number of clusters.
    is_clear : bool
        Whether the data show that number, and it is not merely the best of poor ones.
    reason : str
        The grounds for both, in plain words.
    table : DataFrame
        Indexed by k, with the columns silhouette, stability and smallest_share.

    Examples
    --------
    >>> import gpuclust
    >>> X = gpuclust.data.blobs(100, centers=3)
    >>> gpuclust.choose_k(gpuclust.AgglomerativeClustering(), X).is_clear
    True
    """

    best: int
    is_clear: bool
    reason: str
    table: pd.DataFrame

    def __str__(self) -> str:
        return f"{self.reason}\n\n{self.table.round(3)}"


def choose_k(
    estimator: Any, X: Any, ks: Iterable[int] | None = None, *, sample_weight: Any = None
) -> KChoice:
    """Suggest the number of clusters, by silhouette and by stability under resampling.

    Each k is fitted to a sample of at most 2,000 rows, and again to four random halves of it. The
    suggestion is the stable k with the highest silhouette. A search is run with effort=0.

    Parameters
    ----------
    estimator : ExplainableClustering, AgglomerativeClustering or another with n_clusters
        It gives the method, the metric, the backend and the seed, and is not changed.
    X : array, DataFrame or sparse matrix
        The rows, as the estimator takes them. For a linkage, columns of text are categories.
    ks : iterable of int, default=None
        The numbers to try. None is 2 to 10, and on to at most 50 while the silhouette rises.
    sample_weight : array of shape (n_samples,), default=None
        The sample is drawn in proportion to these.

    Returns
    -------
    KChoice
        Its `best`, whether that `is_clear`, the `reason`, and a `table` by k.

    Examples
    --------
    >>> import gpuclust
    >>> X = gpuclust.data.blobs(200, centers=4)
    >>> gpuclust.choose_k(gpuclust.ExplainableClustering(method="imm"), X).best
    4
    """
    if is_lazy(X):
        raise ValueError("choosing k needs rows in memory; compute a sample of X for choose_k")
    trials, silhouettes = Trials(estimator, X, sample_weight), list[float]()
    if (n := len(trials.rows)) < LEAST_ROWS:
        raise ValueError(f"choosing k needs at least {LEAST_ROWS} rows; got {n} sample(s)")
    asked = None if ks is None else sorted({check_count("each of ks", k, n - 1) for k in ks})
    if asked is not None and (not asked or asked[0] < 2):
        raise ValueError("ks must hold at least one number of clusters, and none below 2")
    rows = {}
    with Progress("choosing k", len(asked) if asked else None, "values") as progress:
        for k in asked or _default_ks(silhouettes, n // 2):
            labels = trials.fit(k).labels
            silhouettes.append(trials.silhouette(labels))
            # A fit that falls short of k clusters repeats that of a smaller k.
            is_whole = labels.max() + 1 == k
            stability = trials.stability(labels, k).overall if is_whole else np.nan
            rows[k] = (
                silhouettes[-1] if is_whole else np.nan,
                stability,
                np.bincount(labels).min() / n,
            )
            progress.advance()
    columns = ["silhouette", "stability", "smallest_share"]
    return _judged(pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("k"), trials)


def _default_ks(silhouettes: list[float], most: int) -> Iterator[int]:
    """The caller appends each k's silhouette before it asks for the next."""
    for k in range(2, min(most, MOST) + 1):
        if k > USUAL_MOST:
            recent, before = silhouettes[-PATIENCE:], silhouettes[-2 * PATIENCE : -PATIENCE]
            if not max(recent) > max(before) + 0.01:
                return
        yield k


def _judged(table: pd.DataFrame, trials: Trials) -> KChoice:
    if (usable := table.dropna()).empty:
        return KChoice(1, False, "The data show no clear k: too few of the rows differ.", table)
    stable = usable[usable["stability"] >= STABLE]
    highest = int(usable["silhouette"].idxmax())
    best = highest if stable.empty else int(stable["silhouette"].idxmax())
    silhouette, stability = table.loc[best, ["silhouette", "stability"]]
    among = "values" if best == highest else "stable values"
    found = (
        f"k = {best} has the highest silhouette ({silhouette:.2f}) of the {among} from "
        f"{table.index[0]} to {table.index[-1]}, and a stability of {stability:.2f}."
    )
    even = trials.silhouette_without_clusters(best)
    if stable.empty:
        doubt = "at every k, half of the rows give other clusters than all of them do"
    elif even is not None and silhouette < even + LEAST_MARGIN:
        doubt = f"even points with no clusters would have a silhouette of {even:.2f}"
    elif even is None and silhouette < WEAK_SILHOUETTE:
        doubt = f"a silhouette below {WEAK_SILHOUETTE} means that the clusters overlap widely"
    else:
        is_last = len(table) > 1 and best == table.index[-1]
        more = " A larger k may be better still." if is_last else ""
        return KChoice(best, True, found + more, table)
    return KChoice(best, False, f"The data show no clear k: {doubt}. Still, {found}", table)
