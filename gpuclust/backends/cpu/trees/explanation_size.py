"""ExShallow's estimate of the explanation size after a cut."""

import math

import numpy as np

from gpuclust.backends.jit import inlined, subroutine
from gpuclust.backends.layout import Array


@subroutine
def _depth_sum(n: int, k: int, row_share: float, center_share: float, stack: Array) -> int:
    """Sum the depths of n rows in a tree of k leaves whose every cut has these proportions.

    The depths include one cut above this tree. `stack` is scratch space, (32, 2).
    """
    total, size = n, 0
    while True:
        while k > 1 and n > 0:
            total += n
            k_left = min(max(math.ceil(k * center_share), 1), k - 1)
            n_left = min(max(math.ceil(n * row_share), 1), n - 1) if n > 1 else int(2 * k_left > k)
            # Continue with the smaller part, so that the stack never exceeds log2(k) entries.
            if 2 * k_left > k:
                n_left, k_left = n - n_left, k - k_left
            stack[size, 0], stack[size, 1] = n - n_left, k - k_left
            n, k, size = n_left, k_left, size + 1
        if not size:
            return total
        size -= 1
        n, k = stack[size, 0], stack[size, 1]


@inlined
def explanation_size(n_left: int, n: int, k_left: int, k: int, tested: int, stack: Array) -> float:
    """Estimate the mean explanation size below a cut with n_left rows and k_left centres left.

    The node has n rows and k centres, and later cuts are assumed to divide them in the same
    proportions. Bits 0 and 1 of `tested` say that the path already has a condition on this feature
    from the left or the right, so that this cut adds none for that side.
    """
    # The authors round the proportions to float32.
    row_share, center_share = np.float64(np.float32(n_left / n)), np.float64(np.float32(k_left / k))
    total = _depth_sum(n_left, k_left, row_share, center_share, stack)
    total += _depth_sum(n - n_left, k - k_left, row_share, center_share, stack)
    return (total - n_left * (tested & 1) - (n - n_left) * (tested >> 1)) / n


@subroutine
def least_explanation_size(
    fewest: int, most: int, n: int, k_left: int, k: int, tested: int, scratch: Array
) -> float:
    """Return a lower bound on explanation_size for every n_left from `fewest` to `most`.

    Without rounding, a subtree's mean depth is linear in the share of rows on its left. Rounding
    moves at most one row at each cut, by at most the height of the subtree.
    `scratch` is (3, k + 1).
    """
    depths, heights, errors = scratch[0], scratch[1], scratch[2]
    low, high = np.float64(np.float32(fewest / n)), np.float64(np.float32(most / n))
    center_share = np.float64(np.float32(k_left / k))
    depths[1] = heights[1] = errors[1] = 0
    for size in range(2, max(k_left, k - k_left) + 1):
        left = min(max(math.ceil(size * center_share), 1), size - 1)
        apart = depths[left] - depths[size - left]
        depths[size] = 1 + depths[size - left] + min(low * apart, high * apart)
        heights[size] = 1 + max(heights[left], heights[size - left])
        errors[size] = errors[left] + errors[size - left] + heights[size]
    on_left, on_right = 1 + depths[k_left] - (tested & 1), 1 + depths[k - k_left] - (tested >> 1)
    total = n * on_right + min(fewest * (on_left - on_right), most * (on_left - on_right))
    return max((total - errors[k_left] - errors[k - k_left]) / n - 1e-9, 0.0)
