"""Seeded tables whose columns are each of a kind that some reader or database has got wrong."""

import numpy as np
import pandas as pd

NAMES = ["a b", 'say "x"', "it's", "größe", "select", "x;y", "a,b", "50%", "#n", "A.1", "名前"]
WORDS = [
    ["red  ", "red", " Red", "blue ", "BLUE", "green"],
    ["NA", "EMEA", "APAC"],
    ["it's", 'a "b"', "x,y", "p;q", "50%"],
    ["none", "-", "some", "all"],
    ["école", "École", "ÉCOLE", "straße", "Ωmega"],
    ["02139", "00501", "10001"],
    ["1", "2", "3+", "10"],
]


def _noisy(random, groups, count):
    """Codes below `count` that mostly follow the groups."""
    follows = random.random(len(groups)) < 0.7
    return np.where(follows, groups * 2 % count, random.integers(count, size=len(groups)))


def _words(random, groups):
    words = np.array(WORDS[random.integers(len(WORDS))], object)
    return words[_noisy(random, groups, len(words))]


def _numbers(random, groups):
    # A sheet holds 15 digits.
    values = random.normal(2 * groups) * 10.0 ** random.integers(-8, 9)
    return np.array([float(f"{value:.12g}") for value in values])


KINDS = {
    "numbers": _numbers,
    "words": _words,
    "more words": _words,
    "counts": lambda random, groups: pd.array(random.poisson(3 + 4 * groups) - 2, "Int64"),
    "large": lambda random, groups: pd.array(10**14 + _noisy(random, groups, 9), "Int64"),
    "flag": lambda random, groups: pd.array(_noisy(random, groups, 3) > 0, "boolean"),
    "bits": lambda random, groups: pd.array(_noisy(random, groups, 3) % 2, "Int64"),
    "answers": lambda random, groups: np.where(_noisy(random, groups, 3), "Yes", "No"),
    "ticks": lambda random, groups: np.where(_noisy(random, groups, 3), "x", None),
    "dates": lambda random, groups: (
        pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(400, size=len(groups)), "D")
    ),
    "constant": lambda _, groups: np.full(len(groups), 7.5),
    "one word": lambda _, groups: np.full(len(groups), "Y"),
    "ones": lambda random, groups: np.where(_noisy(random, groups, 3), 1, np.nan),
    "empty": lambda _, groups: np.full(len(groups), np.nan),
    "names": lambda random, groups: [f"p{at}" for at in random.permutation(len(groups))],
}


def hostile_table(seed):
    """Return a table with gaps, whose first column is numbers with none."""
    random = np.random.default_rng(seed)
    groups = random.integers(3, size=random.integers(40, 90))
    names, kinds = random.permutation(NAMES), random.permutation(list(KINDS))
    table = pd.DataFrame({"first": _numbers(random, groups)})
    for name, kind in zip(names[: random.integers(4, len(NAMES))], kinds, strict=False):
        cells = pd.Series(KINDS[kind](random, groups))
        table[str(name)] = cells.mask(random.random(len(cells)) < random.choice([0, 0.1]))
    table.insert(random.integers(1, table.shape[1]), "OrderID", random.permutation(len(table)) + 7)
    return table
