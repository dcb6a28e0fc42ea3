"""The CPU's primitives of linkages. A twin has the same name in cuda/linkage."""
