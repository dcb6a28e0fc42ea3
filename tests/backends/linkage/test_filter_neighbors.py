"""The integer filter: its bounds stay below the true distances, and are close on ordinary data."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends import get_backend
from gpuclust.backends.cpu.linkage import filter_neighbors
from gpuclust.backends.layout import N_NEIGHBORS, Link, Members, Norm, Queries
from gpuclust.backends.tiled.rounding import FILTER_ROUNDING, lowered_shares
from tests.backends.linkage.groups import Groups
from tests.backends.linkage.hostile import HOSTILE

pytestmark = pytest.mark.engines


def filtered(device, X, link, queries, scalars, members=None, **options):
    """The bounds, less the rounding that the contract allows, and whose they are."""
    up, n = device.asarray, len(scalars)
    codes = device.quantize(up(X), up(range(len(X)), np.int32), device.xp.zeros(X.shape[1]))
    if members is not None:
        members = Members(*map(up, members))
        members = members._replace(shares=lowered_shares(device.xp, members))
    asked = Queries(
        up(queries, np.int32),
        up(np.full(len(queries), options.get("cutoff", np.inf))),
        up(options.get("active", range(n)), np.int32),
        up(scalars),
        up(options.get("tags", range(n)), np.int32),
    )
    length = options.get("length", N_NEIGHBORS)
    found = device.filter_neighbors(codes, members, asked, link, length, lambda _: None)
    bounds, neighbors = map(device.to_host, found)
    return bounds.astype(float) * (1 - FILTER_ROUNDING), neighbors


def assert_bounds(bounds, neighbors, true, least_share=None):
    """`true` has a row for each query, and is infinite for the clusters that it must ignore."""
    assert (np.diff(bounds) >= 0).all()
    for own, listed, distances in zip(bounds, neighbors, true, strict=True):
        is_used = listed >= 0
        assert len(set(listed[is_used])) == is_used.sum()
        assert np.isfinite(distances[listed[is_used]]).all()
        assert (own[is_used] <= distances[listed[is_used]]).all()
        assert own[-1] <= np.delete(distances, listed[is_used]).min(initial=np.inf)
    if least_share:
        assert (bounds >= least_share * np.sort(true)[:, : bounds.shape[1]]).all()


def point_distances(X, link, scalars, tags):
    combine = np.divide if link == Link.WARD else np.add
    true = combine(cdist(X, X, "sqeuclidean"), np.add.outer(scalars, scalars))
    true[np.equal.outer(tags, tags)] = np.inf
    return true


@pytest.mark.parametrize("link", [Link.ADDITIVE, Link.WARD])
@pytest.mark.parametrize(("n_features", "step"), [(9, 1), (33, 3), (130, 70)])
def test_ordinary_points(device, dtype, random, link, n_features, step):
    X, scalars = random.normal(size=(271, n_features)).astype(dtype), random.uniform(1, 2, 271)
    active, tags = np.flatnonzero(np.arange(271) % 11), np.arange(271) // 5
    true = point_distances(X, link, scalars, tags)
    true[:, ::11] = np.inf
    found = filtered(device, X, link, active[::step], scalars, active=active, tags=tags)
    assert_bounds(*found, true[active[::step]], 0.9)


@pytest.mark.parametrize("link", [Link.MEAN, Link.MAX])
@pytest.mark.parametrize("step", [1, 4])
def test_ordinary_groups(device, random, link, step):
    groups = Groups(random, np.float32)
    X, queries = groups.X - groups.X.mean(axis=0), groups.slots[1::step]
    true = groups.distances(Norm.SQUARES, link)
    np.fill_diagonal(true, np.inf)
    found = filtered(device, X, link, queries, np.zeros(len(true)), groups.members)
    assert_bounds(*found, true[queries], 0.8)


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_input(device, random, kind):
    X = HOSTILE[kind](random, random.normal(size=(150, 40)))
    scalars, everyone = 10.0 ** random.uniform(-6, 6, 150), np.arange(150)
    for link, own in ((Link.ADDITIVE, 0 * scalars), (Link.ADDITIVE, scalars), (Link.WARD, scalars)):
        true = point_distances(X, link, own, everyone)
        assert_bounds(*filtered(device, X, link, everyone, own), true)
    groups = Groups(random, np.float64)
    groups.X = HOSTILE[kind](random, groups.X)
    for link in (Link.MEAN, Link.MAX):
        true = groups.distances(Norm.SQUARES, link)
        np.fill_diagonal(true, np.inf)
        given = groups.X, link, groups.slots, np.zeros(len(true)), groups.members
        assert_bounds(*filtered(device, *given), true)


def test_the_cutoff_fills_the_rest(device, random):
    X, everyone = random.normal(size=(100, 12)), np.arange(100)
    true = point_distances(X, Link.ADDITIVE, np.zeros(100), everyone)
    bounds, neighbors = filtered(device, X, Link.ADDITIVE, everyone, np.zeros(100), cutoff=9.0)
    assert_bounds(bounds, neighbors, true)
    assert 0 < (neighbors < 0).mean() < 1
    np.testing.assert_allclose(bounds[neighbors < 0], 9, rtol=1e-5)


def test_the_widest_rows_do_not_overflow(device, random):
    X = np.sign(random.normal(size=(10, 2**17)) + 2.5) * np.c_[[1, -1] * 5]
    true = point_distances(X, Link.ADDITIVE, np.zeros(10), np.arange(10))
    assert_bounds(*filtered(device, X, Link.ADDITIVE, range(10), np.zeros(10)), true, 0.3)


@pytest.mark.parametrize("length", [N_NEIGHBORS, 4 * N_NEIGHBORS])
def test_tied_lists_are_the_same_on_any_number_of_threads(monkeypatch, use_threads, random, length):
    X, host = random.integers(2, size=(1500, 10)) * 2.0 - 1, get_backend("numpy")
    given = host, X + 0.5, Link.ADDITIVE, np.arange(0, 1500, 2), np.ones(1500)
    expected = filtered(*given, length=length)
    true = point_distances(X, Link.ADDITIVE, np.ones(1500), np.arange(1500))
    assert_bounds(*expected, true[::2], 0.99)
    use_threads(3)
    monkeypatch.setattr(filter_neighbors, "PHASE_WORK", 20_000)
    np.testing.assert_array_equal(filtered(*given, length=length), expected)


@pytest.mark.emulated
def test_the_older_tensor_cores_and_sliced_launches(emulation, monkeypatch, random):
    from gpuclust.backends.cuda.linkage import filter_neighbors as on_device

    emulation.architecture = 750
    for name, value in {"SHEETS_PER_SLICE": 1, "LAUNCH_WORK": 1, "WARPS_PER_WAVE": 4}.items():
        monkeypatch.setattr(on_device, name, value)
    test_ordinary_points(get_backend("cuda"), np.float32, random, Link.WARD, 70, 1)
    test_ordinary_groups(get_backend("cuda"), random, Link.MEAN, 1)
