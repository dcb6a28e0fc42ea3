"""Hard instances, on which a method is worse than a good partition by a ratio that grows."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import shortest_path

from gpuclust.hierarchical import cut, linkage
from gpuclust.metrics import criteria
from gpuclust.validation import check_seed

NUDGE = 1e-6  # a small shift that breaks ties so that the linkage makes the bad choice
MOST_ENTRIES = 2**29  # in the data of a hypercube


@dataclass(frozen=True)
class Instance:
    """An input on which a linkage does badly, with a partition that does well.

    Generators such as single_diameter return one.

    Parameters
    ----------
    data : array
        The points, or a square matrix of distances if the metric is "precomputed".
    metric : str
        The metric, as in gpuclust.linkage.
    labels : array of shape (n_samples,)
        The good partition.
    method : str
        The linkage that does badly.
    criterion : str
        The key of gpuclust.metrics.criteria that measures the linkage's clusters.
    good_criterion : str
        The key that measures the good partition, which is usually the same.
    rate : str
        How the ratio of the two grows, such as "k" or "sqrt n".
    predicted : float
        The value of that rate for this instance. The ratio follows it up to a constant factor.

    Examples
    --------
    >>> from gpuclust import theory
    >>> instance = theory.single_diameter(3, size=4)
    >>> instance.method, instance.criterion, instance.rate
    ('single', 'max_diam', 'k')
    """

    data: np.ndarray
    metric: str
    labels: np.ndarray
    method: str
    criterion: str
    good_criterion: str
    rate: str
    predicted: float

    @property
    def k(self) -> int:
        """The number of clusters in the good partition, at which the linkage is also cut.

        Returns
        -------
        int

        Examples
        --------
        >>> from gpuclust import theory
        >>> theory.single_diameter(3, size=4).k
        3
        """
        return int(self.labels.max()) + 1

    def found(self, method: str | None = None, *, backend: str = "auto") -> dict[str, float]:
        """Run a linkage on the instance, cut it into k clusters, and measure them.

        Parameters
        ----------
        method : str or None
            The linkage to run. None is the one that the instance is hard for.
        backend : "auto", "numpy", "cuda" or "cuda:<device>"
            Where to compute.

        Returns
        -------
        dict
            Every criterion of gpuclust.metrics.criteria.

        Examples
        --------
        >>> from gpuclust import theory
        >>> round(theory.single_diameter(3, size=4).found()["max_diam"])
        9
        """
        Z = linkage(self.data, method or self.method, self.metric, backend=backend)
        return criteria(self.data, cut(Z, self.k), self.metric, backend=backend)

    def good(self, *, backend: str = "auto") -> dict[str, float]:
        """Measure the good partition.

        Parameters
        ----------
        backend : "auto", "numpy", "cuda" or "cuda:<device>"
            Where to compute.

        Returns
        -------
        dict
            Every criterion of gpuclust.metrics.criteria.

        Examples
        --------
        >>> from gpuclust import theory
        >>> round(theory.single_diameter(3, size=4).good()["max_diam"])
        3
        """
        return criteria(self.data, self.labels, self.metric, backend=backend)

    def ratio(self, method: str | None = None, *, backend: str = "auto") -> float:
        """Compute how many times worse a linkage's clusters are than the good partition.

        Parameters
        ----------
        method : str or None
            The linkage to run. None is the one that the instance is hard for.
        backend : "auto", "numpy", "cuda" or "cuda:<device>"
            Where to compute.

        Returns
        -------
        float
            Above 1 where the linkage is worse, whether the criterion is better high or low.

        Examples
        --------
        >>> from gpuclust import theory
        >>> instance = theory.single_diameter(3, size=4)
        >>> round(instance.ratio(), 2), round(instance.ratio("complete"), 2)
        (3.0, 1.0)
        """
        found = self.found(method, backend=backend)[self.criterion]
        good = self.good(backend=backend)[self.good_criterion]
        return good / found if self.criterion == "sep_av" else found / good


class Hypercube(NamedTuple):
    """An input that is hard for every threshold tree. The function hypercube returns one.

    Parameters
    ----------
    data : float32 array of shape (k * d, d)
        The points.
    centers : array of shape (k, d)
        The reference centres, whose coordinates are -1 or 1.
    labels : array of shape (k * d,)
        The centre that each point belongs to.

    Examples
    --------
    >>> from gpuclust import theory
    >>> data, centers, labels = theory.hypercube(2, d=4)
    >>> labels.tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """

    data: np.ndarray
    centers: np.ndarray
    labels: np.ndarray


def hypercube(k: int, d: int | None = None, seed: int = 0) -> Hypercube:
    """Build an input on which every tree with k leaves has a price of Omega(log k).

    The centres are random corners of the cube [-1, 1]^d. A cluster is d copies of its centre, each
    with another coordinate set to 0, so the reference cost is d k (Dasgupta, Frost, Moshkovitz and
    Rashtchian 2020).

    Parameters
    ----------
    k : int
        The number of clusters, at least 2.
    d : int or None
        The number of features. None is k^3. The data may have at most 2^29 entries.
    seed : int
        Seeds the choice of corners.

    Returns
    -------
    Hypercube

    Examples
    --------
    >>> from gpuclust import theory
    >>> cube = theory.hypercube(2)
    >>> cube.data.shape
    (16, 8)
    >>> float(abs(cube.data - cube.centers[cube.labels]).sum())
    16.0
    """
    k = _check_size("k", k, 2, 2**16)
    d = k**3 if d is None else _check_size("d", d, 2 * k.bit_length(), 2**16)
    if k * d * d > MOST_ENTRIES:
        raise ValueError(f"{k * d:,} x {d:,} is past the limit of 2^29 entries; give a smaller d")
    random = np.random.default_rng(check_seed(seed))
    centers = np.zeros((k, d))
    while len(np.unique(centers, axis=0)) < k:
        centers = random.choice([-1.0, 1.0], (k, d))
    data = np.repeat(centers.astype(np.float32), d, axis=0)
    data[np.arange(k * d), np.tile(np.arange(d), k)] = 0
    return Hypercube(data, centers, np.repeat(np.arange(k), d))


def single_diameter(k: int, size: int = 100) -> Instance:
    """Build an instance where single linkage's largest diameter is about k times the best.

    The points lie on a line, with gaps that shrink very slightly. Single linkage splits k - 1 lone
    points off one end, whereas the good partition has k equal blocks.

    Parameters
    ----------
    k : int
        The number of clusters, from 2 to 1,000.
    size : int
        The number of points in each block, from 2 to 1,000.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> round(theory.single_diameter(4, size=5).ratio(), 2)
    4.0
    """
    n = _check_size("k", k, 2, 1000) * _check_size("size", size, 2, 1000)
    line = np.append(0, np.cumsum(1 - max(NUDGE, 1e-14 * n**2) * np.arange(1, n) / n))
    return _on_line(line, np.arange(n) // size, "single", "max_diam", "k", k)


def single_average_diameter(k: int) -> Instance:
    """Build an instance where single linkage's largest diameter is order k^2 times the best mean.

    It has a path of k - 1 points and, far away, a clique of as many. Single linkage joins the path
    and leaves the clique apart. The good partition does the opposite, for a small mean diameter.

    Parameters
    ----------
    k : int
        The number of clusters, from 3 to 2,000.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> round(theory.single_average_diameter(6).ratio(), 2)
    24.0
    """
    places = np.arange(_check_size("k", k, 3, 2000) - 1)
    matrix = _groups([k - 1, k - 1], [0, 1], k)
    matrix[: k - 1, : k - 1] = abs(places[:, None] - places) * (1 - NUDGE)
    labels = np.append(places, np.full(k - 1, k - 1))
    return Instance(matrix, "precomputed", labels, "single", "max_diam", "avg_diam", "k^2", k**2)


def complete_diameter(k: int) -> Instance:
    """Build an instance where complete linkage's largest diameter is order k times the best.

    The distances are shortest paths in a graph on k + 1 copies of the integers below 2^(k - 1).
    Those with the same number of one bits form a clique, and the cliques are the good partition.

    Parameters
    ----------
    k : int
        The number of clusters, from 2 to 8.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> round(theory.complete_diameter(3).ratio(), 2)
    3.0
    """
    size = 2 ** (_check_size("k", k, 2, 8) - 1)
    copies, values = np.divmod(np.arange((k + 1) * size), size)
    levels = np.array([value.bit_count() for value in values.tolist()])
    weights = (levels[:, None] == levels).astype(float)
    for bits in range(1, k):
        first = np.arange(0, len(values), 2**bits)
        weights[first, first + 2**bits - 1] = bits
    apart = np.where(copies[:, None] == copies, np.frexp(values[:, None] ^ values)[1], k)
    matrix = shortest_path(weights, directed=False) + NUDGE * apart
    return Instance(matrix, "precomputed", levels, "complete", "max_diam", "max_diam", "k", k)


def average_separation(t: int) -> Instance:
    """Build an instance where average linkage's sep_av is order t times less than the best.

    It has t groups of equal points on a line, each far larger than the one before. There are n = t!
    points, so t grows as log n / log log n.

    Parameters
    ----------
    t : int
        The number of groups, from 3 to 9.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> instance = theory.average_separation(4)
    >>> len(instance.data), round(instance.ratio(), 2)
    (24, 1.37)
    """
    line = _factorial_groups(_check_size("t", t, 3, 9))[0]
    return _on_line(line, line > 0, "average", "sep_av", "t", t)


def average_diameter(k: int) -> Instance:
    """Build an instance where average linkage's largest diameter is order k times the best.

    It has the k groups of average_separation, in the L1 metric. Each group gets one more point,
    which lies k + 1 away from it along an axis of its own.

    Parameters
    ----------
    k : int
        The number of clusters, from 3 to 8.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> round(theory.average_diameter(4).ratio(), 2)
    2.2
    """
    line, groups = _factorial_groups(_check_size("k", k, 3, 8))
    labels = np.append(groups, np.arange(k))
    stalks = np.vstack([np.zeros((len(line), k)), (k + 1) * np.eye(k)])
    points = np.column_stack([np.append(line, np.unique(line)), stalks])
    return Instance(points, "cityblock", labels, "average", "max_diam", "max_diam", "k", k)


def shared_separation(k: int) -> Instance:
    """Build an instance where three linkages all have a sep_av of order k times less than the best.

    It has two tight groups and a loose one, far apart. Single, complete and average linkage all
    split the loose group, whereas the good partition splits the tight ones.

    Parameters
    ----------
    k : int
        The number of clusters, an odd number from 5 to 2,001.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> instance = theory.shared_separation(11)
    >>> [round(instance.ratio(method), 2) for method in ("single", "complete", "average")]
    [1.84, 1.84, 1.84]
    """
    if _check_size("k", k, 5, 2001) % 2 == 0:
        raise ValueError(f"k must be odd; got {k}")
    matrix = _groups([k // 2, k // 2, k - 2], [0.001, 0.001, 1], 1000)
    labels = np.minimum(np.arange(len(matrix)), k - 1)
    return Instance(matrix, "precomputed", labels, "average", "sep_av", "sep_av", "k", k)


def single_separation(r: int) -> Instance:
    """Build an instance where single linkage's sep_av is order sqrt(n) times less than the best.

    On a line, most points are at 0, and a tail of points is at 1, 2, ... r. Single linkage splits
    off one more point, just below -1, whereas the good partition splits off the tail.

    Parameters
    ----------
    r : int
        The length of the tail, from 3 to 1,000. There are n = r^2 points.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> round(theory.single_separation(5).ratio(), 2)
    1.88
    """
    heap = np.zeros(_check_size("r", r, 3, 1000) ** 2 - 1 - r)
    line = np.concatenate([heap, np.arange(1, r + 1), [-1 - NUDGE]])
    return _on_line(line, line > 0, "single", "sep_av", "sqrt n", r)


def complete_separation(m: int, *, with_clique: bool = False) -> Instance:
    """Build an instance where complete linkage's sep_av is order sqrt(n) times less than the best.

    Two large groups of equal points lie close together on a line, and a tail of 2^m - 1 points
    leads away from each. Complete linkage cuts between the groups, whereas the good partition
    splits off one tail.

    Parameters
    ----------
    m : int
        Sets the length of the tails. It is from 2 to 7, or to 5 with the clique.
    with_clique : bool
        Add as many points again, as a distant clique, and measure cs_ratio_av at k = 3 instead.

    Returns
    -------
    Instance

    Examples
    --------
    >>> from gpuclust import theory
    >>> round(theory.complete_separation(2).ratio(), 2)
    1.43
    """
    t = 2 ** _check_size("m", m, 2, 5 if with_clique else 7) - 1
    steps = np.arange(1, t + 1)
    half = 0.5 + np.append(np.zeros(t * t), 0.999 * steps + min(NUDGE, 1e-3 / t**2) * steps**2)
    line = np.append(half, -half)
    instance = _on_line(line, line > 0.5, "complete", "sep_av", "sqrt n", math.sqrt(len(line)))
    if not with_clique:
        return instance
    n = len(line)
    matrix = _groups([n, n], [0, 1.5 * t], 0)
    matrix[:n, :n] = abs(line[:, None] - line)
    matrix[n:, :n] = t * t + 1.5 * t - line
    matrix[:n, n:] = matrix[n:, :n].T
    return replace(
        instance,
        data=matrix,
        metric="precomputed",
        labels=np.repeat([0, 1, 2], [n, n - 1, 1]),
        criterion="cs_ratio_av",
        good_criterion="cs_ratio_av",
    )


def _check_size(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}; got {value!r}")
    return int(value)


def _on_line(
    line: np.ndarray, labels: np.ndarray, method: str, criterion: str, rate: str, predicted: float
) -> Instance:
    """Make an Instance of points on a line, with one criterion for both partitions."""
    points, numbers = line[:, None], labels.astype(int)
    return Instance(points, "euclidean", numbers, method, criterion, criterion, rate, predicted)


def _groups(sizes: list[int], within: list[float], between: float) -> np.ndarray:
    """Return the distance matrix of groups that each have one distance within, and one between."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    matrix = np.where(groups[:, None] == groups, np.array(within, float)[groups], between)
    np.fill_diagonal(matrix, 0)
    return matrix


def _factorial_groups(t: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the position and the group of each of t! points on a line.

    Group i lies at i (i + 1) / 2, and groups 0 to i have (i + 1)! points together.
    """
    groups = np.repeat(np.arange(t), np.diff([0, *map(math.factorial, range(1, t + 1))]))
    return groups * (groups + 1) / 2, groups
