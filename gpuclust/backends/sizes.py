"""Which input is small: so small that it is done sooner than any loop for it could compile."""

SMALL_ROWS = 2000


def is_small(n_rows: int) -> bool:
    return n_rows <= SMALL_ROWS
