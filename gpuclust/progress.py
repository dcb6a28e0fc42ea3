"""Progress bars for work that takes more than a moment."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

DELAY_SECONDS = 2.0
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[None]:
    """Turn progress bars on or off. By default they show in a terminal or a notebook."""
    token = _wanted.set(enabled)
    try:
        yield
    finally:
        _wanted.reset(token)


class Progress:
    """A bar on standard error, which appears only once the work has proved slow."""

    def __init__(self, title: str, total: int | None, unit: str) -> None:
        self._bar: Any = None
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        wanted = watched if _wanted.get() is None else _wanted.get()
        # The library also runs from a bare checkout, beside nothing but its numerical dependencies.
        if wanted and importlib.util.find_spec("tqdm"):
            from tqdm import tqdm

            self._bar = tqdm(
                desc=title,
                total=total,
                unit=f" {unit}",
                delay=DELAY_SECONDS,
                mininterval=0.1 if watched else 5,
                miniters=0,
                leave=False,
            )

    def advance(self, count: int = 1, note: str = "") -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(count)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
