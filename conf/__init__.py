"""Hydra configs, installed as gpuclust.conf."""
