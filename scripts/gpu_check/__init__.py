"""Learn all that one short turn on a GPU can tell. scripts/gpu-check runs this."""
