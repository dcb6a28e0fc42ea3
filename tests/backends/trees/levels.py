"""A level of open nodes for the scans to work on."""

import numpy as np

from gpuclust.backends.layout import Cuts, OpenNodes


def split(device, columns, offsets, features, thresholds, kept):
    cuts = Cuts(np.array(features), np.array(thresholds, float), np.zeros(len(features)))
    labels = device.asarray(np.empty(0, np.int32))
    return device.split_columns(columns, np.array(offsets), cuts, np.array(kept), labels)


class Level:
    """Four nodes: a large one, one with equal centres, a small one, and one with no rows.

    The last feature is the node's number, by which they are parted.
    """

    def __init__(self, device, random, n, n_values, least):
        self.owners = [np.arange(7), np.arange(7, 9), np.arange(9, 11), np.arange(11, 14)]
        counts = np.array(list(map(len, self.owners)))
        self.centers = np.c_[
            random.integers(n_values, size=(14, 3)), np.repeat(np.r_[:4.0], counts)
        ]
        self.centers[8] = self.centers[7]
        self.labels = random.integers(11, size=n, dtype=np.int32)
        self.X, self.whole_weights = self.centers[self.labels], random.integers(1, 4, n)
        self.X[:, :3] += np.rint(random.normal(size=(n, 3)) * n_values / 4)
        columns, offsets = (
            device.index_columns(*map(device.asarray, (self.X, self.centers))),
            [0, n + 14],
        )
        for thresholds in ([1], [0, 2]):
            kept = np.ones((len(thresholds), 2), bool)
            columns, sizes, _ = split(device, columns, offsets, [3] * len(kept), thresholds, kept)
            offsets = np.r_[0, sizes.T.cumsum()]
        order = [0, 2, 1, 3]
        self.columns, self.owners = columns, [self.owners[node] for node in order]
        self.nodes = OpenNodes(offsets, counts[order], np.array([least, 1, 1, 1]))

    @staticmethod
    def found(cuts, node):
        return None if cuts.features[node] < 0 else (cuts.features[node], cuts.thresholds[node])
