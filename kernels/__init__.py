"""CUDA sources, installed as gpuclust.kernels."""
