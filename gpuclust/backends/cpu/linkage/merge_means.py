"""A round of merges on the clusters' means."""

import numpy as np

from gpuclust.backends.cpu.tiles import plain, point_distance
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Measure, Norm, Unions
from gpuclust.backends.threads import in_parallel

_SQUARES = plain(Measure(Norm.SQUARES))


@compiled
def _merge_means(start: int, stop: int, means: Array, variances: Array, unions: Unions) -> None:
    parts, offsets, shares = unions
    mean = np.empty(means.shape[1])
    for union in range(start, stop):
        base = means[parts[offsets[union]]]
        for feature in range(len(mean)):
            mean[feature] = base[feature]
        # Summing offsets from one part leaves equal coordinates exactly as they were.
        for part in range(offsets[union] + 1, offsets[union + 1]):
            other = means[parts[part]]
            for feature in range(len(mean)):
                mean[feature] += shares[part] * (other[feature] - base[feature])
        variance = 0.0
        for part in range(offsets[union], offsets[union + 1]):
            gap = point_distance(means[parts[part]], mean, _SQUARES)
            variance += shares[part] * (variances[parts[part]] + gap)
        variances[parts[offsets[union]]] = variance
        for feature in range(len(mean)):
            base[feature] = mean[feature]


def merge_means(means: Array, variances: Array, unions: Unions) -> None:
    work = 100 + 16 * means.shape[1]
    in_parallel(_merge_means, len(unions.offsets) - 1, work, means, variances, unions)
