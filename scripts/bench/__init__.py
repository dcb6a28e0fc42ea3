"""Benchmarks. Each row checks its answer, and times its peers in the same run."""
