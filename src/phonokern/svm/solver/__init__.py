"""Solvers for one binary problem."""
