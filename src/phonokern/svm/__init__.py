"""Kernels, solvers, multi-class schemes, probabilities and kernel learning; knows no speech."""
