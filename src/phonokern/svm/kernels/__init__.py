"""Kernels as objects, and the algebra that builds new ones from them."""
