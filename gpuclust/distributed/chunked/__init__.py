"""A backend for trees whose rows come in chunks, and are never all in one place."""
