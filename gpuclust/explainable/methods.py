"""The methods, the objectives that each serves, and the options that shape a tree."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.scorings.greedy import grow_greedy, grow_shallow
from gpuclust.explainable.scorings.imm import grow_emn, grow_imm
from gpuclust.explainable.scorings.random_cuts import grow_random
from gpuclust.explainable.scorings.splitting import grow_bisect, grow_exkmc
from gpuclust.explainable.search import grow_search
from gpuclust.validation import check_choice, check_count

GROWERS: dict[str, Callable[[TreeProblem], TreeBuilder]] = {
    "search": grow_search,
    "shallow": grow_shallow,
    "greedy": grow_greedy,
    "imm": grow_imm,
    "emn": grow_emn,
    "exkmc": grow_exkmc,
    "bisect": grow_bisect,
    "random": grow_random,
}
# The first of each is what "auto" means.
METHODS = {
    "kmeans": tuple(GROWERS),
    "kmedians": ("search", "shallow", "greedy", "imm", "emn", "exkmc", "random"),
    "kcenter": ("greedy", "imm", "emn", "random"),
    "spacing": ("greedy",),
}


def check_pair(objective: Any, method: Any) -> None:
    check_choice("objective", objective, METHODS)
    if callable(method):
        return
    check_choice("method", method, ("auto", *GROWERS))
    if method not in ("auto", *METHODS[objective]):
        served = ", ".join(name for name, methods in METHODS.items() if method in methods)
        raise ValueError(
            f"method={method!r} does not serve objective={objective!r}, whose methods are "
            f"{', '.join(METHODS[objective])}; {method} serves {served}"
        )


def choose_method(
    objective: str, method: Any, k: int, max_leaves: Any, min_samples_leaf: Any
) -> tuple[Any, int]:
    """The method to run, and its most leaves."""
    method = METHODS[objective][0] if method == "auto" else method
    max_leaves = k if max_leaves is None else check_count("max_leaves", max_leaves)
    if max_leaves != k and method not in ("search", "exkmc"):
        raise ValueError(
            f"max_leaves={max_leaves} with {k} clusters needs method='exkmc' or 'search', for "
            "kmeans or kmedians; the other methods make one leaf for each cluster"
        )
    if check_count("min_samples_leaf", min_samples_leaf) > 1 and method not in ("search", "bisect"):
        raise ValueError(
            f"min_samples_leaf={min_samples_leaf} needs method='search' or 'bisect', for kmeans or "
            "kmedians; the other methods are bound to their centres, however few rows those have"
        )
    return method, max_leaves


def feature_numbers(features: Any, n_features: int, names: Any) -> list[int]:
    """From names, numbers or a mask, in the order given."""
    given = list(features) if np.ndim(features) else [features]
    if given and all(isinstance(each, bool | np.bool_) for each in given):
        if len(given) != n_features:
            raise ValueError(f"a mask of features must have {n_features} entries; got {len(given)}")
        given = np.flatnonzero(given).tolist()
    known = [f"x{place}" for place in range(n_features)] if names is None else list(names)
    found = []
    for each in given:
        if isinstance(each, str) and each in known:
            found.append(known.index(each))
        elif isinstance(each, numbers.Integral) and -n_features <= int(each) < n_features:
            found.append(int(each) % n_features)
        else:
            shown = ", ".join(map(repr, known[:10])) + ", ..." * (n_features > 10)
            raise ValueError(
                f"features must be numbers below {n_features} or names among {shown}; got {each!r}"
            )
    if not found:
        raise ValueError("features must name at least one column")
    return found
