"""Write a dendrogram in Newick's format, which the tools of phylogenetics read."""

from typing import Any

import numpy as np

from gpuclust.backends import to_host
from gpuclust.validation import check_linkage


def to_newick(Z: Any, labels: Any = None) -> str:
    """Return a hierarchy as a tree in Newick's format, at any depth.

    A branch's length is the height of the merge above it less that of the merge below, and a leaf
    is at height 0. It is negative where heights fall, as those of centroid linkage may.

    Parameters
    ----------
    Z : array of shape (n - 1, 4)
        A linkage matrix, from gpuclust.linkage or SciPy.
    labels : sequence of length n, default=None
        The leaves' names. None means the numbers of the rows. Each name is quoted, and a line
        break in one becomes a space, since the format cannot hold it.

    Returns
    -------
    str
        One line, which ends with a semicolon.

    Examples
    --------
    >>> import gpuclust
    >>> print(gpuclust.to_newick(gpuclust.linkage([[0], [1], [5]]), ["a", "b c", "d's"]))
    ('d''s':4.0,('a':1.0,'b c':1.0):3.0);
    """
    children, heights = check_linkage(Z)
    n = len(children) + 1
    labels = range(n) if labels is None else to_host(labels)
    if isinstance(labels, str) or len(labels) != n:
        raise ValueError(f"labels must be a sequence of {n:,} names, one for each leaf of Z")
    if np.isinf(heights).any():
        raise ValueError(f"row {np.isinf(heights).argmax()} of Z has an infinite height")
    names = ["'" + " ".join(str(label).splitlines()).replace("'", "''") + "'" for label in labels]
    lengths = (heights[:, None] - np.append(np.zeros(n), heights)[children]).tolist()

    pairs, pieces = children.tolist(), []
    pending: list[int | str] = [";", 2 * n - 2]  # nodes to open and text to write, last first
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif item < n:
            pieces.append(names[item])
        else:
            (left, right), (to_left, to_right) = pairs[item - n], lengths[item - n]
            pending += [f":{to_right!r})", right, f":{to_left!r},", left, "("]
    return "".join(pieces)
