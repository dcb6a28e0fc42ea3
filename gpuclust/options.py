"""How a message names an option: as Python's argument, or inside the command as its key."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_in_command: ContextVar[bool] = ContextVar("in_command", default=False)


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


def option(name: str, value: Any = None) -> str:
    """Write an option of the data, with any value, as the user would type it."""
    if not _in_command.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    return f"data.{name}" if value is None else shlex.quote(f"data.{name}={_for_hydra(value)}")


def options(values: dict[str, Any]) -> str:
    """Write several options, ready to be pasted."""
    return (" " if _in_command.get() else ", ").join(option(*each) for each in values.items())


def _for_hydra(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        return _for_hydra(value[0])
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if re.fullmatch(r"(?!(?:true|false|null|inf|nan)$)[a-z_][\w-]*", value, re.I | re.A):
        return value
    # Hydra reads backslashes as escapes only before a quote, and OmegaConf only before ${.
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", " ".join(value.split()))
    return '"' + re.sub(r'(\\*)("|$)', lambda m: m[1] * 2 + m[2].replace('"', '\\"'), text) + '"'
