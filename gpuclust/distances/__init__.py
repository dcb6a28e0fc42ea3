"""The metrics, and the checking, scaling and de-duplicating of input."""
