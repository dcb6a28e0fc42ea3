"""The criteria of one partition, and of many levels of a dendrogram."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuclust.backends import Backend, get_backend, to_host
from gpuclust.distances.input import Input, check_input
from gpuclust.distances.metric import check_metric
from gpuclust.forests import leaf_order, leaf_spans, top_nodes
from gpuclust.metrics.center_costs import COSTS, center_costs
from gpuclust.metrics.matrix_tally import MatrixTally
from gpuclust.metrics.pair_totals import pair_totals
from gpuclust.metrics.tally import Tally
from gpuclust.progress import Progress
from gpuclust.validation import check_count, check_linkage

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_MOST_CLUSTERS = 200
MOST_MATRIX_ENTRIES = 10**8  # over all levels; with more, the compiled tally repays its compiling


def criteria(
    X: Any, labels: Any, metric: Any = "euclidean", *, p: float | None = None, backend: str = "auto"
) -> dict[str, float]:
    """Measure how cohesive and how separate the clusters are (Laber and Batista 2024), exactly.

    Parameters
    ----------
    X : array
        Points or their distances, as in gpuclust.linkage.
    labels : array of shape (n,)
        Numbers or text. Every distinct label is a cluster, -1 included.
    metric, p, backend
        As in gpuclust.linkage.

    Returns
    -------
    dict
        Below, avg(A) is the mean distance within a cluster, and avg(A, B) that across two.

        - max_diam, avg_diam: the largest and the mean diameter
        - max_avg: the largest avg(A)
        - sum_pairwise, sum_sq_pairwise: sums of distances, and of their squares, within clusters
        - min_span, sum_span: over pairs of clusters, the greatest distance across
        - sep_min, sep_av: the least and the mean avg(A, B)
        - cs_ratio_av, cs_ratio_dm: max_avg and max_diam, over sep_min
        - min_spacing: the least distance between points of different clusters
        - mst_spacing: the weight of a minimum spanning tree of the clusters by that distance
        - kmeans_cost, kmedians_cost, kcenter_cost: at the best centres, whatever the metric

        Measures of separation are NaN for one cluster, and the costs are NaN for a distance matrix.

    Examples
    --------
    >>> from gpuclust import metrics
    >>> found = metrics.criteria([[0], [1], [5], [7]], ["a", "a", "b", "b"])
    >>> found["max_diam"], found["min_spacing"], found["sep_min"]
    (2.0, 4.0, 5.5)
    """
    data = check_input(X, check_metric(metric, p))
    chosen = get_backend(backend, X, data.n)
    clusters = _check_labels(labels, data.n)
    order, ends = np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))
    return {key: float(values[0]) for key, values in _measure(chosen, data, order, [ends]).items()}


def profile(
    X: Any,
    Z: Any,
    ks: int | Iterable[int] | None = None,
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    backend: str = "auto",
) -> "pd.DataFrame":
    """Compute criteria(X, cut(Z, k)) for many k, from one pass over the pairs of points.

    Parameters
    ----------
    X : array
        Points or their distances, as in gpuclust.linkage.
    Z : array of shape (n - 1, 4)
        A linkage matrix of those points.
    ks : int or iterable of int, default=None
        The numbers of clusters. None means 2 to 200.
    metric, p, backend
        As in gpuclust.linkage.

    Returns
    -------
    DataFrame
        One row for each k, which is its index, and one column for each criterion.

    Examples
    --------
    >>> import gpuclust
    >>> X = [[0], [1], [5], [7]]
    >>> table = gpuclust.metrics.profile(X, gpuclust.linkage(X, "average"), [2, 3])
    >>> table["max_diam"].to_dict()
    {2: 2.0, 3: 1.0}
    """
    import pandas as pd  # slow to import

    data = check_input(X, check_metric(metric, p))
    chosen = get_backend(backend, X, data.n)
    children, _ = check_linkage(Z)
    if len(children) + 1 != data.n:
        raise ValueError(f"Z has {len(children) + 1:,} leaves, but X has {data.n:,} points")
    if ks is None:
        ks = range(2, min(DEFAULT_MOST_CLUSTERS, data.n) + 1)
    ks = to_host(ks)
    asked = [check_count("k", k, data.n) for k in (ks if isinstance(ks, Iterable) else [ks])]
    if not asked:
        raise ValueError("ks must hold at least one number of clusters")
    counts = sorted(set(asked), reverse=True)
    Tally.check_memory(counts)
    starts, sizes = leaf_spans(children)
    levels = [np.sort(starts[top] + sizes[top]) for top in (top_nodes(children, k) for k in counts)]
    found = _measure(chosen, data, leaf_order(starts), levels)
    return pd.DataFrame(found, pd.Index(counts, name="k")).loc[asked]


def _measure(
    backend: Backend, data: Input, order: np.ndarray, levels: list[np.ndarray]
) -> dict[str, np.ndarray]:
    """Each level lists where its clusters end in `order`, and is coarser than the one before."""
    entries = sum(len(ends) ** 2 for ends in levels)
    is_brief = backend.for_small_input and entries <= MOST_MATRIX_ENTRIES
    tally = MatrixTally(levels) if is_brief else Tally(levels)
    with backend.activate(), Progress("criteria", data.n**2, "pairs") as progress:
        blocks, exponent = pair_totals(backend, data, order, np.append(0, levels[0]))
        for rows, totals in blocks:
            tally.add(rows, totals)
            progress.advance(rows.stop**2 - rows.start**2)
    costs = np.full((len(COSTS), len(levels)), np.nan)
    if data.are_points and (not data.metric.is_function or np.isfinite(data.values).all()):
        costs = center_costs(data.values[order], levels)
    return tally.criteria(exponent) | dict(zip(COSTS, costs, strict=True))


def _check_labels(labels: Any, n: int) -> np.ndarray:
    """Return the labels as numbers from 0."""
    import pandas as pd  # slow to import

    values = np.asarray(to_host(labels))
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(f"labels must have shape ({n},), one for each point; got {values.shape}")
    clusters = pd.factorize(values.ravel())[0]
    if clusters.min() < 0:
        raise ValueError(f"the label of row {clusters.argmin()} is missing")
    return clusters
