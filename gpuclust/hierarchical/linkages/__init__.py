"""Each family of linkages: the engine and the cluster distances that it runs on."""
