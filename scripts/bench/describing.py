"""describe against one-against-the-rest CART, on the NumPy backend."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

import gpuclust
from scripts.bench.distances import documents
from scripts.bench.rows import Row, Size, shape, timed


def descriptions(size: Size) -> Iterator[Row]:
    """The questions to a bank are used if GPUCLUST_BENCH_DATA has them."""
    file = Path(os.environ.get("GPUCLUST_BENCH_DATA", ""), "banking77.csv.gz")
    if file.is_file():
        name, X = "bank questions", TfidfVectorizer().fit_transform(pd.read_csv(file)["text"])
    else:
        name, X = "generated documents", documents(size(5000), 2000, 12)
    X = X[: size(X.shape[0])]
    Z = gpuclust.linkage(X, "ward", backend="numpy")
    for k in (20, min(200, X.shape[0] // 4)):
        labels = gpuclust.cut(Z, k)
        cart = timed(partial(_f1_of_cart, X, labels))
        ours = timed(partial(gpuclust.describe, X, labels), partial(_check_f1, cart.answer))
        scores = f"F1 {_f1(ours.answer):.3f} to {cart.answer:.3f}"
        title = f"{name}, {shape(X)}, k = {k}, {scores}"
        yield Row(title, ours.seconds, {"CART": cart.seconds}, most_seconds=5)


def _f1_of_cart(X: Any, labels: np.ndarray) -> float:
    cart = DecisionTreeClassifier(max_leaf_nodes=4, random_state=0)
    members = (labels == label for label in np.unique(labels))
    return float(np.mean([f1_score(own, cart.fit(X, own).predict(X)) for own in members]))


def _f1(found: Any) -> float:
    return (2 / (1 / found.table["precision"] + 1 / found.table["recall"])).mean()


def _check_f1(least: float, found: Any) -> None:
    np.testing.assert_array_less(least - 1e-12, _f1(found))
