"""What a fit asks of a device: launches, waits and transfers by level or round, and its memory."""

import re
from functools import partial

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage as scipy_linkage

import gpuclust
from gpuclust.backends.memory import parse_size
from gpuclust.data import blobs
from gpuclust.explainable.objectives import KMEANS
from gpuclust.explainable.weighted_rows import WeightedRows
from gpuclust.hierarchical.engines import closest_centers as centers
from gpuclust.progress import Progress

pytestmark = [pytest.mark.emulated, pytest.mark.filterwarnings("ignore:found . clusters")]
CALLS = ("launches", "operations", "waits", "uploads")
CORNERS = np.array(np.unravel_index(np.arange(64), (2,) * 6), float).T


@pytest.fixture(autouse=True)
def _the_check_of_merges_takes_its_least(monkeypatch):
    monkeypatch.setattr("gpuclust.hierarchical.result_check.TIME_SHARE", 0)


def counted(emulation, work, *arguments, **options):
    emulation.counts.clear()
    work(*arguments, **options)
    return emulation.counts.copy()


def tree(method, **options):
    return gpuclust.ExplainableClustering(method=method, backend="cuda", random_state=0, **options)


def eight_clusters(random, n, n_features):
    """They overlap, and a tree separates them in three levels."""
    import cupy

    centers = np.c_[CORNERS[:8, 3:], np.zeros((8, n_features - 3))] * 4
    X = np.tile(centers, (n // 8, 1)) + random.normal(size=(n, n_features))
    return cupy.asarray(X, np.float32), centers


@pytest.mark.parametrize(
    ("method", "launches", "waits"),
    [
        ("imm", 44, 46),
        ("greedy", 46, 46),
        ("shallow", 46, 46),
        ("exkmc", 104, 126),
        ("bisect", 154, 176),
        ("random", 12, 19),
    ],
)
def test_a_trees_calls_do_not_grow_with_its_rows(emulation, random, method, launches, waits):
    for n in (400, 1600):
        X, centers = eight_clusters(random, n, 6)
        counts = counted(emulation, tree(method, centers=centers).fit, X)
        assert counts["launches"] <= launches
        assert counts["waits"] <= waits


# In multiples of X's bytes: the sectors that our kernels touch, and the results of CuPy's calls.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "touched", "results"),
    [
        ("imm", 19, 2.5),
        ("greedy", 44, 4),
        ("exkmc", 29, 5.5),
        ("bisect", 50, 6.5),
        ("search", 210, 31),
    ],
)
def test_the_bytes_that_a_tree_moves(emulation, monkeypatch, random, method, touched, results):
    # These make small input take the way of large: sums by cluster, and a sample for the search.
    monkeypatch.setattr("gpuclust.backends.binned.edges.ROWS_PER_SUM", 0)
    monkeypatch.setattr("gpuclust.explainable.search.binned_sample.MAX_ENTRIES", 0)
    emulation.counts_sectors, found = True, []
    for n in (3200, 6400):
        X, centers = eight_clusters(random, n, 16)
        found.append(counted(emulation, tree(method, centers=centers, effort=0).fit, X))
    added = {name: (found[1][name] - found[0][name]) / (3200 * 16 * 4) for name in found[1]}
    assert 5 < added["kernel bytes"] <= touched
    assert added["result bytes"] <= results
    # Neither the rows nor any weights cross the bus. What does is a few numbers for each bin
    # that is scanned. Bisection, which also starts the search, scans more bins as they fill.
    bisects = method in ("bisect", "search")
    assert added["uploaded bytes"] <= (0.3 if bisects else 0.05)
    assert added["downloaded bytes"] <= (0.6 if bisects else 0.2)


@pytest.mark.parametrize("method", ["imm", "ward"])
def test_an_upload_keeps_no_pinned_memory(emulation, method):
    is_tree = method == "imm"
    work = tree(method).fit if is_tree else partial(gpuclust.linkage, method=method, backend="cuda")
    counts = counted(emulation, work, blobs(200))
    assert counts["uploaded bytes"] > 200 * 16 * 8
    assert counts["pinned bytes"] < 200  # the ranks of a few quantiles


def test_rows_without_weights_share_one(cupy, random):
    device, X = gpuclust.backends.get_backend("cuda"), cupy.asarray(random.normal(size=(50, 2)))
    data = WeightedRows(device, X, None, KMEANS)
    assert data.weights.size == data.fixed_point_weights.size == 1


def test_a_level_costs_the_same_for_any_number_of_nodes(emulation):
    found = []
    for depth in (2, 4, 6):
        own = CORNERS[: 2**depth]
        found.append(counted(emulation, tree("imm", centers=own).fit, np.repeat(own, 3, axis=0)))
    for call in CALLS:
        assert found[2][call] - found[1][call] <= found[1][call] - found[0][call]
    assert found[1]["launches"] - found[0]["launches"] <= 2 * 12


@pytest.fixture
def steps(monkeypatch):
    """Has an entry for each round of merges."""
    found, advance = [], Progress.advance
    monkeypatch.setattr(Progress, "advance", lambda *given: found.append(advance(*given)))
    return found


@pytest.mark.parametrize("method", ["single", "ward", "average"])
def test_a_linkage_moves_little_and_waits_by_round(emulation, steps, random, method):
    X = random.standard_normal((3000, 32), np.float32)
    counts = counted(emulation, gpuclust.linkage, X, method, backend="cuda")
    assert counts["uploaded bytes"] + counts["downloaded bytes"] <= 200 * len(X)
    assert counts["waits"] <= 25 * len(steps) + 30
    assert len(steps) < 70


@pytest.mark.parametrize("method", ["single", "ward", "average"])
def test_a_chain_takes_far_fewer_rounds_than_points(emulation, steps, random, method):
    X = random.normal(size=(2000, 4))
    X[:, 0] += 100 * np.arange(2000) ** 2
    counts = counted(emulation, gpuclust.linkage, X, method, backend="cuda")
    assert counts["waits"] <= 25 * len(steps) + 30
    assert len(steps) < 100


@pytest.mark.parametrize(
    ("method", "metric"), [("single", "cityblock"), ("ward", "euclidean"), ("complete", "cosine")]
)
def test_device_input_is_not_copied_back(emulation, method, metric):
    import cupy

    found = []
    for copies in (1, 2):
        X = cupy.asarray(np.tile(np.random.default_rng(0).normal(size=(600, 16)), copies))
        found.append(counted(emulation, gpuclust.linkage, X, method, metric, backend="cuda"))
    # What grows with the features is the sample whose median is the origin.
    assert found[1]["downloaded bytes"] - found[0]["downloaded bytes"] < X.size


@pytest.mark.parametrize("method", ["centroid", "minimax", "enclosing_ball"])
def test_one_pair_at_a_time_is_not_one_launch_at_a_time(emulation, random, method):
    small, large = (
        counted(emulation, gpuclust.linkage, random.normal(size=(n, 3)), method, backend="cuda")
        for n in (150, 600)
    )
    assert all(large[call] <= 1.5 * small[call] + 2 for call in CALLS)
    assert large["launches"] <= 70  # The spatial order takes a few for each level of its k-d tree.


def test_a_solver_brings_its_search_to_the_host_once_it_is_small(cupy, random, monkeypatch):
    X = random.normal(size=(150, 3))
    expected = gpuclust.linkage(X, "geometric_median")
    monkeypatch.setattr(centers, "ROUND_TRIP_WORK", 300)
    np.testing.assert_allclose(gpuclust.linkage(X, "geometric_median", backend="cuda"), expected)


def least_memory(work):
    with pytest.raises(gpuclust.MemoryLimitError) as refusal:
        work()
    return parse_size(re.search(r"at least (\S+),", str(refusal.value))[1])


@pytest.mark.parametrize(
    ("method", "objective"),
    [("imm", "kmedians"), ("greedy", "kmeans"), ("greedy", "kcenter"), ("bisect", "kmeans")],
)
def test_a_tree_that_is_not_refused_fits_the_device(emulation, method, objective):
    X, model = blobs(1500, 30, 4), tree(method, n_clusters=4, objective=objective)
    emulation.memory = 10**4
    emulation.memory = int(least_memory(lambda: model.fit(X)) / 0.9) + 10**3
    assert model.fit(X).n_clusters_ == 4


@pytest.mark.parametrize("method", ["single", "ward", "average"])
def test_a_linkage_keeps_its_limit_on_the_device(emulation, method):
    X = blobs(1200, 4)
    limit = least_memory(lambda: gpuclust.linkage(X, method, backend="cuda", memory_limit=1))
    Z = gpuclust.linkage(X, method, backend="cuda", memory_limit=limit)
    np.testing.assert_allclose(Z, scipy_linkage(X, method), rtol=1e-9)
    assert X.nbytes <= emulation.pooled[0] <= limit
