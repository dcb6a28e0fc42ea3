"""The command line: Hydra entry point and run folders."""
