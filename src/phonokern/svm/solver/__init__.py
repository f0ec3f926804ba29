"""Solvers: SMO for one binary problem, and least squares on a Nyström basis."""
