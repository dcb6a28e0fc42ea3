"""The conditions that a rule is made of, and how they print."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple


class Condition(NamedTuple):
    """A test of one feature: `feature > threshold` if `above`, else `feature <= threshold`."""

    feature: int
    name: str
    above: bool
    threshold: float

    @property
    def operator(self) -> str:
        """The comparison as text, ">" or "<="."""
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
    """Write the shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def printable(name: str) -> str:
    """Quote a name that is empty or has control characters, which could pose as other output."""
    return name if name.isprintable() and name else json.dumps(name)


def tightest(path: Iterable[Condition]) -> list[Condition]:
    """Keep only the strictest condition for each feature and side.

    The features stay in the order of their first tests, with a lower bound before an upper one.
    """
    by_feature: dict[int, dict[bool, Condition]] = {}
    for step in path:
        sides = by_feature.setdefault(step.feature, {})
        choose = max if step.above else min
        sides[step.above] = choose(step, sides.get(step.above, step))
    return [sides[above] for sides in by_feature.values() for above in sorted(sides, reverse=True)]
