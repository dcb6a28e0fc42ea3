"""The conditions that a rule is made of, and how they print."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from gpuclust.tables.frames import text_of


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


class TableCondition(NamedTuple):
    """A test in a tree that has categories or fill values. It begins as a Condition does.

    With `categories`, the value must be one of them if `above`, and otherwise none of them.
    """

    feature: int
    name: str
    above: bool
    threshold: float
    categories: tuple[Any, ...] | None
    takes_missing: bool  # a missing value passes

    @property
    def operator(self) -> str:
        if self.categories is None:
            return ">" if self.above else "<="
        if len(self.categories) == 1:
            return "is" if self.above else "is not"
        return "in" if self.above else "not in"

    def __str__(self) -> str:
        value = number(self.threshold)
        if self.categories is not None:
            value = ", ".join(map(_category, self.categories))
            value = value if len(self.categories) == 1 else f"{{{value}}}"
        return (
            f"{printable(self.name)} {self.operator} {value}" + " (or missing)" * self.takes_missing
        )


AnyCondition = Condition | TableCondition


def _category(value: Any) -> str:
    """Quote a category that could be read as part of the rule around it."""
    text = text_of(value)
    is_unclear = re.search(r'[,{}()"]|^\s|\s$|\b(?:and|or)\b|^not\b', text) and text.isprintable()
    return json.dumps(text, ensure_ascii=False) if is_unclear else printable(text)


class Explanation(tuple[AnyCondition, ...]):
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


def tightest(path: Iterable[AnyCondition]) -> list[AnyCondition]:
    """Keep only the strictest condition for each feature and side, or one for a set of categories.

    The features stay in the order of their first tests, with a lower bound before an upper one.
    """
    by_feature: dict[int, list[Any]] = {}
    for step in path:
        by_feature.setdefault(step.feature, []).append(step)
    return [step for steps in by_feature.values() for step in _merged(steps)]


def _merged(steps: list[Any]) -> list[Any]:
    above, below = ([step for step in steps if step.above == side] for side in (True, False))
    if getattr(steps[0], "categories", None) is None:
        kept = [choose(side) for choose, side in ((max, above), (min, below)) if side]
    else:
        values = dict.fromkeys(value for step in below for value in step.categories)
        if above:
            allowed = (v for v in above[0].categories if all(v in s.categories for s in above))
            values = dict.fromkeys(value for value in allowed if value not in values)
        kept = [steps[0]._replace(above=bool(above), categories=tuple(sorted(values)))]
    if isinstance(steps[0], TableCondition):
        takes_missing = all(step.takes_missing for step in steps)
        kept = [step._replace(takes_missing=takes_missing) for step in kept]
    return kept
