"""Tests on one feature."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple


class Condition(NamedTuple):
    feature: int
    name: str
    above: bool  # feature > threshold; otherwise feature <= threshold
    threshold: float

    @property
    def operator(self) -> str:
        return ">" if self.above else "<="

    def __str__(self) -> str:
        return f"{printable(self.name)} {self.operator} {number(self.threshold)}"


class Explanation(tuple[Condition, ...]):
    """The conditions that lead to a leaf, with redundant ones merged. Prints as its rule."""

    label: Any

    def __str__(self) -> str:
        return " and ".join(map(str, self)) or "all rows"

    def __repr__(self) -> str:
        return f"cluster {printable(str(self.label))}: {self}"


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def printable(name: str) -> str:
    """Quoted if it has line breaks or control characters, which could pose as other output."""
    return name if name.isprintable() and name else json.dumps(name)


def tightest(path: Iterable[Condition]) -> list[Condition]:
    """One condition for each feature and side, in the order of the features' first tests."""
    by_feature: dict[int, dict[bool, Condition]] = {}
    for step in path:
        sides = by_feature.setdefault(step.feature, {})
        choose = max if step.above else min
        sides[step.above] = choose(step, sides.get(step.above, step))
    return [sides[above] for sides in by_feature.values() for above in sorted(sides, reverse=True)]
