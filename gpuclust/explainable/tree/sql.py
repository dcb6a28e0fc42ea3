"""A threshold tree as SQL that gives the labels of `predict`, in SQLite and DuckDB alike."""

import string
from typing import Any

from gpuclust.explainable.tree.conditions import AnyCondition, first_moment_above, passes
from gpuclust.explainable.tree.nodes import TreeNodes
from gpuclust.options import notify
from gpuclust.tables.columns import ANSWERS, Column, folded

LARGEST_EXACT = 2**53  # Above this, a database compares whole numbers more finely than floats do.
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def case_expression(tree: TreeNodes) -> str:
    """Write one WHEN for each leaf.

    It is flat because databases limit nesting. It has no ELSE, so a NULL on the path gives NULL,
    unless the tree has fill values.
    """
    _warn_of_text(tree)
    lines = ["CASE"]
    for leaf in tree.leaves:
        tests = (
            _predicate(step, tree.schema.columns[step.feature] if tree.schema else None)
            for step in tree.explanation(leaf)
        )
        label = _literal(tree.class_of(tree.label[leaf]))
        lines.append(f"  WHEN {' AND '.join(tests) or '1 = 1'} THEN {label}")
    return "\n".join([*lines, "END"])


def _warn_of_text(tree: TreeNodes) -> None:
    """A database reads plain numbers from text, but not $1,200, 10% or a gap such as ?."""
    tested = [tree.schema.columns[at] for at in tree.tested] if tree.schema else []
    needs = {
        own.name: "seconds" if own.reading.kind == "duration" else "numbers"
        for own in tested
        if own.categories is None and (own.reading.is_written or own.reading.kind == "duration")
    }
    if needs:
        listed = ", ".join(f"{name!r} as {kind}" for name, kind in needs.items())
        notify(f"this SQL needs {listed}, with NULL for a gap, as read_points gives them")


def _predicate(step: AnyCondition, column: Column | None) -> str:
    name, categories = '"' + step.name.replace('"', '""') + '"', getattr(step, "categories", None)
    if column is None or categories is None:
        test = _comparison(name, step, column)
    else:
        test = _membership(name, categories, column, is_in=step.above)
    return f"({test} OR {name} IS NULL)" if column and passes(column.fill, step) else test


def _comparison(name: str, step: AnyCondition, column: Column | None) -> str:
    if column and column.role == "date":
        moment = first_moment_above(step.threshold, column.reading.kind)
        return f"{name} {'>=' if step.above else '<'} '{moment}'"
    # DuckDB compares a boolean with an integer but not with a float. Only a schema tells which
    # columns are flags, and their threshold is then 0.
    may_be_flag = step.threshold == 0.5 and (column is None or column.is_old)
    if (
        may_be_flag
        or abs(step.threshold) >= LARGEST_EXACT
        or (column and column.reading.is_written)
    ):
        name = f"CAST({name} AS DOUBLE)"
    return f"{name} {'>' if step.above else '<='} {_literal(step.threshold or 0)}"


def _membership(name: str, categories: tuple[object, ...], column: Column, is_in: bool) -> str:
    if not categories:
        return "1 = 0"
    plain, is_text = f"LOWER(TRIM({name}, ' '))", isinstance(categories[0], str)
    # The words for a gap count as the fill. Where that is not in the set, they need no mention.
    gaps = sorted(column.gap_words) if is_text and column.fill in categories else []
    lists: dict[str, list[Any]] = {name: list(categories), plain: gaps}
    if column.is_answer:
        words = [
            own for each in categories for own in ANSWERS[(column.categories or ()).index(each)]
        ]
        lists = {f"LOWER(TRIM(CAST({name} AS VARCHAR), ' '))": [*words, *gaps]}
    elif column.folds:
        lists = {plain: [*(own for each in categories for own in _lowered(str(each))), *gaps]}
    tests = [
        f"{value} {'IN' if is_in else 'NOT IN'} ({', '.join(map(_literal, listed))})"
        for value, listed in lists.items()
        if listed
    ]
    return f"({(' OR ' if is_in else ' AND ').join(tests)})" if len(tests) > 1 else tests[0]


def _lowered(text: str) -> list[str]:
    """SQLite lowers only the letters of ASCII, so the usual spellings of any others are listed."""
    spellings = (folded(text), text, text.upper(), text.title(), text.capitalize())
    same = (own for own in spellings if folded(own) == folded(text))
    return list(dict.fromkeys(own.translate(_ASCII_LOWER) for own in same))


def _literal(value: object) -> str:
    """Write a label, a category or a threshold."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    # A number with no exponent is a DECIMAL, which DuckDB rounds to a float32 column's precision.
    return f"{value}e0" if isinstance(value, float) and "e" not in str(value) else str(value)
