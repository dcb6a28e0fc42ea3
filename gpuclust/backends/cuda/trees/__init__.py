"""The GPU's primitives of threshold trees. Each launches its namesake in kernels/trees."""
