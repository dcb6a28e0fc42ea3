import numpy as np
import pytest
import scipy.sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import pairwise_kernels, polynomial_kernel

from gpuclust.data import blobs
from gpuclust.metrics import dasgupta, dasgupta_cost

X = blobs(150, 3, 5)
Z = hierarchy.linkage(X, "centroid")


def by_definition(S):
    sizes = hierarchy.cophenet(Z[:, [0, 1, 3, 3]])
    return pytest.approx(sizes @ S[np.triu_indices(len(S), 1)], rel=1e-12)


@pytest.mark.parametrize("method", ["single", "ward"])
def test_every_tree_costs_the_same_on_a_clique(method):
    assert (
        dasgupta_cost(hierarchy.linkage(X, method), np.ones((150, 150), int)) == (150**3 - 150) / 3
    )


@pytest.mark.parametrize("density", [0, 0.05, 1])
def test_matrices(random, density):
    S = random.random((150, 150)) * (random.random((150, 150)) < density)
    S += S.T
    for form in (
        S,
        squareform(S, checks=False),
        scipy.sparse.csr_matrix(S),
        scipy.sparse.coo_array(S),
    ):
        assert dasgupta_cost(Z, form) == by_definition(S)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "cosine", polynomial_kernel])
@pytest.mark.parametrize("block", [149, 64])
def test_points_and_a_kernel(backend, monkeypatch, kernel, block):
    monkeypatch.setattr(dasgupta, "BLOCK_ROWS", block)
    S = kernel(X) if callable(kernel) else pairwise_kernels(X, metric=kernel)
    assert dasgupta_cost(Z, X, kernel, backend=backend) == by_definition(S)


def test_gamma():
    assert dasgupta_cost(Z, X, "rbf", gamma=2) == by_definition(
        pairwise_kernels(X, metric="rbf", gamma=2)
    )


@pytest.mark.parametrize(
    ("similarity", "options", "message"),
    [
        (X, {}, "name a kernel"),
        (np.tri(150), {}, "row 0, column 1"),
        (scipy.sparse.csr_array(np.tri(150)), {}, "row 0, column 1"),
        (np.full((150, 150), np.nan), {}, "NaN"),
        (X[:9], {"kernel": "rbf"}, "9 points"),
        (X, {"kernel": "gauss"}, "one of"),
        (X, {"kernel": "rbf", "gamma": 0}, "positive"),
        (X, {"kernel": lambda A, B: 1}, "each row of A"),
    ],
)
def test_bad_input(similarity, options, message):
    with pytest.raises(ValueError, match=message):
        dasgupta_cost(Z, similarity, **options)
