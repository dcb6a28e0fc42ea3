"""Say who is in each cluster, for a reader who did not make them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.display import cluster_color, render, share
from gpuclust.explainable.tree.conditions import printable
from gpuclust.explainable.tree.export import row_count
from gpuclust.progress import Progress
from gpuclust.segments.columns import Described
from gpuclust.segments.rules import RuleFinder
from gpuclust.segments.traits import Profiles, Trait
from gpuclust.tables.preparation import TableOptions
from gpuclust.validation import check_count

MOST_CARDS = 200  # in a notebook


@dataclass(frozen=True, repr=False)
class Description:
    """What `describe` found. It prints as a line for each cluster, and as cards in a notebook.

    Attributes
    ----------
    table : DataFrame
        A row for each cluster, indexed by its label. It has the `size` and the `share` of all the
        rows; the `rule`, with its `precision` and `recall`; and the `representative`, which is the
        number of the row nearest to the cluster's mean.
    features : DataFrame
        Up to five rows for each `cluster`, the strongest first. Each has a `feature`, its mean
        `value` there and `overall`, and their difference in standard deviations as the `effect`. If
        it has a `category`, the two values are that category's shares of the rows.

    Examples
    --------
    >>> import gpuclust
    >>> found = gpuclust.describe([[0], [2], [10], [12]], ["a", "a", "b", "b"])
    >>> found.features[["cluster", "feature", "value", "overall"]].values.tolist()
    [['a', 'x0', 1.0, 6.0], ['b', 'x0', 11.0, 6.0]]
    """

    table: pd.DataFrame
    features: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(
            f"cluster {card['name']} ({row_count(card['size'])}): {card['rule']}  "
            f"[precision {share(card['precision'])}, recall {share(card['recall'])}]"
            for card in cards(self)
        )

    def _repr_html_(self) -> str:
        shown = [
            card | {"notes": [f"Most typical: row {card['representative']}"]}
            for card in cards(self)[:MOST_CARDS]
        ]
        return render("cards.html", cards=shown, n_hidden=len(self.table) - MOST_CARDS)


def cards(found: Description) -> list[dict[str, Any]]:
    """Return the values from which display/parts.html draws each cluster's card."""
    traits: dict[Any, list[dict[str, Any]]] = {}
    for trait in found.features.to_dict("records"):
        traits.setdefault(trait["cluster"], []).append(trait)
    return [
        row
        | {
            "name": printable(str(label)),
            "color": cluster_color(place),
            "traits": traits.get(label, []),
        }
        for place, (label, row) in enumerate(found.table.to_dict("index").items())
    ]


def describe(
    X: Any,
    labels: Any,
    max_conditions: int = 3,
    feature_names: Any = None,
    *,
    scale: str = "auto",
    categorical: Any = None,
    roles: Any = None,
) -> Description:
    """Describe each cluster: its size, what sets it apart, its most typical row and a short rule.

    Each rule stands alone, so two may take the same row. It is the best that a search finds by the
    F1 score. The work is done on the host.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        The columns to describe with, of which a table has those that a fit would use. A missing
        value passes no test, and is left out of the means.
    labels : array of shape (n_samples,)
        Numbers or strings, from any clustering.
    max_conditions : int, default=3
        The most tests in a rule. They are joined by "and" or "or".
    feature_names : sequence of str, default=None
        The columns' names, such as a vectorizer's words.
    scale, categorical, roles
        As in ExplainableClustering. The scale affects only which row is the most typical.

    Returns
    -------
    Description
        Its `table` has a row for each cluster, and its `features` what sets each apart.

    Examples
    --------
    >>> import gpuclust
    >>> gpuclust.describe([[0], [2], [10], [12]], ["a", "a", "b", "b"], feature_names=["age"])
    cluster a (2 rows): age <= 6  [precision 100%, recall 100%]
    cluster b (2 rows): age > 6  [precision 100%, recall 100%]
    """
    check_count("max_conditions", max_conditions)
    columns = Described(X, labels, feature_names, TableOptions(scale, "median", categorical, roles))
    classes, codes = np.unique(columns.labels, return_inverse=True)
    finder, profiles, table, features = RuleFinder(columns, codes), Profiles(columns), [], []
    with Progress("describing", len(classes), "clusters") as progress:
        for code, label in enumerate(classes.tolist()):
            rows, (tests, takes) = np.flatnonzero(codes == code), finder.find(code, max_conditions)
            takes |= len(classes) == 1  # No test can do better than none.
            hits, (traits, typical) = takes[rows].sum(), profiles.of(rows)
            table.append(
                {
                    "size": len(rows),
                    "share": len(rows) / len(codes),
                    "rule": "all rows" if takes.all() else finder.text(tests),
                    "precision": hits / max(takes.sum(), 1),
                    "recall": hits / len(rows),
                    "representative": int(columns.rows[typical]),
                }
            )
            features += [(label, *trait) for trait in traits]
            progress.advance()
    by_feature = pd.DataFrame(features, columns=["cluster", *Trait._fields], dtype=object)
    floats = dict.fromkeys(Trait._fields[2:], float)
    by_feature = by_feature.astype({"cluster": pd.Index(classes).dtype, **floats})
    return Description(pd.DataFrame(table, pd.Index(classes, name="cluster")), by_feature)
