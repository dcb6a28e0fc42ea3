"""A threshold tree as text for people and for other programs."""

from typing import TYPE_CHECKING

import numpy as np

from gpuclust.explainable.tree.conditions import Condition

if TYPE_CHECKING:
    from gpuclust.explainable.tree.threshold_tree import ThresholdTree


class Rules(list[str]):
    """One line for each cluster, by label. Prints as those lines."""

    def __str__(self) -> str:
        return "\n".join(self)

    __repr__ = __str__


def rules(tree: "ThresholdTree") -> Rules:
    lines = Rules()
    for label in np.unique(tree.label[tree.leaves]):
        leaves = np.flatnonzero(tree.label == label).tolist()
        cells = [str(tree.explanation(leaf)) for leaf in leaves]
        rule = " or ".join(f"({cell})" for cell in cells) if len(cells) > 1 else cells[0]
        size = f" ({row_count(tree.n_rows[leaves].sum())})" if tree.n_rows[0] else ""
        lines.append(f"cluster {tree.name_of(label)}{size}: {rule}")
    return lines


def row_count(size: int) -> str:
    return f"{size} row{'s' * int(size != 1)}"


def left_condition(tree: "ThresholdTree", node: int) -> Condition:
    feature = int(tree.feature[node])
    return Condition(feature, tree.feature_name(feature), False, float(tree.threshold[node]))


def branches(tree: "ThresholdTree") -> list[tuple[int, int, Condition | None]]:
    """Depth first: each node, its depth, and the condition that leads to it from its parent."""
    lines: list[tuple[int, int, Condition | None]] = []
    waiting: list[tuple[int, int, Condition | None]] = [(0, 0, None)]
    while waiting:
        lines.append(waiting.pop())
        node, depth, _ = lines[-1]
        if tree.feature[node] >= 0:
            test = left_condition(tree, node)
            waiting.append((tree.right[node], depth + 1, test._replace(above=True)))
            waiting.append((tree.left[node], depth + 1, test))
    return lines


def dot(tree: "ThresholdTree") -> str:
    lines = ["digraph tree {", "  node [shape=box];"]
    for node, feature in enumerate(tree.feature):
        if feature < 0:
            name = _dot_text(tree.name_of(tree.label[node]))
            size = f"\\n{row_count(tree.n_rows[node])}" if tree.n_rows[0] else ""
            text = f"cluster {name}{size}"
            lines.append(f'  {node} [label="{text}", style=rounded];')
        else:
            lines.append(f'  {node} [label="{_dot_text(str(left_condition(tree, node)))}"];')
            lines.append(f'  {node} -> {tree.left[node]} [label="yes"];')
            lines.append(f'  {node} -> {tree.right[node]} [label="no"];')
    return "\n".join([*lines, "}"])


def _dot_text(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even inside quotes."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def sql(tree: "ThresholdTree") -> str:
    """Flat, since databases limit nesting; with no ELSE, so a NULL on the path gives NULL."""
    lines = ["CASE"]
    for leaf in tree.leaves:
        tests = [
            f"{_identifier(step.name)} {step.operator} {_literal(step.threshold)}"
            for step in tree.explanation(leaf)
        ]
        label = _literal(tree.class_of(tree.label[leaf]))
        lines.append(f"  WHEN {' AND '.join(tests) or '1 = 1'} THEN {label}")
    return "\n".join([*lines, "END"])


def _literal(value: object) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    # A number with no exponent is a DECIMAL, which DuckDB rounds to a float32 column's precision.
    return f"{value}e0" if isinstance(value, float) and "e" not in str(value) else str(value)


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
