"""The user's own estimators and functions, which the command imports by name."""
