"""A seeded table of customers, with numbers, categories and gaps."""

import numpy as np
import pandas as pd

JOBS = ["fixed", "freelance", "part time", "none", 'it\'s, "odd"', "retired", "<b>student"]


def customers(random, n=240, gaps=False):
    """Return the table, and the segment that each row was drawn from."""
    segments = random.integers(3, size=n)
    table = pd.DataFrame(
        {
            "age": random.normal(30 + 15 * segments, 7).round().astype(int),
            "job": np.array(JOBS)[
                2 * segments
                + random.integers(2, size=n)
                + (segments == 2) * random.integers(2, size=n)
            ],
            "income": random.normal(40_000 + 9000 * (segments == 1), 8000),
            "home": np.where(random.random(n) < 0.2 + 0.3 * segments, "owner", "tenant"),
        }
    )
    return table.mask(random.random(table.shape) < 0.05) if gaps else table, segments


def encoded(table):
    """The points of a table with no gaps, by the definition."""
    numbers = table.select_dtypes("number")
    texts = pd.get_dummies(table.drop(columns=numbers.columns), dtype=float)
    return np.hstack([(numbers - numbers.mean()) / numbers.std(ddof=0), texts / 2**0.5])


def filled(table, like, how="median"):
    fills = {
        name: like[name].agg(how) if like[name].dtype.kind in "fi" else like[name].mode()[0]
        for name in like
    }
    return table.fillna(fills)


def cost(points, labels):
    return sum(
        points[labels == label].var(axis=0).sum() * (labels == label).sum() for label in set(labels)
    )
