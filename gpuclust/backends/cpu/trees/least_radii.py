"""The cut scan for k-center, which scores a cut by its rows' largest cost instead of their sum.

As in cut_costs.py, each row pays for the cheapest centre on its side, and interval g lies after the
first g centres along a feature.
"""

import numpy as np

from gpuclust.backends.cpu.trees.columns import BinnedColumns
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, OpenNodes
from gpuclust.backends.threads import in_parallel


@compiled
def _least_radius(items: Array, values: Array, costs: Array, least_centers: int) -> float:
    """Return the least radius of any allowed cut along one feature, or infinity if there is none.

    `items` are the node's members in the order of their `values`, and `costs` is (n_rows, k).
    """
    n_rows, end = len(costs), len(items)
    places = np.flatnonzero(items >= n_rows)
    centers, k = (items[places] - n_rows).astype(np.uint32), len(places)
    # A cut in a row's own interval may leave it on either side, so both of its costs are kept.
    on_left, on_right = np.zeros(end), np.zeros(end)
    # All the cuts of an interval treat the rows of other intervals alike, so only their largest
    # cost is kept.
    outside, own_interval = np.zeros(k + 1), 0
    for at in range(end):
        if items[at] >= n_rows:
            own_interval += 1
            continue
        own, least = costs[items[at]], np.inf
        for interval in range(1, k):
            least = min(least, own[centers[interval - 1]])
            if interval == own_interval:
                on_left[at] = least
            elif interval > own_interval and least > outside[interval]:
                outside[interval] = least
        least = np.inf
        for interval in range(k - 1, 0, -1):
            least = min(least, own[centers[interval]])
            if interval == own_interval:
                on_right[at] = least
            elif interval < own_interval and least > outside[interval]:
                outside[interval] = least

    # In each interval, running maxima from its two ends give the radius of every cut.
    radius = np.inf
    for interval in range(least_centers, k - least_centers + 1):
        largest = outside[interval]
        for at in range(places[interval - 1], places[interval]):
            on_left[at] = largest = max(largest, on_left[at])
        largest = 0.0
        for at in range(places[interval] - 1, places[interval - 1] - 1, -1):
            n_left, n_right = at + 1 - interval, end - at - 1 - (k - interval)
            if n_left >= interval and n_right >= k - interval and values[at] != values[at + 1]:
                radius = min(radius, max(on_left[at], largest))
            largest = max(largest, on_right[at])
    return radius


def least_radii(columns: BinnedColumns, nodes: OpenNodes, costs: Array) -> Array:
    X, n_features = columns.X, columns.X.shape[1]
    radii = np.empty((len(nodes.n_centers), n_features))

    def scan(start: int, stop: int, node: int) -> None:
        members = columns.members[nodes.offsets[node] : nodes.offsets[node + 1]]
        rows, centers = np.split(members, [-nodes.n_centers[node]])
        for feature in range(start, stop):
            values = np.concatenate([X[rows, feature], columns.centers[centers - len(X), feature]])
            order = values.argsort()
            least = nodes.least_centers[node]
            radii[node, feature] = _least_radius(members[order], values[order], costs, least)

    for node, size in enumerate(np.diff(nodes.offsets)):
        in_parallel(scan, n_features, size * (100 + 8 * nodes.n_centers[node]), node)
    return radii.min(axis=1)
