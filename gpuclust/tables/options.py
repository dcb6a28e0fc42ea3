"""The options that say how a table is prepared."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpuclust.options import option
from gpuclust.tables.columns import ROLES
from gpuclust.tables.roles import FEATURE
from gpuclust.validation import check_choice, feature_numbers

SCALES = ("auto", "none", "standard", "minmax")
MISSING = ("auto", "error", "drop", "median", "mean")
_ASKED_ROLES = (*(role for role in ROLES if role != "ordered"), FEATURE)


class TableOptions(NamedTuple):
    scale: str = "auto"
    missing: str = "auto"
    categorical: Any = None
    roles: Any = None
    column_weights: Any = None
    features: Any = None  # These columns are named as features, and so are never left out.

    @classmethod
    def of(cls, estimator: Any) -> "TableOptions":
        """Return those options that an estimator has."""
        own = estimator.get_params(deep=False)
        return cls(**{name: own[name] for name in cls._fields if name in own})

    def ask_for_a_table(self) -> bool:
        """Check the options, and tell whether they call for preparing even a bare array."""
        check_choice(option("scale").rstrip("="), self.scale, SCALES)
        check_choice(option("missing").rstrip("="), self.missing, MISSING)
        return self.are_given

    @property
    def are_given(self) -> bool:
        is_plain = self.scale in ("auto", "none") and self.missing in ("auto", "error")
        return not is_plain or any(own is not None for own in self[2:5])

    def by_column(self, n_columns: int, names: Any) -> tuple[dict[int, Any], dict[int, float]]:
        """Return the roles and the weights that were asked for, by the columns' numbers."""

        def numbered(given: Any, key: str) -> list[int]:
            is_empty = given is None or not np.size(given)
            return [] if is_empty else feature_numbers(given, n_columns, names, key)

        def entries(given: Any, key: str) -> dict[int, Any]:
            if not isinstance(given, Mapping | None):
                raise TypeError(f"{key} must be a dict by column; got {given!r:.60}")
            return {numbered([name], key)[0]: value for name, value in (given or {}).items()}

        weights, roles = (
            entries(self.column_weights, "column_weights"),
            entries(self.roles, "roles"),
        )
        for weight in weights.values():
            if not (isinstance(weight, numbers.Real) and 0 <= float(weight) < np.inf):
                raise ValueError(f"column_weights must be finite and not negative; got {weight!r}")
        for at, role in roles.items():
            if isinstance(role, list | tuple) and len(set(role)) == len(role) > 1:
                are_numbers = all(isinstance(each, int | float) for each in role)
                roles[at] = list(role if are_numbers else map(str, role))
            else:
                check_choice(
                    "each of roles, unless it lists categories in order,", role, _ASKED_ROLES
                )
        asked = dict.fromkeys(numbered(self.features, "features"), FEATURE)
        asked |= {at: FEATURE if weight else "ignore" for at, weight in weights.items()}
        asked |= {at: role for at, role in roles.items() if role == FEATURE}
        asked |= dict.fromkeys(numbered(self.categorical, "categorical"), "category")
        asked |= {at: role for at, role in roles.items() if role != FEATURE}
        return asked, {at: float(weight) for at, weight in weights.items() if weight}
