"""Messages to the user, which name an option as Python's argument or as the command's key."""

import inspect
import json
import re
import shlex
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import Any

_in_command: ContextVar[bool] = ContextVar("in_command", default=False)
_is_bare = re.compile(r"(?!(?:true|false|null|inf|nan)$)[a-z_][\w-]*", re.I | re.A).fullmatch


@contextmanager
def naming_keys(is_wanted: bool = True) -> Iterator[None]:
    """Make the messages of this block name the command's keys."""
    token = _in_command.set(is_wanted)
    try:
        yield
    finally:
        _in_command.reset(token)


def names_keys() -> bool:
    return _in_command.get()


def notify(message: str) -> None:
    """Warn at the user's own line, however deep in the package the decision was made."""
    stack = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
    own = takewhile(lambda name: name.startswith(("gpuclust.", "contextlib")), modules)
    warnings.warn(message, stacklevel=len(list(own)) + 1)


def option(name: str, value: Any = None) -> str:
    """Write an option of the data, with any value, as the user would type it."""
    if not _in_command.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    return f"data.{name}" if value is None else shlex.quote(f"data.{name}={_for_hydra(value)}")


def _for_hydra(value: Any) -> str:
    if isinstance(value, dict) and all(map(_is_bare, value)):
        return "{" + ",".join(f"{key}:{_for_hydra(own)}" for key, own in value.items()) + "}"
    if isinstance(value, dict):  # Hydra takes no quotes around a key, so it gets the whole as text.
        return _for_hydra(json.dumps(value, ensure_ascii=False))
    if isinstance(value, list) and len(value) == 1:
        return _for_hydra(value[0])
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if _is_bare(value):
        return value
    # Hydra reads backslashes as escapes only before a quote, and OmegaConf only before ${.
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", " ".join(value.split()))
    return '"' + re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + m[2].replace('"', '\\"'), text) + '"'
