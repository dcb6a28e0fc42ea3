"""The GPU's primitives of linkages. Each launches its namesake in kernels/linkage."""
