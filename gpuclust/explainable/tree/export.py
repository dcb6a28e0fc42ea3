"""A threshold tree as text for people and for other programs."""

import numpy as np

from gpuclust.explainable.tree.conditions import Condition
from gpuclust.explainable.tree.nodes import TreeNodes


class Rules(list[str]):
    """A list with one line of text for each cluster, in label order. It prints as those lines."""

    def __str__(self) -> str:
        return "\n".join(self)

    __repr__ = __str__


def rules(tree: TreeNodes) -> Rules:
    """Write each cluster's rule. A cluster with several leaves has theirs joined by "or"."""
    lines = Rules()
    for label in np.unique(tree.label[tree.leaves]):
        leaves = np.flatnonzero(tree.label == label).tolist()
        cells = [str(tree.explanation(leaf)) for leaf in leaves]
        rule = " or ".join(f"({cell})" for cell in cells) if len(cells) > 1 else cells[0]
        size = f" ({row_count(tree.n_rows[leaves].sum())})" if tree.n_rows[0] else ""
        lines.append(f"cluster {tree.name_of(label)}{size}: {rule}")
    return lines


def row_count(size: int) -> str:
    """Write a number of rows in words, such as "1 row" or "2 rows"."""
    return f"{size} row{'s' * int(size != 1)}"


def left_condition(tree: TreeNodes, node: int) -> Condition:
    """Return the condition under which a row goes to a node's left child."""
    feature = int(tree.feature[node])
    return Condition(feature, tree.feature_name(feature), False, float(tree.threshold[node]))


def branches(tree: TreeNodes) -> list[tuple[int, int, Condition | None]]:
    """List each node with its depth and the condition that leads to it, depth first."""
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


def dot(tree: TreeNodes) -> str:
    """Write the tree in Graphviz's DOT language."""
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
    """Escape text for Graphviz, which reads backslashes and HTML entities even in quotes."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def sql(tree: TreeNodes) -> str:
    """Write the tree as a CASE expression with one WHEN for each leaf.

    It is flat because databases limit nesting. It has no ELSE, so a NULL on the path gives NULL.
    """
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
    """Write a label or a threshold as an SQL literal."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    # A number with no exponent is a DECIMAL, which DuckDB rounds to a float32 column's precision.
    return f"{value}e0" if isinstance(value, float) and "e" not in str(value) else str(value)


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
