"""Pages, and tables for a paper, from plain results."""
