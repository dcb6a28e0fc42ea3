"""The ways to compute distances between clusters, and the cache of their neighbours."""
