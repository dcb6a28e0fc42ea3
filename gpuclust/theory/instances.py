"""Inputs on which a method is far from a good partition, by a ratio that grows with their size."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import shortest_path

from gpuclust.hierarchical import cut, linkage
from gpuclust.metrics import criteria
from gpuclust.validation import check_seed

NUDGE = 1e-6  # settles ties the way that hurts
MOST_ENTRIES = 2**29


@dataclass(frozen=True)
class Instance:
    """`method` cut at `k` does badly on `criterion`, where `labels` do well."""

    data: np.ndarray  # points, or a square matrix where the metric is "precomputed"
    metric: str
    labels: np.ndarray
    method: str
    criterion: str
    good_criterion: str  # by which `labels` are measured
    rate: str  # how the ratio grows, in words
    predicted: float  # the value of that rate here; the ratio follows it up to a constant

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def found(self, method: str | None = None, *, backend: str = "auto") -> dict[str, float]:
        """The criteria of a linkage's clusters."""
        Z = linkage(self.data, method or self.method, self.metric, backend=backend)
        return criteria(self.data, cut(Z, self.k), self.metric, backend=backend)

    def good(self, *, backend: str = "auto") -> dict[str, float]:
        return criteria(self.data, self.labels, self.metric, backend=backend)

    def ratio(self, method: str | None = None, *, backend: str = "auto") -> float:
        """How many times worse the linkage is than the good partition."""
        found = self.found(method, backend=backend)[self.criterion]
        good = self.good(backend=backend)[self.good_criterion]
        return good / found if self.criterion == "sep_av" else found / good


class Hypercube(NamedTuple):
    data: np.ndarray  # float32
    centers: np.ndarray
    labels: np.ndarray


def hypercube(k: int, d: int | None = None, seed: int = 0) -> Hypercube:
    """Every tree with k leaves costs Omega(log k) times the reference cost, which is d k.

    The centres are random corners of the cube, in k^3 dimensions by default. A cluster is its
    centre with each coordinate in turn set to 0 (Dasgupta, Frost, Moshkovitz and Rashtchian 2020).
    """
    k = _size("k", k, 2, 2**16)
    d = k**3 if d is None else _size("d", d, 2 * k.bit_length(), 2**16)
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
    """Blocks of `size` points on a line, with shrinking gaps. Single linkage peels off one end."""
    n = _size("k", k, 2, 1000) * _size("size", size, 2, 1000)
    line = np.append(0, np.cumsum(1 - max(NUDGE, 1e-14 * n**2) * np.arange(1, n) / n))
    return _on_line(line, np.arange(n) // size, "single", "max_diam", "k", k)


def single_average_diameter(k: int) -> Instance:
    """Single linkage joins a path of k - 1 points, and not the clique beside it."""
    places = np.arange(_size("k", k, 3, 2000) - 1)
    matrix = _groups([k - 1, k - 1], [0, 1], k)
    matrix[: k - 1, : k - 1] = abs(places[:, None] - places) * (1 - NUDGE)
    labels = np.append(places, np.full(k - 1, k - 1))
    return Instance(matrix, "precomputed", labels, "single", "max_diam", "avg_diam", "k^2", k**2)


def complete_diameter(k: int) -> Instance:
    """k + 1 copies of the integers below 2^(k - 1), with each level of one bits a clique."""
    size = 2 ** (_size("k", k, 2, 8) - 1)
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
    """t groups on a line, each far larger than the last: n = t!, so t ~ log n / log log n."""
    line = _factorial_groups(_size("t", t, 3, 9))[0]
    return _on_line(line, line > 0, "average", "sep_av", "t", t)


def average_diameter(k: int) -> Instance:
    """The groups of average_separation, each with one more point on a stalk of length k + 1."""
    line, groups = _factorial_groups(_size("k", k, 3, 8))
    labels = np.append(groups, np.arange(k))
    stalks = np.vstack([np.zeros((len(line), k)), (k + 1) * np.eye(k)])
    points = np.column_stack([np.append(line, np.unique(line)), stalks])
    return Instance(points, "cityblock", labels, "average", "max_diam", "max_diam", "k", k)


def shared_separation(k: int) -> Instance:
    """Two tight groups and a loose one. Single, complete and average linkage all split the last."""
    if _size("k", k, 5, 2001) % 2 == 0:
        raise ValueError(f"k must be odd; got {k}")
    matrix = _groups([k // 2, k // 2, k - 2], [0.001, 0.001, 1], 1000)
    labels = np.minimum(np.arange(len(matrix)), k - 1)
    return Instance(matrix, "precomputed", labels, "average", "sep_av", "sep_av", "k", k)


def single_separation(r: int) -> Instance:
    """r^2 points: a heap at 0, a tail to r, and the one point that single linkage splits off."""
    heap = np.zeros(_size("r", r, 3, 1000) ** 2 - 1 - r)
    line = np.concatenate([heap, np.arange(1, r + 1), [-1 - NUDGE]])
    return _on_line(line, line > 0, "single", "sep_av", "sqrt n", r)


def complete_separation(m: int, *, with_clique: bool = False) -> Instance:
    """Two heaps with tails of t = 2^m - 1 points. Complete linkage cuts between the heaps.

    `with_clique` adds as many points again, far away, and measures cs_ratio_av at k = 3.
    """
    t = 2 ** _size("m", m, 2, 5 if with_clique else 7) - 1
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


def _size(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}; got {value!r}")
    return int(value)


def _on_line(
    line: np.ndarray, labels: np.ndarray, method: str, criterion: str, rate: str, predicted: float
) -> Instance:
    points, numbers = line[:, None], labels.astype(int)
    return Instance(points, "euclidean", numbers, method, criterion, criterion, rate, predicted)


def _groups(sizes: list[int], within: list[float], between: float) -> np.ndarray:
    groups = np.repeat(np.arange(len(sizes)), sizes)
    matrix = np.where(groups[:, None] == groups, np.array(within, float)[groups], between)
    np.fill_diagonal(matrix, 0)
    return matrix


def _factorial_groups(t: int) -> tuple[np.ndarray, np.ndarray]:
    """Group i lies at i (i + 1) / 2, and groups 0 to i have (i + 1)! points."""
    groups = np.repeat(np.arange(t), np.diff([0, *map(math.factorial, range(1, t + 1))]))
    return groups * (groups + 1) / 2, groups
