"""Progress bars for work that takes more than a moment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 2.0
# The choice of the innermost show_progress block, or None outside any.
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[None]:
    """Turn progress bars on or off inside a `with` block.

    Outside such a block, bars show in a terminal or a notebook. A bar appears on standard error,
    and only once its work has taken two seconds.

    Parameters
    ----------
    enabled : bool
        Whether to show the bars.

    Returns
    -------
    context manager
        It restores the earlier setting when the block ends.

    Examples
    --------
    >>> import gpuclust
    >>> with gpuclust.show_progress(False):
    ...     Z = gpuclust.linkage([[0.0], [1.0], [5.0]], "single")
    >>> Z[:, 2].tolist()
    [1.0, 4.0]
    """
    token = _wanted.set(enabled)
    try:
        yield
    finally:
        _wanted.reset(token)


class Progress:
    """A progress bar on standard error, which appears only after DELAY_SECONDS of work."""

    def __init__(self, title: str, total: int | None, unit: str) -> None:
        self._bar: Any = None
        is_interactive = "ipykernel" in sys.modules or (
            sys.stderr is not None and sys.stderr.isatty()
        )
        wanted = is_interactive if _wanted.get() is None else _wanted.get()
        if wanted:
            self._bar = tqdm(
                desc=title,
                total=total,
                unit=f" {unit}",
                delay=DELAY_SECONDS,
                mininterval=0.1 if is_interactive else 5,  # a log file needs few updates
                miniters=0,
                leave=False,
            )

    def advance(self, count: int = 1, note: str = "") -> None:
        """Add `count` finished units to the bar, and show `note` beside it."""
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(count)

    def searching(self, share: float) -> None:
        """Show how much is done of a search that must end before the count can rise."""
        self.advance(0, f"searching {share:.0%}")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
