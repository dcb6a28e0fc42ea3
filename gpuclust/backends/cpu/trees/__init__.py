"""The CPU's primitives of threshold trees. A twin has the same name in cuda/trees."""
