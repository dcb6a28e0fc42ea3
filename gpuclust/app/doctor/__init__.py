"""gpuclust-doctor: what this machine has, and whether its GPU computes what the CPU does."""
