"""The algorithms that decide the order of the merges."""
