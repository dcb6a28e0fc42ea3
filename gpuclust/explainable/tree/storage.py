"""The JSON form of a threshold tree. docs/formats.md describes it."""

import json
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuclust.backends.layout import FlatTree
from gpuclust.explainable.tree.checks import MAX_LABELS, checked_names, checked_nodes

if TYPE_CHECKING:
    from gpuclust.explainable.tree.threshold_tree import ThresholdTree

FORMAT = "gpuclust.ThresholdTree"
VERSION = 1
# A few bytes of JSON could otherwise ask for any amount of memory or time.
MAX_FEATURES = 2**24
MAX_TOTAL_DEPTH = 10**7  # summed over the leaves; it is how many tests their rules pass through


def dump(tree: "ThresholdTree") -> str:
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
    """The arguments of ThresholdTree. Anything that the walk could not follow is refused."""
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
        place = f"node {index}"
        n_rows[index] = _whole(node, "n_rows", 0, 2**63, place)
        if "feature" not in node:
            label[index] = _whole(node, "label", 0, n_labels, place)
            continue
        feature[index] = _whole(node, "feature", 0, n_features, place)
        left[index] = _whole(node, "left", index + 1, len(nodes), place)
        right[index] = _whole(node, "right", index + 1, len(nodes), place)
        value = node.get("threshold")
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            raise _malformed(f"{place} needs a finite threshold, not {value!r}")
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


def depths(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The number of cuts above each node. Children come after their parents."""
    found = np.zeros(len(left), np.int64)
    for node in np.flatnonzero(left >= 0):
        found[left[node]] = found[right[node]] = found[node] + 1
    return found


def _whole(fields: dict[str, Any], name: str, least: int, end: int, place: str) -> int:
    value = fields.get(name)
    if type(value) is not int or not least <= value < end:
        raise _malformed(f"{place} needs a whole {name!r} from {least} to {end - 1}, not {value!r}")
    return value


def _malformed(reason: str) -> ValueError:
    return ValueError(f"malformed tree JSON: {reason}")
