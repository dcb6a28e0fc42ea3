"""Newick text, read back by Biopython."""

import io
import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from gpuclust import to_newick

Phylo = pytest.importorskip("Bio.Phylo")


def test_names_and_distances_come_back(random):
    names = ["a b", "it's", "x:1,(y);", "[c]", "under_score", "größe", "007", "two\nlines"]
    Z = hierarchy.linkage(random.normal(size=(8, 2)), "average")
    tree = Phylo.read(io.StringIO(to_newick(Z, names)), "newick")
    leaves = {leaf.name: leaf for leaf in tree.get_terminals()}
    names[-1] = "two lines"
    assert list(leaves) == [names[row] for row in hierarchy.leaves_list(Z)]
    heights = squareform(hierarchy.cophenet(Z))
    for a, b in itertools.combinations(range(8), 2):
        assert tree.distance(leaves[names[a]], leaves[names[b]]) == pytest.approx(2 * heights[a, b])


def test_any_depth():
    n = 20_000
    steps = np.arange(1, n)
    Z = np.column_stack([steps, np.append(0, n + steps[:-1] - 1), steps, steps + 1])
    clade, depth = Phylo.read(io.StringIO(to_newick(Z)), "newick").root, 0
    while clade.clades:
        clade, depth = clade.clades[1], depth + 1
    assert (clade.name, depth) == ("0", n - 1)


def test_refusals():
    for labels in (["a"], "ab"):
        with pytest.raises(ValueError, match="2 names"):
            to_newick([[0, 1, 1, 2]], labels)
    with pytest.raises(ValueError, match="infinite"):
        to_newick([[0, 1, np.inf, 2]])
