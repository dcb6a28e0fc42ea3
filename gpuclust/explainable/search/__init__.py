"""Local search, which improves the other methods' trees. It starts in local_search.py."""
