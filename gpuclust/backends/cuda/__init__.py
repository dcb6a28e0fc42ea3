"""The primitives on CuPy arrays. Of these modules, only `sources` loads without CuPy."""
