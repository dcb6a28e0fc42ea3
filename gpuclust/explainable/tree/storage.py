"""The JSON form of a threshold tree. docs/formats.md describes it."""

import json
import sys
from typing import Any

import numpy as np

from gpuclust.backends.layout import FlatTree
from gpuclust.explainable.tree.checks import MAX_LABELS, checked_names, checked_nodes
from gpuclust.explainable.tree.nodes import TreeNodes, depths

FORMAT = "gpuclust.ThresholdTree"
VERSION = 1
# A few bytes of JSON could otherwise ask for any amount of memory or time.
MAX_FEATURES = 2**24
MAX_TOTAL_DEPTH = 10**7  # the sum of the leaves' depths, which bounds the work of their rules


def dump(tree: TreeNodes) -> str:
    """Write a tree as a JSON document."""
    nodes = []
    for node, feature in enumerate(tree.feature):
        fields = ("label",) if feature < 0 else ("feature", "threshold", "left", "right")
        nodes.append({field: getattr(tree, field)[node].item() for field in (*fields, "n_rows")})
    document = {
        "format": FORMAT,
        "version": VERSION,
        "n_features": tree.n_features,
        "feature_names": tree.feature_names,
        **({} if tree.classes is None else {"classes": tree.classes}),
        "nodes": nodes,
    }
    return json.dumps(document, indent=1)


def load(
    text: str | bytes,
) -> tuple[FlatTree, np.ndarray, np.ndarray, int, list[str] | None, list | None]:
    """Parse and check a JSON document, and return the arguments of ThresholdTree's constructor."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _malformed(f"it is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _malformed(f'it lacks "format": "{FORMAT}"')
    version = _whole(document, "version", 1, 2**31, "the tree")
    if version > VERSION:
        raise ValueError(
            f"this tree has format version {version}, and this gpuclust reads up to {VERSION}: "
            "upgrade gpuclust"
        )
    n_features = _whole(document, "n_features", 1, MAX_FEATURES + 1, "the tree")
    names, nodes = document.get("feature_names"), document.get("nodes")
    if not (isinstance(nodes, list) and nodes and all(isinstance(node, dict) for node in nodes)):
        raise _malformed("nodes must be a list of objects")
    classes = document.get("classes")
    kinds = {type(each) for each in classes} if isinstance(classes, list) else set()
    if classes is not None and kinds not in ({str}, {int}, {float}, {bool}):
        raise _malformed("classes must be a list of strings, or of numbers of one type")

    n_labels = len(classes) if classes else MAX_LABELS
    feature, left, right = np.full((3, len(nodes)), -1, np.int32)
    label, n_rows = np.full((2, len(nodes)), -1)
    threshold = np.zeros(len(nodes))
    for index, node in enumerate(nodes):
        where = f"node {index}"
        n_rows[index] = _whole(node, "n_rows", 0, 2**63, where)
        if "feature" not in node:
            label[index] = _whole(node, "label", 0, n_labels, where)
            continue
        feature[index] = _whole(node, "feature", 0, n_features, where)
        left[index] = _whole(node, "left", index + 1, len(nodes), where)
        right[index] = _whole(node, "right", index + 1, len(nodes), where)
        value = node.get("threshold")
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            raise _malformed(f"{where} needs a finite threshold, not {value!r}")
        threshold[index] = value
    try:
        names = checked_names(names, n_features)
        flat, label = checked_nodes(feature, threshold, left, right, label, n_features, n_labels)
    except ValueError as error:
        raise _malformed(str(error)) from None
    if (total := depths(left, right)[feature < 0].sum()) > MAX_TOTAL_DEPTH:
        raise ValueError(
            f"the depths of its leaves add up to {total:,}; the limit is {MAX_TOTAL_DEPTH:,}"
        )
    return flat, label, n_rows, n_features, names, classes


def _whole(fields: dict[str, Any], name: str, least: int, end: int, where: str) -> int:
    """Read an integer field in range(least, end). `where` names its object in the error."""
    value = fields.get(name)
    if type(value) is not int or not least <= value < end:
        raise _malformed(f"{where} needs a whole {name!r} from {least} to {end - 1}, not {value!r}")
    return value


def _malformed(reason: str) -> ValueError:
    return ValueError(f"malformed tree JSON: {reason}")
