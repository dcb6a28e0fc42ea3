"""Clusters of many sizes, and the distances between them by definition."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from gpuclust.backends.layout import Link, Members, Norm
from gpuclust.backends.tiled.packing import Packer

METRICS = {
    Norm.SQUARES: {"metric": "sqeuclidean"},
    Norm.CITYBLOCK: {"metric": "cityblock"},
    Norm.CHEBYSHEV: {"metric": "chebyshev"},
    Norm.MINKOWSKI: {"metric": "minkowski", "p": 3},
}


def packer(device, dtype, n_features):
    return Packer(device, device.asarray(np.zeros(n_features)), dtype)


class Groups:
    """Clusters that share a panel, fill one exactly, and need several."""

    def __init__(self, random, dtype):
        sizes = np.r_[random.integers(1, 9, 40), 64, 65, 1, 150, random.integers(1, 30, 7)]
        self.slots = np.arange(len(sizes), dtype=np.int32)
        owners = random.permutation(np.repeat(self.slots, sizes))
        self.X = (random.normal(size=(len(owners), 19)) + owners[:, None] / 9).astype(dtype)
        shares = random.uniform(1, 2, len(owners))
        shares /= np.bincount(owners, shares)[owners]
        rows, offsets = np.argsort(owners).astype(np.int32), np.int32([0, *sizes.cumsum()])
        self.members = Members(rows, offsets, shares)
        self.rows = np.split(rows, offsets[1:-1])
        self.means = np.array([shares[own] @ self.X[own] for own in self.rows])

    def blocks(self, device, slots):
        points, means, slots = map(device.asarray, (self.X, self.means, slots))
        members = Members(*map(device.asarray, self.members))
        return packer(device, self.X.dtype.type, 19).groups(points, means, members, slots)

    def distances(self, norm, link):
        pairs = squareform(pdist(self.X, **METRICS[norm]))
        return self.fold(
            np.sqrt(pairs) if (norm, link) == (Norm.SQUARES, Link.MEAN) else pairs, link
        )

    def fold(self, pairs, link):
        """The MEAN or MAX distance of every two clusters, from those of every two points."""
        if link == Link.MAX:
            to_points = np.array([pairs[own].max(axis=0) for own in self.rows])
            return np.array([to_points[:, own].max(axis=1) for own in self.rows]).T
        shares = np.zeros((len(self.rows), len(pairs)))
        for cluster, own in enumerate(self.rows):
            shares[cluster, own] = self.members.shares[own]
        return shares @ pairs @ shares.T


def totals(distances):
    """The four fields of Totals."""
    extremes = distances.max(initial=0), distances.min(initial=np.inf)
    return distances.sum(), distances @ distances, *extremes
