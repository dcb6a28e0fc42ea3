"""The JSON form of a threshold tree. docs/formats.md describes it."""

import json
import sys
from typing import Any

import numpy as np

from gpuclust.explainable.tree.checks import MAX_LABELS, checked_names, checked_nodes
from gpuclust.explainable.tree.nodes import CATEGORY_THRESHOLD, TreeNodes, depths

FORMAT = "gpuclust.ThresholdTree"
VERSION = 2  # A tree with no categories and no fill values is written as version 1.
# A few bytes of JSON could otherwise ask for any amount of memory or time.
MAX_FEATURES = 2**24
MAX_TOTAL_DEPTH = 10**7  # the sum of the leaves' depths, which bounds the work of their rules


def dump(tree: TreeNodes) -> str:
    """Write a tree as a JSON document."""
    nodes = []
    for node, feature in enumerate(tree.feature):
        fields = ("label",) if feature < 0 else ("feature", "threshold", "left", "right")
        nodes.append({field: getattr(tree, field)[node].item() for field in (*fields, "n_rows")})
        if node in tree.category_sets:
            del nodes[-1]["threshold"]
            nodes[-1]["categories"] = tree.category_sets[node]
    of_table = {
        name: [by_feature.get(feature) for feature in range(tree.n_features)]
        for name in ("categories", "fill_values")
        if (by_feature := getattr(tree, name))
    }
    document = {
        "format": FORMAT,
        "version": VERSION if of_table else 1,
        "n_features": tree.n_features,
        "feature_names": tree.feature_names,
        **({} if tree.classes is None else {"classes": tree.classes}),
        **of_table,
        "nodes": nodes,
    }
    return json.dumps(document, indent=1)


def load(text: str | bytes) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Parse and check a document. Return a tree's arguments, and any attributes of a table's."""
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

    categories, fills = _columns(document, n_features) if version > 1 else ({}, {})
    allowed, sets = {feature: set(own) for feature, own in categories.items()}, {}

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
        if known := allowed.get(feature[index]):
            if not (_are_categories(own := node.get("categories", [])) and known.issuperset(own)):
                raise _malformed(f"{where} needs a list of its feature's categories")
            sets[index], value = tuple(own), CATEGORY_THRESHOLD
        if not _is_number(value):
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
    of_table = {"categories": categories, "category_sets": sets, "fill_values": fills}
    return (flat, label, n_rows, n_features, names, classes), of_table if version > 1 else {}


def _columns(document: dict[str, Any], n_features: int) -> tuple[dict[int, Any], dict[int, Any]]:
    """Read the categories and the fill values, by feature."""
    found = []
    for name in ("categories", "fill_values"):
        values = document.get(name, [])
        if not isinstance(values, list) or len(values) not in (0, n_features):
            raise _malformed(f"{name} must be a list with an entry for each feature")
        found.append({feature: each for feature, each in enumerate(values) if each is not None})
    categories, fills = found
    for feature, own in categories.items():
        if not _are_categories(own):
            raise _malformed(f"feature {feature} needs categories that are all text or all numbers")
    for feature, fill in fills.items():
        if not (fill in categories[feature] if feature in categories else _is_number(fill)):
            raise _malformed(f"feature {feature} cannot have the fill value {fill!r:.40}")
    return categories, fills


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _are_categories(values: Any) -> bool:
    if not (isinstance(values, list) and values):
        return False
    are_numbers = all(_is_number(value) or isinstance(value, bool) for value in values)
    return are_numbers or all(isinstance(value, str) for value in values)


def _whole(fields: dict[str, Any], name: str, least: int, end: int, where: str) -> int:
    """Read an integer field in range(least, end). `where` names its object in the error."""
    value = fields.get(name)
    if type(value) is not int or not least <= value < end:
        raise _malformed(f"{where} needs a whole {name!r} from {least} to {end - 1}, not {value!r}")
    return value


def _malformed(reason: str) -> ValueError:
    return ValueError(f"malformed tree JSON: {reason}")
