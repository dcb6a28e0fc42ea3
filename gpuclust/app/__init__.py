"""The command line: Hydra entry point, run folders, sweeps and reports."""
