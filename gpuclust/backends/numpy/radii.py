"""The scan of cut_costs.py, with the largest cost in the place of the sum."""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Nodes, SortedColumns
from gpuclust.backends.threads import in_parallel


@compiled
def _scan_radii(
    start: int, stop: int, columns: SortedColumns, nodes: Nodes, costs: Array, radii: Array
) -> None:
    n_rows, length = len(costs), columns.items.shape[1]
    on_left, on_right = np.empty(length), np.empty(length)
    for feature in range(start, stop):
        items, ranks = columns.items[feature], columns.ranks[feature]
        for node in range(len(nodes.n_centers)):
            begin, end, k = nodes.offsets[node], nodes.offsets[node + 1], nodes.n_centers[node]
            places = begin + np.flatnonzero(items[begin:end] >= n_rows)
            centers = (items[places] - n_rows).astype(np.uint32)
            outside, own_gap = np.zeros(k + 1), 0  # by gap: the largest cost in the other gaps
            for at in range(begin, end):
                on_left[at] = on_right[at] = 0
                if items[at] >= n_rows:
                    own_gap += 1
                    continue
                own, least = costs[items[at]], np.inf
                for gap in range(1, k):
                    least = min(least, own[centers[gap - 1]])
                    if gap == own_gap:
                        on_left[at] = least
                    elif gap > own_gap and least > outside[gap]:
                        outside[gap] = least
                least = np.inf
                for gap in range(k - 1, 0, -1):
                    least = min(least, own[centers[gap]])
                    if gap == own_gap:
                        on_right[at] = least
                    elif gap < own_gap and least > outside[gap]:
                        outside[gap] = least

            for gap in range(nodes.least_centers[node], k - nodes.least_centers[node] + 1):
                largest = outside[gap]
                for at in range(places[gap - 1], places[gap]):
                    on_left[at] = largest = max(largest, on_left[at])
                largest = 0.0
                for at in range(places[gap] - 1, places[gap - 1] - 1, -1):
                    n_left, n_right = at + 1 - begin - gap, end - at - 1 - (k - gap)
                    if n_left >= gap and n_right >= k - gap and ranks[at] != ranks[at + 1]:
                        radii[feature, node] = min(radii[feature, node], max(on_left[at], largest))
                    largest = max(largest, on_right[at])


def least_radii(columns: SortedColumns, nodes: Nodes, costs: Array) -> Array:
    radii = np.full((len(columns.items), len(nodes.n_centers)), np.inf)
    work = 8 * float(np.diff(nodes.offsets) @ (nodes.n_centers + 2))
    in_parallel(_scan_radii, len(radii), work, columns, nodes, costs, radii)
    return radii.min(axis=0)
