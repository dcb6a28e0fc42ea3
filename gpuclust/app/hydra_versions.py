"""What differs between Hydra 1.3 and 1.4, which Python 3.14 needs.

Hydra 1.4 warns of the calls that 1.3 requires, and 1.3 does not know their replacements.
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import hydra.utils
from omegaconf import OmegaConf

_IS_1_3 = hydra.__version__.startswith("1.3.")
VERSION_BASE: dict[str, Any] = {"version_base": "1.3"} if _IS_1_3 else {}
# Hydra's get_class and get_method import their argument `path`.
_NAMED_PACKAGE = re.compile(r"\b(?:_target_|path)\W+(\w+)\.")


def register_resolver(name: str, resolver: Callable[..., Any]) -> None:
    # Before OmegaConf 2.4, register_resolver was an older function that cached its results.
    register = getattr(OmegaConf, "register_new_resolver" if _IS_1_3 else "register_resolver")
    register(name, resolver, replace=True)


def allowing_targets_in(keys: object) -> AbstractContextManager[Any]:
    """Let Hydra build objects from gpuclust, and from the packages that the user's keys name.

    Whole packages are allowed because Hydra also checks any callable that a target returns.
    """
    if _IS_1_3:
        return nullcontext()
    packages = {"gpuclust", *_NAMED_PACKAGE.findall(str(keys))}
    allow = getattr(hydra.utils, "execution_whitelist")  # noqa: B009 (mypy may see Hydra 1.3)
    return allow([f"{package}.*" for package in sorted(packages)])
