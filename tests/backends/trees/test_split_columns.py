"""The segments that a level's cuts leave."""

import numpy as np
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import Cuts


def test_split_columns(device, dtype, random):
    X, centers = random.normal(size=(2503, 3)).astype(dtype), random.normal(size=(30, 3))
    labels = cdist(X, centers).argmin(axis=1)
    values, owners = np.r_[X, centers], centers[np.r_[labels, :30]]
    columns = device.index_columns(device.asarray(X), device.asarray(centers))
    segments = [np.arange(2533)]
    for features, kept in [([1], [[1, 1]]), ([0, 2], [[1, 1], [0, 1]]), ([2, -1, 1], np.eye(3, 2))]:
        kept = np.array(kept, bool) & (np.array(features) >= 0)[:, None]
        thresholds = [values[own[-1], at] for own, at in zip(segments, features, strict=True)]
        offsets = np.cumsum([0, *map(len, segments)])
        cuts = Cuts(np.array(features), np.array(thresholds), np.zeros(len(features)))
        by_row = device.asarray(labels, np.int32)
        columns, sizes, parted = device.split_columns(columns, offsets, cuts, kept, by_row)
        children, lost = [[], []], []
        for node in np.flatnonzero(np.array(features) >= 0):
            own = segments[node]
            right, home = (
                each[own, features[node]] > thresholds[node] for each in (values, owners)
            )
            lost += own[right != home].tolist()
            for side in np.flatnonzero(kept[node]):
                children[side].append(own[(right == side) & (home == side)])
        segments = children[0] + children[1]
        assert sizes.T[kept.T].tolist() == list(map(len, segments))
        assert sorted(device.to_host(parted)) == sorted(lost)
        found = np.split(device.to_host(columns.members), sizes.T[kept.T].cumsum()[:-1])
        assert [sorted(own) for own in found] == [own.tolist() for own in segments]
