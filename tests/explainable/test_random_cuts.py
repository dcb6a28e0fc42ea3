"""The random methods' cuts follow their distributions."""

import numpy as np
import pytest
from scipy import stats

from gpuclust import ExplainableClustering

pytestmark = pytest.mark.filterwarnings("ignore:found")
CENTERS = np.array([[0.0, 0], [1, 2], [4, 2]])
DRAWS = 400


def trees(centers, X=None, **options):
    X = centers if X is None else X
    options |= {"method": "random", "centers": centers}
    return [
        ExplainableClustering(random_state=seed, **options).fit(X).tree_ for seed in range(DRAWS)
    ]


@pytest.mark.parametrize(
    ("options", "chances"),
    [
        ({"random_cuts": "uniform"}, [1, 3, 2]),
        ({"objective": "kmedians"}, [1, 3, 2]),
        ({"random_cuts": "filtered"}, [1, 3, 2]),
        ({"objective": "kmeans"}, [1, 9, 4]),
    ],
)
def test_the_gap_of_the_first_cut(options, chances):
    gaps = [
        2 if tree.feature[0] else int(tree.threshold[0] > 1) for tree in trees(CENTERS, **options)
    ]
    expected = DRAWS * np.array(chances) / sum(chances)
    assert stats.chisquare(np.bincount(gaps), expected).pvalue > 0.01


@pytest.mark.parametrize(
    ("form", "law", "other"),
    [
        ("uniform", stats.uniform, stats.triang(0.5)),
        ("squared_gaps", stats.triang(0.5), stats.uniform),
    ],
)
def test_the_place_within_a_gap(form, law, other):
    dense = np.linspace(0, 1, 1001)[:, None]
    places = [tree.threshold[0] for tree in trees([[0], [1]], dense, random_cuts=form)]
    assert stats.kstest(places, law.cdf).pvalue > 0.01 > stats.kstest(places, other.cdf).pvalue
    # Each is in the middle half of a gap between two rows.
    assert all(0.2499 < place * 1000 % 1 < 0.7501 for place in places)


def test_squared_gaps_are_those_between_all_the_centres():
    # Once the far centre is cut off, its value still splits the other two's range on feature 0.
    centers = np.array([[0.0, 0], [2, 1], [1, 1e4]])
    second = [tree.feature[1] for tree in trees(centers, random_cuts="squared_gaps")]
    assert stats.binomtest(second.count(1), DRAWS, 1 / 3).pvalue > 0.01


def test_filtered_cuts_spare_close_centres_and_serve_every_leaf():
    close = np.array([[0.0], [1], [82]])
    assert all(tree.threshold[0] > 1 for tree in trees(close, random_cuts="filtered"))
    assert any(tree.threshold[0] < 1 for tree in trees(close, random_cuts="uniform"))

    grid = np.array(np.unravel_index(np.arange(441), (21, 21))).T / 20
    for tree in trees(grid[[0, 20, 420, 440]], grid, random_cuts="filtered")[:20]:
        assert tree.threshold[tree.left[0]] == tree.threshold[tree.right[0]]
